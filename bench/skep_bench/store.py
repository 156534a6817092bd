"""The default store under long load, and when it is large."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .figure import Figure
from .load import milliseconds, wrk
from .servers import ECHO, FIXTURE, Server, home, skep, skep_in

SOAK_SECONDS = 300
SAMPLE_SECONDS = 5
TURN_BYTES = 10_000


def _file_megabytes(folder: Path) -> float:
    return sum(file.stat().st_size for file in (folder / ".skep").glob("skep.db*")) / 1e6


def soak() -> Iterator[Figure]:
    """Compares the peak of the last minute with the peak of the second, once the store has filled."""
    files: dict[str, Path | str] = {
        "agents/echo.wasm": ECHO,
        "skep.toml": '[tasks]\nttl = "10s"\nsweep = "1s"',
    }
    memory: list[float] = []
    disk: list[float] = []
    with home(files) as folder, skep_in(folder) as server, ThreadPoolExecutor() as background:
        running = background.submit(wrk, server, SOAK_SECONDS)
        while not running.done():
            time.sleep(SAMPLE_SECONDS)
            memory.append(server.megabytes())
            disk.append(_file_megabytes(folder))
        load, kept = running.result(), server.request("/a2a/health")["taskCount"]
    minute = 60 // SAMPLE_SECONDS
    for name, samples in (("Memory", memory), ("File size", disk)):
        early, late = max(samples[minute : 2 * minute]), max(samples[-minute:])
        note = f"{early:.0f} MB, then {late:.0f} MB; {load.requests:,} tasks run, {kept:,} kept"
        yield Figure(
            f"{name}, fifth minute of load against second", late / early, "times", at_most=1.15, note=note
        )


def _written_by_conversation(turns: int) -> int:
    # The fixture asks again only for that very word, so the bulk goes beside it.
    answer = {"message": "again", "metadata": {"padding": "x" * TURN_BYTES}}
    with skep({"agents/fixture.wasm": FIXTURE}) as server:
        task = server.request("/a2a/tasks", {"targetAgent": "fixture", "message": "ask"})["taskId"]
        before = server.written_bytes()
        for _ in range(turns):
            if server.request("/a2a/tasks", {"taskId": task, **answer})["state"] != "INPUT_REQUIRED":
                raise RuntimeError("the conversation ended early")
        return server.written_bytes() - before


def writes() -> Iterator[Figure]:
    short, long = _written_by_conversation(20), _written_by_conversation(200)
    note = f"{short / 2**20:.1f} MiB, and {long / 2**20:.1f} MiB"
    yield Figure(
        "Bytes written by 200 turns of 10 kB, against 20", long / short, "times", at_most=12, note=note
    )


def _fill(server: Server, tasks: int) -> None:
    while (missing := tasks - server.request("/a2a/health")["taskCount"]) > 0:
        wrk(server, max(1, missing // 60_000))


def _time_at(folder: Path, tasks: int) -> tuple[int, dict[str, float]]:
    with skep_in(folder) as server:
        _fill(server, tasks)
        server.stop()

    def start() -> None:
        with skep_in(folder):
            pass

    times = {"Start-up": milliseconds(start, 9)}
    with skep_in(folder) as server:
        stored = server.request("/a2a/health")["taskCount"]
        offsets = range(0, stored, stored // 20)
        ids = [server.request(f"/a2a/tasks?limit=1&offset={at}")["tasks"][0]["taskId"] for at in offsets]
        times["Get"] = milliseconds(lambda: [server.request(f"/a2a/tasks/{id}") for id in ids], 9) / len(ids)
        times["First page"] = milliseconds(lambda: server.request("/a2a/tasks"), 31)
        queries = ["state=completed", "state=failed", "agent=echo", "agent=other"]
        filtered = milliseconds(lambda: [server.request(f"/a2a/tasks?{query}") for query in queries], 15)
        times["Filtered first page"] = filtered / len(queries)
    return stored, times


def scale() -> Iterator[Figure]:
    with home({"agents/echo.wasm": ECHO, "skep.toml": "[tasks]\nmax_finished = 2000000"}) as folder:
        (few, small), (many, large) = _time_at(folder, 100_000), _time_at(folder, 1_000_000)
    for name in small:
        note = f"{small[name]:.2g} ms with {few:,}; {large[name]:.2g} ms with {many:,}"
        yield Figure(
            f"{name}, 1,000,000 tasks against 100,000",
            large[name] / small[name],
            "times",
            at_most=3,
            note=note,
        )
