"""The agent of the tests of replay. The Rust and JavaScript ones beside it do the same."""

import random
import time
import uuid

from skep import Agent, Ask, Task, http, llm, mesh, state

agent = Agent("Is replayed")

ROUND = ["CHAT", "POST", "GET", "SWAP", "CHILD", "CHAT", "GET", "PUBLISH", "POST", "SWAP"]


def call(kind: str, text: str, task: Task) -> object:
    match kind:
        case "CHAT":
            return llm.run(text)
        case "SWAP":
            return str(state.swap(text, None, "taken")).lower()
        case "CHILD":
            return mesh.call("echo", text).text
        case "PUBLISH":
            mesh.publish(f"errands.{task.id}", text)
            return ""
        case _:
            return http.request(kind, task.text + text).text


def errands(task: Task) -> str:
    """Makes 20 calls, and reports each. The message is the origin of a web API."""
    lines = []
    for kind in ROUND * 2:
        text = f"/{task.id}/{time.time_ns()}/{random.random()}/{uuid.uuid4()}"
        lines.append(f"{kind} {text}={call(kind, text, task)}")
    return "\n".join(lines)


def record(line: str) -> str:
    state.set("ledger", (state.get("ledger") or b"") + f"{line};".encode())
    return "done"


def annotate(note: str) -> str:
    """Adds a note to the ticket."""
    return record(f"note {note}")


def refund(amount: int, task: Task) -> str:
    """Refunds an amount."""
    question = f"Approve ${amount}?"
    answer = task.ask(question) if task.request[0].content == "asks" else task.answer
    if answer is None:
        raise Ask(question)
    return record(f"refund {amount}") if answer == "yes" else "declined"


@agent.on_message
def handle(task: Task) -> str:
    if task.text.startswith("http"):
        return errands(task)
    llm.run("Settle the ticket.", tools=[annotate, refund])
    return (state.get("ledger") or b"").decode()
