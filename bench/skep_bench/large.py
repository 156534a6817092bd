"""Large results, events and tasks, under default settings. Memory is the peak since the gateway started."""

import http.client
import json
import os
import socket
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from statistics import median

from .figure import Figure
from .load import wrk
from .servers import ECHO, Server, skep
from .subscribers import opened, subscribed

TASK_SIZE = 15_000_000
EVENT_SIZE = 10_000_000
MEMORY_TARGET = 300
SENDERS = 16
ROUNDS = 3
SECONDS = 5


def _text(size: int) -> str:
    """It doesn't repeat itself, or the gateway would keep the repeats only once."""
    return os.urandom(size // 2).hex()


def _task() -> dict[str, str]:
    return {"targetAgent": "echo", "message": _text(TASK_SIZE)}


def _rpc(server: Server, method: str, **params: str) -> None:
    reply = server.request("/a2a/rpc", {"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
    if "error" in reply:
        raise RuntimeError(f"{method} failed: {reply['error']}")


def _read_each(streams: list[socket.socket], size: int) -> None:
    """Waits until every stream is being sent its bytes, and then reads `size` of each."""
    buffer = bytearray(1 << 20)
    left = {stream: size - len(stream.recv(8192, socket.MSG_WAITALL)) for stream in streams}
    for stream in streams:
        while left[stream] > 0:
            if not (received := stream.recv_into(buffer)):
                raise RuntimeError("a reader was cut off")
            left[stream] -= received


def _result_readers() -> float:
    with skep({"agents/echo.wasm": ECHO}) as server:
        task = server.request("/a2a/tasks", _task())["taskId"]
        with opened(server, [f"/a2a/tasks/{task}"] * 100) as streams:
            # The first read took the head, and some of the body.
            _read_each(streams, TASK_SIZE - 4096)
        return server.peak_megabytes()


def _event_readers() -> float:
    with skep({}) as server, subscribed(server, "large", 200) as streams:
        _rpc(server, "message/send", _topic="large", message=_text(EVENT_SIZE))
        _read_each(streams, EVENT_SIZE)
        return server.peak_megabytes()


def _stalled_webhooks() -> float:
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener, ExitStack() as stack:
        listener.settimeout(60)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        files: dict[str, Path | str] = {"agents/echo.wasm": ECHO, "skep.toml": f'webhooks.allow = ["{url}"]'}
        server = stack.enter_context(skep(files))
        # A task may have only 16 webhooks.
        for _ in range(7):
            task = server.request("/a2a/tasks", _task())["taskId"]
            for number in range(15):
                _rpc(server, "notification/config/set", taskId=task, id=str(number), url=url)
        stack.enter_context(listener.accept()[0]).recv(1)
        # The gateway holds some back, so the end is when no more come.
        listener.settimeout(3)
        with suppress(TimeoutError):
            while True:
                stack.enter_context(listener.accept()[0]).recv(1)
        return server.peak_megabytes()


def _send_until(server: Server, body: bytes, stop: threading.Event) -> int:
    connection = http.client.HTTPConnection(server.url.removeprefix("http://"))
    sent = 0
    while not stop.is_set():
        connection.request("POST", "/a2a/tasks", body)
        reply = connection.getresponse()
        if len(text := reply.read()) < TASK_SIZE:
            raise RuntimeError(f"a large task gave {reply.status}: {text[:300]!r}")
        sent += 1
    return sent


def _small_beside_large() -> tuple[float, int]:
    """The small tasks' p99, and how many large ones ended. They all go to one agent, from one caller."""
    body, stop = json.dumps(_task()).encode(), threading.Event()
    with skep({"agents/echo.wasm": ECHO}) as server, ThreadPoolExecutor(SENDERS) as pool:
        server.call("echo", "hello")
        senders = [pool.submit(_send_until, server, body, stop) for _ in range(SENDERS)]
        try:
            small = wrk(server, SECONDS, connections=4)
        finally:
            stop.set()
        return small.p99_ms, sum(sender.result() for sender in senders)


def large() -> Iterator[Figure]:
    cases = {
        "100 readers of one 15 MB result": _result_readers,
        "200 readers of one 10 MB event": _event_readers,
        "105 stalled webhooks of seven 15 MB results": _stalled_webhooks,
    }
    for name, case in cases.items():
        peak = median(case() for _ in range(ROUNDS))
        yield Figure(f"Peak memory with {name}", peak, "MB", at_most=MEMORY_TARGET)
    p99, sent = (median(each) for each in zip(*(_small_beside_large() for _ in range(ROUNDS)), strict=True))
    name = f"A small task's p99 beside {SENDERS} callers that send 15 MB"
    yield Figure(name, p99, "ms", at_most=100, note=f"{sent:.0f} large tasks in a round")
