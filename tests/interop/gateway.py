"""A running gateway, and what tests need to talk to one."""

import hashlib
import os
import shutil
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

ROOT = Path(__file__).resolve().parents[2]
SKEP = os.environ.get("SKEP", ROOT / "target/debug/skep")
# No test waits this long unless something is broken.
TIMEOUT = 60
# A sink whose broker is offline, with no connection tried, since its key is missing.
OFFLINE_SINK = """
brokers.away = { eventmesh = "http://127.0.0.1:9", key_env = "UNSET" }
sinks = [{ name = "audit", topic = "alerts.>", broker = "away", to = "alerts" }]
"""


def until(what, probe):
    """Returns the first true value of `probe()`."""
    deadline = time.monotonic() + TIMEOUT
    while not (value := probe()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.02)
    return value


def secret(name):
    """The key that the entry `name` accepts."""
    return f"{name}-secret"


def key_entry(name, permissions):
    digest = hashlib.sha256(secret(name).encode()).hexdigest()
    return f"[[auth.keys]]\nname = '{name}'\nsha256 = '{digest}'\n{permissions}\n"


def frames(response):
    """The frames of an SSE response, each as a dict of its fields."""
    frame = {}
    for line in response.iter_lines():
        name, _, value = line.partition(":")
        if name:
            value = value.removeprefix(" ")
            frame[name] = f"{frame[name]}\n{value}" if name in frame else value
        elif not line and frame:
            yield frame
            frame = {}


class Gateway:
    """`http` is a client for it. With keys, that is an admin, and `key` is its key."""

    def __init__(self, folder, *, agents=("echo",), files=None, settings="", keys=None, flags=()):
        """
        agents: starter agents to serve.
        files: more files by relative path, each a text or the Path to copy.
        settings: the text of skep.toml.
        keys: turns auth on. Maps each key's name to its other lines, such as "role = 'worker'".
        flags: more flags for `skep serve`.
        """
        self.folder, self.flags = folder, flags
        self.key = None if keys is None else secret("admin")
        self.address = "127.0.0.1:0"
        self._process = None

        entries = {} if keys is None else {"admin": "role = 'admin'", **keys}
        settings = "\n".join([settings, *(key_entry(*entry) for entry in entries.items())])
        starters = {f"agents/{name}.wasm": ROOT / f"agents/{name}.wasm" for name in agents}
        (folder / "agents").mkdir()
        for relative, contents in {"skep.toml": settings, **starters, **(files or {})}.items():
            self.write(relative, contents)

    @property
    def url(self):
        return f"http://{self.address}"

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def write(self, relative, contents):
        path = self.folder / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(contents, Path):
            shutil.copy(contents, path)
        else:
            path.write_text(contents)

    def start(self):
        """Returns once the agents have loaded. A later start keeps the address."""
        command = [SKEP, "serve", "--listen", self.address, *self.flags]
        with (self.folder / "log").open("a") as log:
            self._process = subprocess.Popen(
                command, cwd=self.folder, env={}, stdout=subprocess.PIPE, stderr=log, text=True
            )
        first_line = self._process.stdout.readline()
        assert first_line.startswith("listening on http://"), self.log
        self.address = first_line.strip().removeprefix("listening on http://")
        headers = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        self.http = httpx.Client(base_url=self.url, headers=headers, timeout=TIMEOUT, trust_env=False)
        self.http.get("/a2a/health").raise_for_status()

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.communicate()
            self._process = None

    def call(self, agent, message):
        """The reply to a sync task over REST."""
        return self.http.post("/a2a/tasks", json={"targetAgent": agent, "message": message}).json()

    @contextmanager
    def sse(self, method, path, **options):
        """Opens a stream, and gives its frames."""
        with self.http.stream(method, path, **options) as response:
            assert response.status_code == 200, response.read()
            assert response.headers["content-type"].startswith("text/event-stream")
            yield frames(response)
