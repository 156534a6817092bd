"""Triages tickets each morning. The schedule, and the approval of refunds, are in triage.toml."""

from skep import Agent, config, http, llm, mesh

agent = Agent("Triages support tickets, and refunds after approval")


def desk(path: str) -> str:
    return f"{config.get('desk_url')}{path}"


@agent.skill
def refund(ticket: int, dollars: int) -> str:
    """Refunds a ticket's customer."""
    headers = {"Idempotency-Key": f"refund-{ticket}"}
    http.post(
        desk(f"/tickets/{ticket}/refund"), json={"dollars": dollars}, headers=headers
    ).raise_for_status()
    return f"Refunded ${dollars}"


def request_refund(ticket: int, dollars: int) -> str:
    """Refunds a ticket's customer, once a person has approved."""
    # As a task of its own, so that the gateway holds it for approval.
    return mesh.call("triage", {"ticket": ticket, "dollars": dollars}, skill="refund").text


@agent.skill
def triage() -> str:
    """Settles each open ticket."""
    tickets = http.get(desk("/tickets?state=open")).raise_for_status().json()
    prompt = "Settle this ticket, and say in one line what you did. Refund only a double charge: {}"
    return "\n".join(llm.run(prompt.format(ticket), tools=[request_refund]) for ticket in tickets)
