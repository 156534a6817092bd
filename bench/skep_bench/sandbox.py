"""What a task and an instance cost."""

import json
import os
import time
from collections.abc import Iterator
from statistics import median
from urllib.request import urlopen

from .figure import Figure, ratio
from .load import ROUNDS, against_floor, milliseconds, wrk
from .servers import ECHO, FIXTURE, Server, floor, home, skep
from .subscribers import opened

IDLE_SECONDS = 10
SYNCS = 1000


def throughput() -> Iterator[Figure]:
    files = {"agents/echo.wasm": ECHO}
    with skep(files, "--store", "memory") as memory, skep(files) as default:
        subjects = {
            "Sync `echo`, memory store": (memory, "echo"),
            "Sync `echo`, default store": (default, "echo"),
        }
        results = against_floor(subjects)
    for (name, result), target in zip(results.items(), (0.60, 0.45), strict=True):
        yield Figure(name, result.share, "of the floor", at_least=target, note=str(result))


def _sync_milliseconds() -> float:
    """The median `fdatasync` of one page, in a file that was written in advance, on the gateway's disk."""
    page = b"x" * 4096
    with home({"synced": page * SYNCS}) as folder, open(folder / "synced", "r+b", buffering=0) as file:
        os.fsync(file.fileno())
        times = []
        for _ in range(SYNCS):
            file.write(page)
            times.append(milliseconds(lambda: os.fdatasync(file.fileno()), 1))
    return median(times)


def latency() -> Iterator[Figure]:
    with skep({"agents/echo.wasm": ECHO}) as server, floor() as bare:
        rounds = [
            (*(wrk(it, 2, connections=1).p50_ms for it in (server, bare)), _sync_milliseconds())
            for _ in range(ROUNDS)
        ]
    added = median(own - bare - sync for own, bare, sync in rounds) * 1e3
    note = "{:.0f} µs, less {:.0f} and {:.0f}".format(*(median(it) * 1e3 for it in zip(*rounds, strict=True)))
    yield Figure("Median on one connection, less the floor's and a sync", added, "µs", at_most=90, note=note)


def footprint() -> Iterator[Figure]:
    settings = "[limits]\nconcurrency = 4000"
    files = {"agents/echo.wasm": ECHO, "agents/fixture.wasm": FIXTURE}
    with skep({**files, "agents/fixture.toml": settings}) as server:
        server.call("echo", "hello")
        yield Figure("Idle memory", server.megabytes(), "MB", at_most=40)
        spent = server.cpu_seconds()
        time.sleep(IDLE_SECONDS)
        yield Figure(
            "Idle CPU", (server.cpu_seconds() - spent) / IDLE_SECONDS * 100, "% of a core", at_most=1
        )
        server.start("fixture", "sleep 500000", 4000)
        # It runs after the others have started, so by its end every instance exists.
        server.call("echo", "hello")
        yield Figure("Memory with 4,000 instances asleep", server.megabytes(), "MB", at_most=400)


def streams() -> Iterator[Figure]:
    with skep({"agents/fixture.wasm": FIXTURE}) as server:
        rounds = [(_streaming(server, 100_000), _streaming(server, 10_000)) for _ in range(2 * ROUNDS + 1)]
    yield ratio("Streaming 100,000 chunks", rounds, "times 10,000", "{:.0f} ms", at_most=12)

    # A task for each stream, of which a default `concurrency` runs.
    with skep({"agents/fixture.wasm": FIXTURE}) as server:
        task = {"targetAgent": "fixture", "message": "sleep 500000"}
        ids = [server.request("/a2a/tasks?mode=async", task)["taskId"] for _ in range(10_000)]
        with opened(server, [f"/a2a/tasks/{task_id}/stream" for task_id in ids]):
            yield Figure("Memory with 10,000 open streams", server.megabytes(), "MB", at_most=400)


def _streaming(server: Server, chunks: int) -> float:
    body = json.dumps({"targetAgent": "fixture", "message": f"stream {chunks} 0"}).encode()

    def read() -> None:
        with urlopen(f"{server.url}/a2a/tasks?mode=stream", body) as frames:
            if f"{chunks - 1} done".encode() not in frames.read():
                raise RuntimeError("the stream was cut short")

    return milliseconds(read, 1)


def isolation() -> Iterator[Figure]:
    files = {"agents/echo.wasm": ECHO, "agents/fixture.wasm": FIXTURE}
    with skep(files) as server:
        alone = wrk(server, 3, connections=8)
        server.start("fixture", "spin", 1000)
        beside = wrk(server, 10, connections=8)
        if server.count("WORKING") < 1000:
            raise RuntimeError("some of the spinning tasks ended")
    note = f"{alone.p99_ms:.2g} ms alone"
    yield Figure("`echo` at p99 beside 1,000 spinning tasks", beside.p99_ms, "ms", at_most=50, note=note)
