"""One key's latency while another does all that could harm it, under default settings."""

import hashlib
import json
import socket
import urllib.request
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import Any

from .figure import Figure
from .load import Load, post
from .servers import ECHO, FIXTURE, Server, skep

ROUNDS = 3
SECONDS = 20


def _key(name: str) -> str:
    digest = hashlib.sha256(name.encode()).hexdigest()
    return f'[[auth.keys]]\nname = "{name}"\nsha256 = "{digest}"\npublish = [">"]\n'


def _bearer(key: str) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"}


def _send(server: Server, key: str, path: str, body: object = None) -> Any:
    data = None if body is None else json.dumps(body).encode()
    with urllib.request.urlopen(urllib.request.Request(server.url + path, data, _bearer(key))) as reply:
        return json.load(reply)


def _rpc(method: str, **params: str) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def _noise(server: Server, hanging: str) -> list[Callable[[], object]]:
    def task(agent: str, message: str, mode: str = "sync") -> Any:
        return _send(server, "noisy", f"/a2a/tasks?mode={mode}", {"targetAgent": agent, "message": message})

    def large_questions() -> None:
        for _ in range(9):
            task("fixture", "ask " + "x" * 15_000_000)

    def deep_queue() -> None:
        batch = [_rpc("message/send", _agentId="fixture", message="sleep 600000")] * 100
        for _ in range(50):
            _send(server, "noisy", "/a2a/rpc?mode=async", batch)

    def webhooks() -> None:
        for _ in range(600):
            hook = _rpc("notification/config/set", taskId=task("echo", "hi")["taskId"], url=hanging)
            _send(server, "noisy", "/a2a/rpc", hook)

    def large_instances() -> None:
        for _ in range(30):
            task("hog", "hold 16 600000", "async")

    def questions_and_then_queue() -> None:
        # In the other order, the questions would wait behind the queue and never be asked.
        large_questions()
        deep_queue()

    return [questions_and_then_queue, webhooks, large_instances]


def _quiet(server: Server) -> Load:
    """It calls the very agent whose queue the other key fills. A refusal raises an error."""
    task = {"targetAgent": "fixture", "message": "echo hello"}
    return post(server, "/a2a/tasks", task, SECONDS, 4, _bearer("quiet"))


def _beside_floods(server: Server, more: list[Callable[[], object]]) -> Load:
    floods = {
        "/a2a/tasks": {"targetAgent": "echo", "message": "x" * 1000},
        "/a2a/rpc": _rpc("message/send", _topic="noise", message="x" * 1000),
    }
    with ThreadPoolExecutor(8) as pool:
        running = [pool.submit(work) for work in more]
        for path, body in floods.items():
            running.append(pool.submit(post, server, path, body, SECONDS, 32, _bearer("noisy")))
        load = _quiet(server)
        for work in running:
            work.result()
    return load


def _round() -> tuple[float, float, float]:
    """The quiet key's p99 alone, while the noise arrives, and while that lasts."""
    # It is never accepted from, so posts to it hang.
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
        hanging = f"http://127.0.0.1:{listener.getsockname()[1]}"
        files: dict[str, Path | str] = {
            "agents/echo.wasm": ECHO,
            "agents/fixture.wasm": FIXTURE,
            "agents/hog.wasm": FIXTURE,
            "skep.toml": f'webhooks.allow = ["{hanging}"]\n' + _key("noisy") + _key("quiet"),
        }
        with skep(files) as server:
            loads = (
                _quiet(server),
                _beside_floods(server, _noise(server, hanging)),
                _beside_floods(server, []),
            )
            if _send(server, "quiet", "/a2a/tasks?state=failed&limit=1")["total"]:
                raise RuntimeError("some of the quiet key's tasks failed")
    return loads[0].p99_ms, loads[1].p99_ms, loads[2].p99_ms


def neighbour() -> Iterator[Figure]:
    alone, arriving, lasting = (median(each) for each in zip(*(_round() for _ in range(ROUNDS)), strict=True))
    target, note = max(3 * alone, 50), f"{alone:.2g} ms alone"
    yield Figure("A quiet key's p99 while the noise arrives", arriving, "ms", at_most=target, note=note)
    yield Figure("The same while it lasts", lasting, "ms", at_most=target, note=note)
