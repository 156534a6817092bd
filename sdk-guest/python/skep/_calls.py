"""A request or a model call that the host makes while the agent goes on."""

from collections.abc import Awaitable, Callable, Coroutine, Generator
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from . import _host

T = TypeVar("T")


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
        """Raises the call's failure, or `TimeoutError` if it has no event for that many seconds."""
        found = self._host.next_event([self._id], timeout)
        if found is None:
            raise TimeoutError(f"nothing came for {timeout} seconds")
        return self._accept(found[1])

    async def next_async(self) -> Event:
        """If the awaiting task is cancelled, so is the call."""
        from asyncio import CancelledError

        from . import _event_loop

        try:
            return self._accept(await _event_loop.event_of(self._id))
        except (CancelledError, GeneratorExit):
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


class Shared(Generic[T]):
    """A result that any number of coroutines may await."""

    def __init__(self) -> None:
        self._task: Awaitable[T] | None = None

    def await_once(self, work: Callable[[], Coroutine[Any, Any, T]]) -> Generator[Any, None, T]:
        """Only the first to await it runs `work`."""
        import asyncio

        self._task = self._task or asyncio.ensure_future(work())
        return self._task.__await__()
