"""Tries both sides of a limit. Each call here gives what was accepted, or raises `Refused`."""

import json
import re
import subprocess
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest
from gateway import ROOT, SKEP, TIMEOUT, Gateway, until
from websockets.sync.client import connect

KIB = 1 << 10
MIB = 1 << 20
GUESTS = ROOT / "target/guests/out"
# The most that a gateway may ever have resident, unless its test gives another cap.
MEMORY_CAP = 256 * MIB

INVALID_REQUEST = -32600
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603
TRY_LATER = -32005


class Refused(Exception):
    """`code` is an HTTP status, a JSON-RPC code, an `errorCode`, a host call's error or an exit status."""

    def __init__(self, code, text):
        super().__init__(code, text[:500])
        self.code, self.text = code, text


@contextmanager
def refused(code, naming):
    with pytest.raises(Refused) as caught:
        yield
    assert caught.value.code == code
    assert naming in caught.value.text


def assert_edge(attempt, most, code, naming, *, margin=0):
    """
    `attempt(most + 1)` is refused, and `attempt(most)` accepted. In that order, the first must leave
    no trace. `margin` is for a limit that also counts the gateway's own bytes around the caller's.
    """
    with refused(code, naming):
        attempt(most + 1)
    return attempt(most - margin)


def unique():
    return f"n{uuid.uuid4().hex}"


def text_of(size):
    """Has fewer characters than bytes, to tell which of them a limit counts."""
    return "é" * (size // 2) + "x" * (size % 2)


def padded(value, size):
    """JSON of exactly `size` bytes."""
    return json.dumps(value).ljust(size)


def request(method, params=None, id=1):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params or {}}


def event(**attributes):
    return {"specversion": "1.0", "id": "1", "source": "/test", "type": "test", **attributes}


def a2a_message(**fields):
    return {"message": {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": "hi"}], **fields}}


def card(skills):
    return {"name": "Card", "skills": [{"id": id, "name": id, "description": id} for id in skills]}


def accepted(response):
    if response.is_error:
        raise Refused(response.status_code, response.text)
    return response.json() if response.content else None


def result(response):
    if error := response.get("error"):
        raise Refused(error["code"], error["message"])
    return response["result"]


def receive(socket):
    """The next frame that is not a notification."""
    while "id" not in (frame := json.loads(socket.recv(TIMEOUT))):
        pass
    return frame


class CappedGateway(Gateway):
    def __init__(self, folder, *, memory_cap=MEMORY_CAP, **options):
        super().__init__(folder, **options)
        self.memory_cap = memory_cap

    def assert_unharmed(self):
        assert self.call("echo", "still there")["data"] == "still there"
        status = Path(f"/proc/{self._process.pid}/status").read_text()
        peak = int(re.search(r"VmHWM:\s+(\d+) kB", status)[1]) * KIB
        assert peak <= self.memory_cap, f"the gateway's memory peaked at {peak // MIB} MiB"

    def get(self, path, **query):
        return accepted(self.http.get(path, params=query))

    def post(self, path, body=None, **options):
        return accepted(self.http.post(path, json=body, **options))

    def rpc(self, method, params=None, *, path="/a2a/rpc", id=1):
        return result(self.post(path, request(method, params, id)))

    def task(self, *, headers=None, **fields):
        reply = self.post("/a2a/tasks", {"targetAgent": "echo", **fields}, headers=headers)
        if reply["state"] == "FAILED":
            raise Refused(reply["errorCode"], reply["error"])
        assert reply["state"] in ["COMPLETED", "INPUT_REQUIRED"]
        return reply

    def fixture(self, command):
        reply = self.task(targetAgent="fixture", message=command)
        # The fixture gives a failed host call as its result.
        if failed := re.match(r"(over-limit|failed|denied|error): (.*)", reply["data"]):
            raise Refused(*failed.groups())
        return reply

    def submit(self, agent, message=""):
        """The id of a new task, which is not waited for."""
        return self.post("/a2a/tasks?mode=async", {"targetAgent": agent, "message": message})["taskId"]

    def state(self, task):
        return self.get(f"/a2a/tasks/{task}")["state"]

    def wait_for(self, task, state):
        until(f"the task is {state}", lambda: self.state(task) == state)

    def register(self, skills=("work",)):
        """The name of a new remote agent. It has polled once, so that lists show it."""
        name = unique()
        self.post(f"/a2a/cards/card/default/default/{name}", card(skills))
        self.get(f"/a2a/inbox/{name}", timeout=0)
        return name

    def socket(self):
        url = f"ws://{self.address}/a2a/ws"
        return connect(url, proxy=None, max_queue=None, open_timeout=TIMEOUT)


def skep(folder, *arguments, stdin=""):
    """Runs a command to its end, and gives its stdout."""
    ran = subprocess.run(
        [SKEP, *arguments], cwd=folder, env={}, input=stdin, capture_output=True, text=True, timeout=TIMEOUT
    )
    if ran.returncode:
        raise Refused(ran.returncode, ran.stderr)
    return ran.stdout
