"""Starts skep and the floor on loopback, and measures them from outside."""

import http.client
import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BINARIES = Path(os.environ.get("BENCH_BINARIES") or ROOT / "target/release")
GUESTS = ROOT / "target/guests/out"
ECHO = ROOT / "agents/echo.wasm"
FIXTURE = GUESTS / "fixture.wasm"


def _printed_url(process: "subprocess.Popen[str]") -> str:
    assert process.stdout is not None
    first_line = process.stdout.readline()
    if not first_line.startswith("listening on "):
        raise RuntimeError("the server did not start")
    return first_line.split()[-1]


class Server:
    def __init__(self, process: "subprocess.Popen[str]", address: str | None = None) -> None:
        """Without an `address`, the process must print its URL."""
        self.url = f"http://{address}" if address else _printed_url(process)
        self.pid = process.pid
        self._process = process
        self._connection = http.client.HTTPConnection(self.url.removeprefix("http://"), timeout=300)

    def at(self, address: str) -> "Server":
        """Another port of the same process."""
        return Server(self._process, address)

    def request(self, path: str, body: object = None) -> Any:
        payload = None if body is None else json.dumps(body).encode()
        try:
            response = self._send(path, payload)
        except ConnectionError:
            # The server closes a connection that has been idle.
            response = self._send(path, payload)
        text = response.read()
        if response.status >= 300:
            raise RuntimeError(f"{path} gave {response.status}: {text!r}")
        return json.loads(text)

    def _send(self, path: str, payload: bytes | None) -> http.client.HTTPResponse:
        method = "GET" if payload is None else "POST"
        try:
            self._connection.request(method, path, payload, {"Content-Type": "application/json"})
            return self._connection.getresponse()
        except ConnectionError:
            self._connection.close()
            raise

    def call(self, agent: str, message: str) -> str:
        reply = self.request("/a2a/tasks", {"targetAgent": agent, "message": message})
        if reply["state"] != "COMPLETED":
            raise RuntimeError(f"{agent} did not complete: {reply}")
        return str(reply["data"])

    def start(self, agent: str, message: str, count: int) -> None:
        """Returns once `count` more tasks are running."""
        expected = self.count("WORKING") + count
        for _ in range(count):
            self.request("/a2a/tasks?mode=async", {"targetAgent": agent, "message": message})
        until(lambda: self.count("WORKING") == expected)

    def count(self, state: str) -> int:
        return int(self.request(f"/a2a/tasks?state={state}&limit=1")["total"])

    def stop(self) -> None:
        self._process.terminate()
        self._process.wait()

    def megabytes(self) -> float:
        """Resident memory."""
        return self._status_megabytes("VmRSS")

    def peak_megabytes(self) -> float:
        """The most resident memory that it has had."""
        return self._status_megabytes("VmHWM")

    def _status_megabytes(self, field: str) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) * 1024 / 1e6

    def distinct_megabytes(self) -> float:
        """Memory with its page tables. Unlike resident memory, it counts a page that instances share once."""
        text = "".join(Path(f"/proc/{self.pid}/{name}").read_text() for name in ("smaps_rollup", "status"))
        return sum(int(text.split(f"\n{field}:")[1].split()[0]) for field in ("Pss", "VmPTE")) * 1024 / 1e6

    def cpu_seconds(self) -> float:
        user, system = Path(f"/proc/{self.pid}/stat").read_text().rsplit(")", 1)[1].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    def written_bytes(self) -> int:
        """All that it has passed to `write` and its like, though not to `send`."""
        # The store indexes a commit up to 100 ms after it has answered, and those bytes count too.
        time.sleep(0.5)
        return int(Path(f"/proc/{self.pid}/io").read_text().split("wchar:")[1].split()[0])

    def open_files(self) -> int:
        return len(os.listdir(f"/proc/{self.pid}/fd"))


def until(holds: Callable[[], bool], seconds: float = 300) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            raise TimeoutError("the server never reached the state that the benchmark needs")
        time.sleep(0.05)


@contextmanager
def running(
    command: list[str], folder: Path, settings: Mapping[str, str] = {}, address: str | None = None
) -> Iterator[Server]:
    environment = {"SKEP_LOG": "warn", **settings}
    output = subprocess.DEVNULL if address else subprocess.PIPE
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=output, text=True) as process:
        try:
            yield Server(process, address)
        finally:
            process.kill()


@contextmanager
def floor() -> Iterator[Server]:
    with running([str(BINARIES / "skep-floor")], ROOT) as server:
        yield server


@contextmanager
def home(files: Mapping[str, Path | str | bytes]) -> Iterator[Path]:
    """A scratch folder, on the same disk as the build, holding copies of paths and texts."""
    with tempfile.TemporaryDirectory(dir=ROOT / "target") as name:
        folder = Path(name)
        (folder / "agents").mkdir()
        for relative, contents in files.items():
            if isinstance(contents, Path):
                shutil.copy(contents, folder / relative)
            else:
                (folder / relative).write_bytes(contents.encode() if isinstance(contents, str) else contents)
        yield folder


@contextmanager
def skep_in(folder: Path, *flags: str) -> Iterator[Server]:
    with running([str(BINARIES / "skep"), "serve", "--listen", "127.0.0.1:0", *flags], folder) as server:
        server.request("/a2a/health")
        yield server


@contextmanager
def skep(files: Mapping[str, Path | str | bytes], *flags: str) -> Iterator[Server]:
    with home(files) as folder, skep_in(folder, *flags) as server:
        yield server
