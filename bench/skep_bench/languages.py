"""What an agent costs in each language. The agents are in bench/agents."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from .figure import Figure
from .load import against_floor
from .servers import BINARIES, ROOT, home, skep_in

PROJECTS = {"Rust": "rust", "C": "c", "JavaScript": "js", "Python": "python"}
# WASI commands, which the tests use too. They answer in capitals.
PROGRAMS = {"Go": "shout-go", "Zig": "shout-zig"}
TARGETS = {"JavaScript": 0.04, "Python": 0.04, "Python with `reuse`": 0.25}
SLEEPERS = 200


def _build(project: str) -> Path:
    environment = {**os.environ, "CARGO_TARGET_DIR": str(ROOT / "target/guests/projects")}
    command: list[Path | str] = [BINARIES / "skep", "build", ROOT / "bench/agents" / project]
    subprocess.run(command, env=environment, stdout=sys.stderr, check=True)
    return ROOT / f"target/bench/echo-{project}.wasm"


def _load_milliseconds(folder: Path) -> float:
    """From starting the gateway until its agents have loaded."""
    began = time.perf_counter()
    with skep_in(folder, "--store", "memory"):
        return (time.perf_counter() - began) * 1e3


def _megabytes_per_task(folder: Path) -> float:
    with skep_in(folder, "--store", "memory") as server:
        if server.call("echo", "hello") != "hello":
            raise RuntimeError("the agent does not echo")
        idle = server.distinct_megabytes()
        server.start("echo", "sleep", SLEEPERS)
        # It runs after the others have started, so by its end every instance exists.
        server.call("echo", "hello")
        return (server.distinct_megabytes() - idle) / SLEEPERS


def _costs(language: str, folder: Path) -> Iterator[Figure]:
    yield Figure(f"{language}: size", (folder / "agents/echo.wasm").stat().st_size / 1e3, "kB")
    yield Figure(f"{language}: start and first load", _load_milliseconds(folder), "ms")
    cached = median(_load_milliseconds(folder) for _ in range(5))
    yield Figure(f"{language}: start and cached load", cached, "ms")
    if language in PROGRAMS:
        # They have no way to sleep.
        return
    memory = _megabytes_per_task(folder) * 1e3
    yield Figure(f"{language}: memory per running task", memory, "kB", note=f"{SLEEPERS} asleep")


def languages() -> Iterator[Figure]:
    subprocess.run([ROOT / "bench/install-compilers"], check=True)
    built = {language: _build(project) for language, project in PROJECTS.items()}
    subprocess.run([ROOT / "scripts/build-programs"], check=True)
    built |= {language: ROOT / f"target/programs/{name}.wasm" for language, name in PROGRAMS.items()}
    with ExitStack() as stack:
        empty = stack.enter_context(home({}))
        yield Figure("Start with no agent", median(_load_milliseconds(empty) for _ in range(5)), "ms")
        folders = {name: stack.enter_context(home({"agents/echo.wasm": built[name]})) for name in built}
        for language, folder in folders.items():
            yield from _costs(language, folder)

        (folders["Python"] / "agents/reused.wasm").hardlink_to(folders["Python"] / "agents/echo.wasm")
        (folders["Python"] / "agents/reused.toml").write_text("reuse = true")
        servers = {name: stack.enter_context(skep_in(folders[name], "--store", "memory")) for name in folders}
        subjects = {name: (server, "echo") for name, server in servers.items()}
        results = against_floor({**subjects, "Python with `reuse`": (servers["Python"], "reused")})
    for name, result in results.items():
        yield Figure(f"{name}: sync tasks", result.share, "of the floor", TARGETS.get(name), note=str(result))
