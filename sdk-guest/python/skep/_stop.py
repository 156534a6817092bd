"""How a turn ends without completing its task."""

from ._part import to_parts


class Stop(Exception):
    """The base of `Ask`, `Reject` and `Fail`."""


class Ask(Stop):
    """Asks the caller a question. The function then runs again, and `Task.answer` has the reply."""

    def __init__(self, question: object) -> None:
        super().__init__(question)
        self.parts = to_parts(question)


class Reject(Stop):
    """Declines the task, and says why."""


class Fail(Stop):
    """Fails the task with this text, and logs nothing."""
