"""The record of one turn."""

from dataclasses import dataclass, field
from typing import Any

from .._part import Part, last_data, readable_text
from .._stop import Ask, Fail, Reject, Stop
from ..output import Level


@dataclass
class Turn:
    """Everything that an agent did in one turn."""

    result: list[Part] = field(default_factory=list)
    """The task's result so far: the chunks of all its turns, then what the agent returned."""
    stop: Stop | None = None
    """The question, rejection or failure, if the task did not complete."""
    statuses: list[str] = field(default_factory=list)
    chunks: list[Part] = field(default_factory=list)
    artifacts: list[tuple[str, list[Part]]] = field(default_factory=list)
    details: list[dict[str, Any]] = field(default_factory=list)
    logs: list[tuple[Level, str]] = field(default_factory=list)
    published: list[tuple[str, Part]] = field(default_factory=list)
    asked: list[str] = field(default_factory=list)
    """The questions that `Task.ask` had an answer to."""
    slept: float = 0
    """The seconds that `Task.sleep` skipped."""

    @property
    def text(self) -> str:
        """The result's text and data parts, joined. Asserts that the task completed."""
        return readable_text(self._completed())

    @property
    def data(self) -> Any:
        """The value of the result's last data part. Asserts that the task completed."""
        return last_data(self._completed())

    @property
    def question(self) -> str | None:
        """What the agent asked, if it did."""
        return readable_text(self.stop.parts) if isinstance(self.stop, Ask) else None

    @property
    def rejection(self) -> str | None:
        """Why the agent declined the task, if it did."""
        return str(self.stop) if isinstance(self.stop, Reject) else None

    @property
    def failure(self) -> str | None:
        """Why the task failed, if it did."""
        return str(self.stop) if isinstance(self.stop, Fail) else None

    def _completed(self) -> list[Part]:
        if self.stop is not None:
            raise AssertionError(f"the task did not complete: {self.stop!r}") from self.stop
        return self.result
