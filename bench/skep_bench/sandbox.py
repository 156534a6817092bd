"""What a task and an instance cost."""

from collections.abc import Iterator

from .figure import Figure
from .load import against_floor, wrk
from .servers import ECHO, FIXTURE, skep


def throughput() -> Iterator[Figure]:
    files = {"agents/echo.wasm": ECHO}
    with skep(files, "--store", "memory") as memory, skep(files) as default:
        results = against_floor({"memory store": (memory, "echo"), "default store": (default, "echo")})
    for (store, result), target in zip(results.items(), (0.45, 0.35), strict=True):
        yield Figure(f"Sync `echo`, {store}", result.share, "of the floor", at_least=target, note=str(result))


def footprint() -> Iterator[Figure]:
    settings = "[limits]\nconcurrency = 4000"
    files = {"agents/echo.wasm": ECHO, "agents/fixture.wasm": FIXTURE}
    with skep({**files, "agents/fixture.toml": settings}) as server:
        server.call("echo", "hello")
        yield Figure("Idle memory", server.megabytes(), "MB", at_most=40)
        server.start("fixture", "sleep 500000", 4000)
        # It runs after the others have started, so by its end every instance exists.
        server.call("echo", "hello")
        yield Figure("Memory with 4,000 instances asleep", server.megabytes(), "MB", at_most=400)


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
