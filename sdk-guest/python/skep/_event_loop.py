"""asyncio's event loop, waiting on the host's calls where it would wait on sockets.

Importing asyncio is slow, so only an agent that has a use for it imports this.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Coroutine
from typing import Any, NoReturn, TypeVar, TypeVarTuple

from . import _host
from ._calls import Event
from ._stop import Fail

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


class _Selector:
    """What `BaseEventLoop` asks to wait, once in each of its rounds."""

    def __init__(self) -> None:
        self.calls: dict[int, asyncio.Future[Event]] = {}
        self.when_idle: deque[Callable[[], None]] = deque()

    def select(self, timeout: float | None) -> list[object]:
        calls = [call for call, future in self.calls.items() if not future.done()]
        if timeout == 0 and not calls:
            return []
        if self.when_idle and not calls:
            self.when_idle.popleft()()
        elif timeout is None and not calls:
            raise Fail("the agent awaited something that nothing will ever complete")
        elif found := _host.imports().next_event(calls, timeout):
            self.calls[found[0]].set_result(found[1])
        return []


class EventLoop(asyncio.BaseEventLoop):
    def __init__(self) -> None:
        super().__init__()
        self._selector = _Selector()

    def time(self) -> float:
        return _host.imports().clock()

    def run_in_executor(
        self, executor: Any, func: Callable[[*Arguments], T], *args: *Arguments
    ) -> "asyncio.Future[T]":
        """There are no threads, so the function runs on this one."""
        future: asyncio.Future[T] = self.create_future()
        self.call_soon(_settle, future, lambda: func(*args))
        return future

    def _process_events(self, events: list[object]) -> None:
        pass

    def _write_to_self(self) -> None:
        pass

    async def create_connection(self, *arguments: Any, **options: Any) -> NoReturn:
        raise OSError("an agent has no sockets; call web APIs with `httpx` or `skep.http`")


def _settle(future: "asyncio.Future[T]", function: Callable[[], T]) -> None:
    if future.cancelled():
        return
    try:
        future.set_result(function())
    except Exception as error:
        future.set_exception(error)


def _running_selector() -> _Selector | None:
    """`None` under another loop, which an agent's own `asyncio.run` starts in a native test."""
    loop = asyncio.get_running_loop()
    return loop._selector if isinstance(loop, EventLoop) else None


async def event_of(call: int) -> Event:
    selector = _running_selector()
    if selector is None:
        found = _host.imports().next_event([call], None)
        assert found is not None
        return found[1]
    if call in selector.calls:
        raise RuntimeError("another coroutine is reading this response; have only one read its chunks")
    selector.calls[call] = asyncio.get_running_loop().create_future()
    try:
        return await selector.calls[call]
    finally:
        del selector.calls[call]


async def when_idle(function: Callable[[], T]) -> T:
    """For a function that blocks: first the other coroutines start whatever they mean to."""
    selector = _running_selector()
    if selector is None:
        return function()
    future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
    selector.when_idle.append(lambda: _settle(future, function))
    return await future


def run(coroutine: Coroutine[Any, Any, T]) -> T:
    """Like `asyncio.run`, but also from inside a coroutine, as when that gives `llm.run` an async tool."""
    outer_loop = asyncio._get_running_loop()
    outer_task = asyncio.current_task() if outer_loop else None
    if outer_loop and outer_task:
        asyncio._leave_task(outer_loop, outer_task)
    asyncio._set_running_loop(None)
    try:
        with asyncio.Runner(loop_factory=EventLoop) as runner:
            return runner.run(coroutine)
    finally:
        asyncio._set_running_loop(outer_loop)
        if outer_loop and outer_task:
            asyncio._enter_task(outer_loop, outer_task)
