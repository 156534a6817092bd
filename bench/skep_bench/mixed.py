"""Every protocol, reloads and misbehaviour at once, for long enough that a leak shows."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from statistics import median
from threading import Event

from .figure import Figure
from .mixed_traffic import FILES, KINDS, Client
from .servers import ROOT, Server, home, skep_in

SECONDS = int(os.environ.get("BENCH_MIXED_SECONDS") or 20 * 60)
SAMPLE_SECONDS = 1
LOG = ROOT / "target/mixed.log"


@contextmanager
def _logging_skep(folder: Path) -> Iterator[Server]:
    """The log goes to a file, since thousands of intended failures would bury the table."""
    with ExitStack() as stack:
        with LOG.open("w") as log, open(os.dup(sys.stderr.fileno())) as terminal:
            os.dup2(log.fileno(), sys.stderr.fileno())
            try:
                server = stack.enter_context(skep_in(folder))
            except Exception as error:
                raise RuntimeError(f"the gateway did not start; see {LOG}") from error
            finally:
                os.dup2(terminal.fileno(), sys.stderr.fileno())
        yield server


def _megabytes(folder: Path, pattern: str) -> float:
    size = 0
    for file in folder.glob(pattern):
        # The gateway renames and deletes files meanwhile.
        with suppress(FileNotFoundError):
            size += file.stat().st_size
    return size / 1e6


def _sample(server: Server, folder: Path) -> dict[tuple[str, str], float]:
    """By name and unit."""
    return {
        ("Memory", " MB"): server.megabytes(),
        ("Open descriptors", ""): server.open_files(),
        ("Threads", ""): len(os.listdir(f"/proc/{server.pid}/task")),
        ("Database size", " MB"): _megabytes(folder, ".skep/skep.db*"),
        ("Code cache size", " MB"): _megabytes(folder, ".skep/cache/*"),
    }


def _repeat(kind: Callable[[Client], None], period: float, client: Client, stop: Event) -> int:
    """Counts the rounds. They are paced, so that the sizes don't follow the machine's speed."""
    rounds, pause = 0, 0.0
    with closing(client):
        while not stop.wait(pause):
            began = time.monotonic()
            try:
                kind(client)
            except Exception as error:
                raise RuntimeError(f"{kind.__name__} failed in round {rounds + 1}; see {LOG}") from error
            rounds += 1
            pause = began + period - time.monotonic()
    if not rounds:
        raise RuntimeError(f"{kind.__name__} did nothing")
    return rounds


def mixed() -> Iterator[Figure]:
    samples, stop = [], Event()
    with home(FILES) as folder, _logging_skep(folder) as server, ThreadPoolExecutor(len(KINDS)) as pool:
        running = {
            kind.__name__: pool.submit(_repeat, kind, period, Client(server, folder / "agents"), stop)
            for kind, period in KINDS.items()
        }
        try:
            for _ in range(SECONDS // SAMPLE_SECONDS):
                for failed in wait(running.values(), SAMPLE_SECONDS, FIRST_EXCEPTION).done:
                    failed.result()
                samples.append(_sample(server, folder))
        finally:
            stop.set()
        rounds = {name.replace("_", " "): future.result() for name, future in running.items()}

    note = ", ".join(f"{name} {count:,}" for name, count in rounds.items())
    yield Figure(f"Mixed traffic in {SECONDS:,} s", sum(rounds.values()), "checked rounds", note=note)
    quarter = len(samples) // 4
    for name, unit in samples[0]:
        values = [sample[name, unit] for sample in samples]
        early, late = median(values[quarter : 2 * quarter]), median(values[-quarter:])
        note = f"{early:.4g}{unit}, then {late:.4g}{unit}"
        yield Figure(f"{name}, last quarter against second", late / early, "times", at_most=1.15, note=note)
