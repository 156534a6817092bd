"""What the tests of both kinds of outside server do."""

import socket
import subprocess
from contextlib import contextmanager

from gateway import until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(command, port, **environment):
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as server:
        try:
            until("the server listens", lambda: server.poll() is not None or is_listening(port))
            assert server.poll() is None
            yield server
        finally:
            server.kill()


def listed(gateway, name):
    return next((it for it in gateway.http.get("/a2a/agents").json() if it["agentName"] == name), {})


def until_online(gateway, name):
    until(f"{name} is online", lambda: listed(gateway, name).get("status") == "online")


def until_offline(gateway, name, because):
    until(f"{name} is offline, as {because}", lambda: because in listed(gateway, name).get("reason", ""))


def call(gateway, agent, skill, message="", **more):
    body = {"targetAgent": agent, "skill": skill, "message": message, **more}
    return gateway.http.post("/a2a/tasks", json=body).json()


def start(gateway, agent, skill, message):
    body = {"targetAgent": agent, "skill": skill, "message": message}
    return gateway.http.post("/a2a/tasks?mode=async", json=body).json()["taskId"]


def answer(gateway, task, message):
    return gateway.http.post("/a2a/tasks", json={"taskId": task, "message": message}).json()


def settled(gateway, task):
    return gateway.http.get(f"/a2a/tasks/{task}/wait", params={"timeout": 50_000}).json()


def until_streamed(gateway, task, text):
    with gateway.sse("GET", f"/a2a/tasks/{task}/stream") as frames:
        assert any(text in frame["data"] for frame in frames)
