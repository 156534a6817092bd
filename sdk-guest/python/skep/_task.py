"""Reading a task."""

from dataclasses import dataclass, field
from typing import Any, Literal

from . import _host
from ._part import Part, joined_text, to_parts


@dataclass(slots=True)
class Message:
    """One earlier turn of a task."""

    role: Literal["user", "agent"]
    parts: list[Part]
    extra: dict[str, Any] = field(default_factory=dict)

    @property
    def text(self) -> str:
        """The text parts, joined."""
        return joined_text(self.parts)


@dataclass(slots=True)
class Task:
    """One turn of work, in the same form whichever protocol brought it."""

    id: str
    context_id: str
    """Shared by the tasks of one conversation. Two callers never share one."""
    method: str
    skill: str | None
    """The skill that the caller named, if any."""
    parts: list[Part]
    """This turn's message."""
    history: list[Message] = field(default_factory=list)
    """Earlier turns, oldest first. Empty until the agent has asked a question."""
    extra: dict[str, Any] = field(default_factory=dict)
    """Those of `caller`, `messageId`, `metadata`, `parentTaskId` and so on that apply."""

    @property
    def text(self) -> str:
        """This turn's text parts, joined."""
        return joined_text(self.parts)

    @property
    def request(self) -> list[Part]:
        """The parts that started the task, however many questions have been asked since."""
        for message in self.history:
            if message.role == "user":
                return message.parts
        return self.parts

    @property
    def answer(self) -> str | None:
        """The text of the caller's reply to the latest question, or `None` on the first turn."""
        return self.text if self.history else None

    @property
    def caller(self) -> str | None:
        """Who sent the task, such as `key:ci` or `anonymous`."""
        return self.extra.get("caller")

    @property
    def metadata(self) -> dict[str, Any]:
        """The metadata that the caller attached."""
        return self.extra.get("metadata") or {}

    def ask(self, question: object) -> str:
        """Asks the caller, and returns the answer's text. The agent holds no instance meanwhile.

        It fails in an agent that has `reuse` or a writable folder; raise `Ask` there.
        """
        return joined_text(self.ask_parts(question))

    def ask_parts(self, question: object) -> list[Part]:
        """Like `ask`, and returns all the answer's parts."""
        return _host.imports().ask(to_parts(question))

    def sleep(self, seconds: float) -> None:
        """Waits with no instance and no slot. The time doesn't count towards the deadline."""
        if isinstance(seconds, bool) or not isinstance(seconds, int | float) or seconds != seconds:
            raise TypeError(f"`sleep` takes a number of seconds, not {seconds!r}")
        _host.imports().sleep(round(min(max(seconds, 0) * 1000, 2**63)))
