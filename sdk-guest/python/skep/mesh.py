"""Other agents and the event bus. The operator grants them with `allow.agents` and `allow.publish`."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

from . import _checks, _host
from ._card import Card
from ._part import Part, last_data, readable_text, to_part, to_parts

__all__ = ["Child", "Peer", "Reply", "call", "peers", "publish", "start"]


@dataclass(slots=True)
class Peer:
    """An agent that this one may call."""

    name: str
    card: Card


@dataclass(slots=True)
class Reply:
    """The result of a child task. A skill may return it as its own."""

    parts: list[Part]

    @property
    def text(self) -> str:
        """The text and data parts, joined."""
        return readable_text(self.parts)

    @property
    def data(self) -> Any:
        """The value of the last data part, or `None`."""
        return last_data(self.parts)


@dataclass(slots=True, frozen=True)
class Child:
    """A running child task. It is cancelled when the turn that started it ends."""

    id: str

    def wait(self, *, relay_questions: bool = False) -> Reply:
        """Waits for the result.

        With `relay_questions`, each of the child's questions goes to this task's caller, and the answer
        back. Without, a child that asks counts as failed.
        """
        host = _host.imports()
        if not relay_questions:
            return Reply(host.wait(self.id))
        while True:
            is_question, parts = host.next(self.id)
            if not is_question:
                return Reply(parts)
            host.answer(self.id, host.ask(parts))

    def __await__(self) -> Generator[Any, None, Reply]:
        from . import _event_loop

        return _event_loop.when_idle(self.wait).__await__()


def peers() -> list[Peer]:
    """The agents that this one may call."""
    return _host.imports().peers()


def start(agent: str, message: object = None, *, skill: str | None = None) -> Child:
    """Starts a task on another agent, with text, a dict of arguments or parts. Children run side by side."""
    name, skill = _checks.text(agent, "an agent's name"), _checks.optional_text(skill, "a skill's id")
    return Child(_host.imports().start(name, skill, to_parts(message)))


def call(
    agent: str, message: object = None, *, skill: str | None = None, relay_questions: bool = False
) -> Reply:
    """Starts a task on another agent, and waits for its result."""
    return start(agent, message, skill=skill).wait(relay_questions=relay_questions)


def publish(topic: str, data: object) -> None:
    """Publishes an event to a topic."""
    _host.imports().publish(_checks.text(topic, "a topic"), to_part(data))
