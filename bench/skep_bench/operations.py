"""What it costs to watch a gateway, and whether it can be watched under load."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from .figure import Figure
from .load import milliseconds, wrk
from .servers import ECHO, Server, skep

# Rounds are many and short, because the difference is smaller than the machine's drift.
ROUNDS = 21


def operations() -> Iterator[Figure]:
    files = {"agents/echo.wasm": ECHO}
    off: dict[str, Path | str] = {**files, "skep.toml": "metrics = false"}
    with skep(files, "--store", "memory") as counted, skep(off, "--store", "memory") as uncounted:
        for server in (counted, uncounted):
            wrk(server, 6)
        share = median(wrk(counted, 1).rate / wrk(uncounted, 1).rate for _ in range(ROUNDS))
    yield Figure("Throughput with metrics", share, "of that without", at_least=0.95)

    with skep(files) as server, ThreadPoolExecutor() as pool:
        wrk(server, 5)
        idle = _slowest_view(server)
        load, loaded = pool.submit(wrk, server, 10), []
        while not load.done():
            loaded.append(_slowest_view(server))
        note = f"{idle:.2g} ms idle; beside {load.result().rate:,.0f} tasks/s"
    yield Figure("The console's slowest request under load", max(loaded), "ms", at_most=100, note=note)


def _slowest_view(server: Server) -> float:
    """Of the requests that the console's views poll, the highest median time."""
    task = server.request("/a2a/tasks?limit=1")["tasks"][0]["taskId"]
    paths = ["stats", "agents", "tasks?limit=50", "tasks?state=FAILED&limit=5", f"tasks/{task}/details"]
    return max(_time(server, f"/a2a/{path}") for path in paths)


def _time(server: Server, path: str) -> float:
    return milliseconds(lambda: server.request(path), 9)
