"""A node on NATS beside one on SQLite, and what more nodes add."""

import json
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .figure import Figure, ratio
from .load import RATE, ROUND_SECONDS, ROUNDS, post, wrk
from .servers import ECHO, FIXTURE, ROOT, Server, home, skep, until

SLEEPER: dict[str, Path | str] = {
    "agents/sleeper.wasm": FIXTURE,
    "agents/sleeper.toml": "limits.concurrency = 8",
}


@contextmanager
def nats() -> Iterator[str]:
    """A server's URL."""
    program = subprocess.check_output([ROOT / "scripts/nats-server"], text=True).strip()
    flags = ["-js", "--addr", "127.0.0.1", "--port", "-1", "--store_dir", ".", "--ports_file_dir", "."]
    with home({}) as folder, subprocess.Popen([program, *flags, "--log", "log"], cwd=folder) as process:
        try:
            until(lambda: any(file.stat().st_size for file in folder.glob("*.ports")), 30)
            yield json.loads(next(folder.glob("*.ports")).read_text())["nats"][0]
        finally:
            process.kill()


def cluster() -> Iterator[Figure]:
    files = {"agents/echo.wasm": ECHO}
    with nats() as url, skep(files, "--store", url) as node, skep(files) as default:
        rounds = [(wrk(node, ROUND_SECONDS).rate, wrk(default, ROUND_SECONDS).rate) for _ in range(ROUNDS)]
    yield ratio("Sync `echo` on NATS", rounds, "of SQLite", RATE, at_least=0.15)

    with nats() as lone, nats() as shared, ExitStack() as running:
        one, *three = [running.enter_context(skep(SLEEPER, "--store", url)) for url in [lone, *[shared] * 3]]
        until(lambda: all(len(it.request("/a2a/nodes")) == 3 for it in three))
        rates = [(_sleeps([one]), _sleeps(three), _sleeps(three[:1])) for _ in range(ROUNDS)]
    yield ratio(
        "Three nodes, a sleeping agent",
        [(all_, one) for one, all_, _ in rates],
        "times one node",
        RATE,
        at_least=2.7,
    )
    yield ratio(
        "The same, all sent to one node", [(first, one) for one, _, first in rates], "times one node", RATE
    )


def _sleeps(nodes: list[Server]) -> float:
    """Tasks a second, from 96 connections in all."""
    task = {"targetAgent": "sleeper", "message": "sleep 50"}
    with ThreadPoolExecutor() as pool:
        loads = pool.map(lambda node: post(node, "/a2a/tasks", task, ROUND_SECONDS, 96 // len(nodes)), nodes)
        rate = sum(load.rate for load in loads)
    until(lambda: nodes[0].count("SUBMITTED") + nodes[0].count("WORKING") == 0)
    if nodes[0].count("FAILED"):
        raise RuntimeError("some tasks failed")
    return rate
