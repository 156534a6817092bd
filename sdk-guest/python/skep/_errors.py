"""How a call to the host fails."""

from typing import ClassVar


class HostError(Exception):
    """A call to the host did not succeed. It prints as `denied: TEXT`, `failed: TEXT` and so on."""

    kind: ClassVar[str] = "failed"

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.text = text

    def __str__(self) -> str:
        return f"{self.kind}: {self.text}"


class DeniedError(HostError):
    """The operator has not allowed it. The text names the setting that would."""

    kind = "denied"


class NotFoundError(HostError):
    """There is no such agent, task or model."""

    kind = "not-found"


class OverLimitError(HostError):
    """It would exceed a limit."""

    kind = "over-limit"


class FailedError(HostError):
    """It was tried, and went wrong."""
