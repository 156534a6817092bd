"""A request or a model call that the host makes while the agent goes on."""

from typing import Any, Literal, NamedTuple

from . import _host


class Event(NamedTuple):
    kind: Literal["head", "chunk", "end", "reply", "failed"]
    value: Any
    """In that order: the status and headers, bytes, `None`, a message as JSON, or a `HostError`."""


class Call:
    def __init__(self, id: int) -> None:
        self._id = id
        self._host = _host.imports()
        self._is_open = True

    def next(self, timeout: float | None = None) -> Event:
        """Raises the call's failure, or `TimeoutError` if it has no news for that many seconds."""
        found = self._host.next_event([self._id], timeout)
        if found is None:
            raise TimeoutError(f"nothing came for {timeout} seconds")
        return self._accept(found[1])

    async def next_async(self) -> Event:
        """If the awaiting task is cancelled, so is the call."""
        from . import _event_loop

        try:
            return self._accept(await _event_loop.event_of(self._id))
        except BaseException:
            self.cancel()
            raise

    def _accept(self, event: Event) -> Event:
        self._is_open = event.kind in ("head", "chunk")
        if event.kind == "failed":
            raise event.value
        return event

    def cancel(self) -> None:
        # It may be collected after its task, or even during a later one.
        if self._is_open and _host.running is not None:
            self._is_open = False
            self._host.cancel(self._id)
