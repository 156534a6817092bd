"""Many agents, and more work than an agent can do."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from .figure import Figure, ratio
from .load import RATE, ROUND_SECONDS, ROUNDS, Load, post, wrk
from .servers import ECHO, FIXTURE, floor, home, skep, skep_in, until

DEFAULT_CONCURRENCY = 1024
TASK_SECONDS = 0.5


def _agents(count: int) -> dict[str, Path | str | bytes]:
    """Each differs in an empty custom section's name, so that none shares its compiled code."""
    return {
        f"agents/echo{number or ''}.wasm": ECHO.read_bytes() + b"\0\x05\x04%04d" % number
        for number in range(count)
    }


def agents() -> Iterator[Figure]:
    with skep(_agents(1000), "--store", "memory") as many, skep(_agents(2), "--store", "memory") as two:
        if len(many.request("/a2a/agents")) != 1000:
            raise RuntimeError("some agents did not load")
        rounds = [(wrk(many, 2).rate, wrk(two, 2).rate) for _ in range(3 * ROUNDS)]
    yield ratio("Throughput with 1,000 agents", rounds, "of that with 2", RATE, at_least=0.9)

    with home(_agents(100)) as folder:
        _start(folder)
        own, bare = (
            median(times) for times in zip(*((_start(folder), _start(None)) for _ in range(11)), strict=True)
        )
    note = f"the floor takes {bare:.2g} ms"
    yield Figure(
        "Start to first answer, with 100 cached agents", own, "ms", at_most=max(300, 10 * bare), note=note
    )


def _start(folder: Path | None) -> float:
    """Of skep in `folder` once all its agents have loaded, or of the floor."""
    began = time.perf_counter()
    with skep_in(folder) if folder else floor() as server:
        server.call("echo", "hello")
        return (time.perf_counter() - began) * 1e3


def _goodput(load: Load) -> float:
    return (load.requests - load.errors) / load.seconds


def overload() -> Iterator[Figure]:
    settings = "[limits]\nconcurrency = 16\nqueued = 16"
    files: dict[str, Path | str] = {"agents/fixture.wasm": FIXTURE, "agents/fixture.toml": settings}
    task = {"targetAgent": "fixture", "message": "sleep 20"}
    with skep(files) as server:
        rounds, offered, refusals, memory = [], [], [], []
        for _ in range(ROUNDS):
            # Tasks that wait for a slow commit count as queued, so even these meet a few refusals.
            peak = _goodput(post(server, "/a2a/tasks", task, ROUND_SECONDS, 24, may_fail=True))
            flood = post(server, "/a2a/tasks", task, ROUND_SECONDS, 64, may_fail=True)
            rounds.append((_goodput(flood), peak))
            offered.append(flood.rate / peak)
            refusals.append(flood.p50_ms)
            memory.append(server.megabytes())
    yield Figure("Overload: offered", median(offered), "times the peak", at_least=10)
    yield ratio("Overload: goodput", rounds, "of the peak", RATE, at_least=0.8)
    yield Figure("Overload: the median request, which is a 503", median(refusals), "ms", at_most=5)
    yield ratio(
        "Overload: memory in the last round",
        [(memory[-1], memory[1])],
        "of the second",
        "{:.0f} MB",
        at_most=1.15,
    )


def default_queue() -> Iterator[Figure]:
    """Async tasks, which come faster than they end until the agent's queue is full."""
    files: dict[str, Path | str] = {"agents/fixture.wasm": FIXTURE, "agents/echo.wasm": ECHO}
    task = {"targetAgent": "fixture", "message": f"sleep {TASK_SECONDS * 1000:.0f}"}
    with skep(files) as server, ThreadPoolExecutor(1) as pool:

        def flood() -> Load:
            return post(server, "/a2a/tasks?mode=async", task, ROUND_SECONDS, 64, may_fail=True)

        until(lambda: flood().errors > 0, 60)
        floods, others, memory = [], [], []
        for _ in range(ROUNDS):
            flooding = pool.submit(flood)
            others.append(wrk(server, ROUND_SECONDS, connections=1).p99_ms)
            floods.append(flooding.result())
            memory.append(server.megabytes())
    # With the queue full, a task is accepted only when another has left it.
    peak = DEFAULT_CONCURRENCY / TASK_SECONDS
    goodputs = [(_goodput(load), peak) for load in floods]
    yield Figure("Default queue: offered", median(load.rate for load in floods) / peak, "times the peak")
    yield ratio("Default queue: goodput", goodputs, "of the peak", RATE, at_least=0.8)
    yield Figure("Default queue: the median request", median(it.p50_ms for it in floods), "ms", at_most=5)
    yield Figure("Default queue: another agent's p99", median(others), "ms")
    growth = [(memory[-1], memory[1])]
    yield ratio("Default queue: memory in the last round", growth, "of the second", "{:.0f} MB", at_most=1.15)
