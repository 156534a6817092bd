"""The remote agents in agents/, run as a user runs them."""

import json
import shutil
import subprocess
import sys

import pytest
from gateway import ROOT, TIMEOUT, secret, until

COMMANDS = {
    # Without site-packages, so that only the standard library can be imported.
    "remote-python": [sys.executable, "-S", ROOT / "agents/remote-python/agent.py"],
    "remote-node": [shutil.which("node") or "node", ROOT / "agents/remote-node/agent.mjs"],
}


@pytest.fixture(params=COMMANDS)
def name(request):
    return request.param


@pytest.fixture
def launch(name):
    """Starts the agent, until the test ends."""
    processes = []

    def start(gateway, key=None):
        environment = {"SKEP_URL": gateway.url, **({"SKEP_KEY": key} if key else {})}
        processes.append(subprocess.Popen(COMMANDS[name], env=environment, stderr=subprocess.PIPE, text=True))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        print(process.communicate()[1])


def wait_until_online(gateway, name):
    path = f"/a2a/cards/card/default/default/{name}"
    until(f"{name} is online", lambda: gateway.http.get(path).json().get("status") == "online")


def outline(frames):
    return [(frame["kind"], frame.get("data")) for frame in (json.loads(each["data"]) for each in frames)]


def test_it_serves_with_a_workers_key_and_reports_progress(serve, launch, name):
    gateway = serve(agents=[], keys={"worker": f"role = 'worker'\nagents = ['{name}']"})
    launch(gateway, secret("worker"))
    wait_until_online(gateway, name)

    task = {"targetAgent": name, "message": "größer  東京 now"}
    with gateway.sse("POST", "/a2a/tasks?mode=stream", json=task) as frames:
        seen = outline(frames)
    assert ("status", "Shouting 3 words") in seen
    assert "".join(data for kind, data in seen if kind == "chunk").startswith("GRÖSSER 東京 NOW ")
    assert seen[-1] == ("end", "GRÖSSER 東京 NOW !")

    failed = gateway.call(name, " ")
    assert (failed["errorCode"], failed["error"]) == ("agent_error", "there is nothing to shout")

    params = {"_agentId": name, "name": "shout", "arguments": {"message": "hi"}}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    content = gateway.http.post("/a2a/rpc", json=request).json()["result"]["content"]
    assert "".join(part["text"] for part in content) == "HI !"


def test_it_drops_a_cancelled_task_and_takes_the_next(serve, launch, name):
    gateway = serve(agents=[])
    launch(gateway)
    wait_until_online(gateway, name)
    # More words than it could shout before the next call gives up.
    task = {"targetAgent": name, "message": "la " * 200_000}
    with gateway.sse("POST", "/a2a/tasks?mode=stream", json=task) as frames:
        chunk = next(frame for each in frames if (frame := json.loads(each["data"]))["kind"] == "chunk")
    assert gateway.http.delete(f"/a2a/tasks/{chunk['taskId']}").json()["state"] == "CANCELLED"
    assert gateway.call(name, "next").get("data") == "NEXT !"


@pytest.mark.parametrize("store", ["sqlite", "memory"])
def test_it_outlives_its_gateway(serve, launch, name, store):
    gateway = serve(agents=[], flags=["--store", store])
    agent = launch(gateway)
    wait_until_online(gateway, name)
    assert gateway.call(name, "before").get("data") == "BEFORE !"

    gateway.kill()
    assert "trying again" in agent.stderr.readline()
    gateway.start()
    wait_until_online(gateway, name)
    assert gateway.call(name, "after").get("data") == "AFTER !"


@pytest.mark.parametrize(("key", "status"), [("wrong", "401"), (secret("caller"), "403")])
def test_it_exits_if_its_key_is_refused(serve, launch, key, status):
    agent = launch(serve(agents=[], keys={"caller": ""}), key)
    assert agent.wait(TIMEOUT) == 1
    complaint = agent.stderr.read()
    assert status in complaint
    assert "SKEP_KEY" in complaint
