"""Tasks that wait, and the journal that lets them."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from time import perf_counter

from .figure import Figure, ratio
from .load import ROUNDS, post
from .servers import FIXTURE, Server, skep, until

WAITING_TASKS = 100_000
WEEK_MILLIS = 7 * 86_400_000
FILES = {"agents/fixture.wasm": FIXTURE}


def waiting() -> Iterator[Figure]:
    # Each caller may have only a share of a queue, and wrk sends more than it is asked to.
    room = f"limits.queued = {4 * WAITING_TASKS}"
    for name, message, state in (
        ("sleep", f"pause {WEEK_MILLIS}", "WORKING"),
        ("wait for an answer", "confirm Sure?", "INPUT_REQUIRED"),
    ):
        with skep({**FILES, "agents/fixture.toml": room, "skep.toml": room}) as server:
            task = {"targetAgent": "fixture", "message": message}
            # A list's total stops at 10,000.
            started = 0
            while started < WAITING_TASKS:
                started += post(server, "/a2a/tasks?mode=async", task, 1, 16).requests
                until(lambda: server.count("SUBMITTED") == 0)
            if server.count("FAILED") or server.count("COMPLETED") or not server.count(state):
                raise RuntimeError("the tasks are not waiting")
            note = f"{started:,} tasks"
            yield Figure(
                f"Memory with 100,000 tasks that {name}", server.megabytes(), "MB", at_most=150, note=note
            )


def _replay_milliseconds(server: Server, calls: int) -> float:
    """An answer makes the turn replay all its calls."""
    asked = server.request(
        "/a2a/tasks", {"targetAgent": "fixture", "message": f"each increments {calls}; confirm ?"}
    )
    began = perf_counter()
    reply = server.request("/a2a/tasks", {"taskId": asked["taskId"], "message": "yes"})
    took = perf_counter() - began
    if reply["data"] != f"{calls}|yes":
        raise RuntimeError(f"the replay went wrong: {reply}")
    return took * 1000


def _calling_seconds(server: Server, calls: int) -> float:
    began = perf_counter()
    if server.call("fixture", f"increments {calls}") != str(calls):
        raise RuntimeError("the calls went wrong")
    return perf_counter() - began


class _Model(BaseHTTPRequestHandler):
    received = 0

    def do_POST(self) -> None:
        _Model.received += len(self.rfile.read(int(self.headers["Content-Length"])))
        message = {"role": "assistant", "content": "x" * 1000}
        body = json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def _model() -> Iterator[str]:
    with ThreadingHTTPServer(("127.0.0.1", 0), _Model) as model:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        try:
            yield f"llm.default = {{ url = 'http://127.0.0.1:{model.server_port}/v1', model = 'm' }}"
        finally:
            model.shutdown()


def _written_to_files(server: Server) -> int:
    """The kernel counts the requests to the model as written too, since they go out by `writev`."""
    return server.written_bytes() - _Model.received


def _written_by_rounds(settings: str, rounds: int) -> float:
    # Each round sends the whole conversation again.
    grants = "allow.llm = ['*']\nlimits.tokens = 100_000_000"
    with skep({**FILES, "agents/fixture.toml": grants, "skep.toml": settings}) as server:
        # The first turn with an effect also stores the agent's file.
        server.call("fixture", "converse 1")
        before = _written_to_files(server)
        server.call("fixture", f"converse {rounds}")
        return (_written_to_files(server) - before) / 2**20


def replay() -> Iterator[Figure]:
    with skep(FILES) as server:
        rounds = [
            (_replay_milliseconds(server, 1000), _replay_milliseconds(server, 100)) for _ in range(ROUNDS)
        ]
        made = [(_calling_seconds(server, 10_000), _calling_seconds(server, 1000)) for _ in range(3)]
    yield ratio("Making 10,000 calls, against 1,000", made, "times", "{:.1f} s", at_most=12)
    yield ratio("Replaying 1,000 calls, against 100", rounds, "times", "{:.1f} ms", at_most=12)
    with _model() as settings:
        written = [(_written_by_rounds(settings, 200), _written_by_rounds(settings, 20))]
    yield ratio(
        "Bytes written by 200 rounds with a model, against 20", written, "times", "{:.1f} MiB", at_most=12
    )
