from agent import agent
from skep.testing import Host


def test_a_refund_is_safe_to_send_twice():
    def desk(request):
        assert request.url == "http://localhost/tickets/7/refund"
        assert request.header("Idempotency-Key") == "refund-7"
        return {}

    host = Host(agent, config={"desk_url": "http://localhost"}, http=desk)
    assert host.call("refund", ticket=7, dollars=42).text == "Refunded $42"
