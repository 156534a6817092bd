"""Makes load with wrk, and times single actions."""

import json
import subprocess
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from .servers import Server, floor

ROUNDS = 5
ROUND_SECONDS = 4
RATE = "{:,.0f}/s"


@dataclass(frozen=True)
class Load:
    requests: int
    seconds: float
    errors: int
    p50_ms: float
    p99_ms: float

    @property
    def rate(self) -> float:
        return self.requests / self.seconds


@dataclass(frozen=True)
class Throughput:
    rate: float
    floor_rate: float
    share: float

    def __str__(self) -> str:
        return f"{self.rate:,.0f}/s against {self.floor_rate:,.0f}/s"


def wrk(server: Server, seconds: int, agent: str = "echo", connections: int = 64) -> Load:
    """Sync tasks."""
    task = {"targetAgent": agent, "message": "hello"}
    return post(server, "/a2a/tasks?mode=sync", task, seconds, connections)


def post(
    server: Server,
    path: str,
    body: object,
    seconds: int,
    connections: int,
    headers: Mapping[str, str] = {},
    may_fail: bool = False,
) -> Load:
    script = str(Path(__file__).with_name("wrk.lua"))
    options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "30s", "-s", script]
    options += [f"-H{name}: {value}" for name, value in headers.items()]
    command = ["wrk", *options, server.url + path, "--", json.dumps(body)]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    load = Load(**json.loads(output.splitlines()[-1]))
    if (load.errors and not may_fail) or not load.requests:
        raise RuntimeError(f"{load.errors} of {load.requests} requests failed")
    return load


def milliseconds(action: Callable[[], object], repeats: int) -> float:
    """The median time."""
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        action()
        times.append((time.perf_counter() - began) * 1e3)
    return median(times)


def against_floor(subjects: Mapping[str, tuple[Server, str]]) -> dict[str, Throughput]:
    """Each (server, agent) beside the floor, as medians of alternating rounds."""
    floor_rates: list[float] = []
    rates: dict[str, list[float]] = {name: [] for name in subjects}
    with floor() as bare:
        for server, agent in [(bare, "echo"), *subjects.values()]:
            wrk(server, 1, agent)
        for _ in range(ROUNDS):
            floor_rates.append(wrk(bare, ROUND_SECONDS).rate)
            for name, (server, agent) in subjects.items():
                rates[name].append(wrk(server, ROUND_SECONDS, agent).rate)
    # A failed task is a 200 too, so wrk alone would count it.
    if any(server.count("FAILED") for server, _ in subjects.values()):
        raise RuntimeError("some tasks failed")
    return {
        name: Throughput(
            median(own), median(floor_rates), median(a / b for a, b in zip(own, floor_rates, strict=True))
        )
        for name, own in rates.items()
    }
