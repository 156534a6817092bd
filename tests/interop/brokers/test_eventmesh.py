"""An EventMesh broker as a source and a sink, against the stand-in."""

import json

import pytest
from gateway import until

from .eventmesh import EventMesh
from .steps import all_events_on, event, events_on, link, publish, request, task_count, until_link

SOURCE = "[[sources]]\nname = 'mesh'\nbroker = 'main'\nfrom = 'in'\nreply_to = 'replies'\n"
SINK = "[[sinks]]\nname = 'audit'\ntopic = 'alerts.>'\nbroker = 'main'\nto = 'a b&c'\n"


@pytest.fixture
def mesh():
    with EventMesh() as broker:
        yield broker


def settings(mesh, *tables):
    return f"[topics]\nbackoff = '50ms'\n[brokers.main]\neventmesh = '{mesh.url}'\n" + "".join(tables)


def until_acknowledged(mesh):
    def is_acknowledged():
        # Midway through a redelivery, nothing may be in flight.
        with mesh.changed:
            return mesh.dispatched["in"] == len(mesh.stored["in"]) and not mesh.in_flight

    until("all is acknowledged", is_acknowledged)


def test_a_producer_on_any_transport_reaches_an_agent_and_gets_its_response(serve, mesh):
    serve(agents=["echo", "weather-agent"], settings=settings(mesh, SOURCE))
    weather = {"_agentId": "weather-agent", "name": "get-weather", "arguments": {"city": "Oslo"}}
    mesh.publish("in", event("native", {"n": 1}, targetagent="echo"))
    mesh.publish(
        "in", event("mapped", request("rpc", "tools/call", **weather), mcptype="request", subject="in")
    )
    mesh.publish_over_tcp("in", "1001", json.dumps(request("tcp-rpc", "tools/call", **weather)))
    mesh.publish_over_tcp("in", "1002", "héllo", targetagent="echo", datacontenttype="text/plain")
    until("all are answered", lambda: len(mesh.stored["replies"]) == 4)
    responses = {it["collaborationid"]: it for it in mesh.stored["replies"]}
    assert (responses["native"]["data"], responses["1002"]["data"]) == ({"n": 1}, "héllo")
    for id in "rpc", "tcp-rpc":
        assert "Oslo" in responses[id]["data"]["result"]["content"][0]["text"]
    assert {(it["subject"], it["mcptype"]) for it in responses.values()} == {("replies", "response")}
    until_acknowledged(mesh)


def test_a_redelivery_makes_nothing_twice_even_after_a_kill(serve, mesh):
    gateway = serve(settings=settings(mesh, SOURCE))
    mesh.loses_acks = True
    mesh.publish("in", event(1, "event"))
    mesh.publish("in", event(2, "task", targetagent="echo"))
    mesh.publish("in", event(3, "dead", targetagent="nobody"))
    # JSON-RPC's callers reuse ids.
    mesh.publish("in", event(2, "another task", targetagent="echo"))
    until_link(gateway, records=4)
    mesh.redeliver()
    until_link(gateway, records=8)
    gateway.kill()
    mesh.loses_acks = False
    mesh.ack_timeout = 1
    gateway.start()
    until_acknowledged(mesh)
    # It has subscribed twice by now, so this comes twice.
    mesh.publish("in", event(4, "later"))
    until_acknowledged(mesh)
    assert [it["data"] for it in all_events_on(gateway, "mesh")] == ["event", "later"]
    assert task_count(gateway) == 2
    mesh.publish("in", event(5, "last", targetagent="nobody"))
    assert [it["data"] for it in events_on(gateway, "skep.dead.mesh", 2)] == ["dead", "last"]


def test_only_what_is_stored_is_acknowledged(serve, mesh):
    gateway = serve(files={"agents/worker.toml": "[limits]\nqueued = 1"}, settings=settings(mesh, SOURCE))
    card = {"name": "worker", "description": "Polls late", "version": "1"}
    gateway.http.post("/a2a/cards/card/default/default/worker", json=card).raise_for_status()
    mesh.publish("in", event(1, "fills the queue", targetagent="worker"))
    until_acknowledged(mesh)
    mesh.publish("in", event(2, "finds it full", targetagent="worker"))
    until("the source waits", lambda: link(gateway).get("reason"))
    assert (len(mesh.in_flight), task_count(gateway)) == (1, 1)
    [first] = gateway.http.get("/a2a/tasks").json()["tasks"]
    gateway.http.delete(f"/a2a/tasks/{first['taskId']}").raise_for_status()
    until_acknowledged(mesh)
    assert task_count(gateway) == 2


def test_it_waits_for_the_broker_and_subscribes_again_after_its_restart(serve, mesh):
    gateway = serve(settings=settings(mesh, SOURCE, SINK))
    until("it has subscribed", lambda: mesh.subscriptions)
    mesh.is_up = False
    for role in "source", "sink":
        assert until_link(gateway, role, status="offline")["reason"]
    publish(gateway, "alerts.fire", event(1, "x" * (1 << 20)))
    publish(gateway, "alerts.fire", event(2, "hot"))
    mesh.restart()
    mesh.publish("in", event(1, "after"))
    assert events_on(gateway, "mesh", 1)[0]["data"] == "after"
    assert [it["data"] for it in until("the sink has sent", lambda: mesh.stored["a b&c"])] == ["hot"]
    assert "413" in events_on(gateway, "skep.dead.audit", 1)[0]["deadreason"]


def test_its_token_comes_from_a_file_and_is_never_shown(serve):
    with EventMesh(token="right-token") as mesh:
        gateway = serve(
            files={"token": "wrong-token"}, settings=settings(mesh, "key_file = 'token'\n", SOURCE)
        )
        reason = until_link(gateway, status="offline")["reason"]
        assert "401" in reason and "wrong-token" not in reason + gateway.log
        gateway.write("token", "right-token\n")
        until_link(gateway, status="online")
