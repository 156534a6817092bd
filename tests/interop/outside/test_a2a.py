"""A2A agents on the official Python SDKs, as agents of the gateway."""

import sys
from pathlib import Path

import httpx
import pytest
from a2a_clients import sdk
from gateway import secret, until

from .steps import (
    answer,
    call,
    free_port,
    listed,
    running,
    settled,
    start,
    until_offline,
    until_online,
    until_streamed,
)

SERVERS = Path(__file__).with_name("servers")


class Planner:
    def __init__(self, version, style):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.settings = f"[a2a.planner]\nurl = '{self.url}'\n"
        python = sys.executable if version == "1" else sdk.python_0_3()[0]
        self._command = [python, "-B", SERVERS / f"a2a_{version}.py", str(self.port), style]

    def running(self):
        return running(self._command, self.port)

    def seen(self):
        return httpx.get(f"{self.url}/seen", trust_env=False).json()

    def open_gate(self):
        httpx.get(f"{self.url}/open", trust_env=False)


@pytest.fixture(params=["1-streams", "1-polled", "0_3-streams", "0_3-polled"])
def planner(request):
    planner = Planner(*request.param.split("-"))
    with planner.running():
        yield planner


def test_results_questions_failures_and_contexts_pass_through(serve, planner):
    gateway = serve(settings=planner.settings, keys={"ann": ""})
    revised = call(gateway, "planner", "plan", "revise")
    assert revised["data"] == "right"
    assert revised["artifacts"] == [{"name": "notes", "parts": [{"text": "see page 2"}]}]
    card = listed(gateway, "planner")["card"]
    assert (card["description"], [skill["id"] for skill in card["skills"]]) == ("Makes plans", ["plan"])
    assert call(gateway, "planner", "plan", "nonsense")["error"] == "no such plan"

    asked = call(gateway, "planner", "plan", "ask")
    assert (asked["state"], asked["data"]) == ("INPUT_REQUIRED", "Draft. Which day?")
    assert answer(gateway, call(gateway, "planner", "plan", "ask")["taskId"], "revise")["data"] == "right"
    assert answer(gateway, asked["taskId"], "on Monday")["data"] == "Draft. Booked Monday."

    def context_of(caller):
        body = {"targetAgent": "planner", "skill": "plan", "message": "context", "contextId": "trip"}
        body["metadata"] = {"skill": "another"}
        reply = gateway.http.post(
            "/a2a/tasks", json=body, headers={"Authorization": f"Bearer {secret(caller)}"}
        )
        context, skill = reply.json()["data"].split()
        assert skill == "plan"
        return context

    assert context_of("ann") == context_of("ann") != context_of("admin")


def test_a_restart_finds_the_task_again_and_a_cancel_reaches_it(serve, planner):
    gateway = serve(settings=planner.settings)
    held = start(gateway, "planner", "plan", "hold")
    until_streamed(gateway, held, "before")
    answered = call(gateway, "planner", "plan", "ask")["taskId"]
    gateway.http.post("/a2a/tasks?mode=async", json={"taskId": answered, "message": "and hold"})
    until("the answer arrives", lambda: "and hold" in planner.seen())
    waiting = call(gateway, "planner", "plan", "ask")["taskId"]
    gateway.kill()
    gateway.start()

    cancelled = start(gateway, "planner", "plan", "hold")
    until_streamed(gateway, cancelled, "before")
    for count, task in enumerate([cancelled, waiting], 1):
        assert gateway.http.delete(f"/a2a/tasks/{task}").status_code == 200
        until("the cancel arrives", lambda count=count: planner.seen().count("cancel") == count)
    planner.open_gate()
    assert settled(gateway, held)["result"] == "before after"
    assert settled(gateway, answered)["result"] == "Draft. before after"
    assert planner.seen() == ["hold", "ask", "and hold", "ask", "hold", "cancel", "cancel"]


def test_tasks_wait_while_the_agent_is_away(serve):
    planner = Planner("1", "streams")
    gateway = serve(settings=planner.settings)
    until_offline(gateway, "planner", "it can't be reached")
    health = gateway.http.get("/a2a/health").json()
    assert (health["status"], [it["agent"] for it in health["offline"]]) == ("UP", ["planner"])
    assert gateway.call("echo", "unharmed")["data"] == "unharmed"
    for _ in range(2):
        # The second time, the gateway has yet to notice that it has gone.
        task = start(gateway, "planner", "plan", "revise")
        until_offline(gateway, "planner", "it can't be reached")
        with planner.running():
            assert settled(gateway, task)["result"] == "right"


def test_another_gateway_is_called_with_its_key_which_no_caller_sees(serve):
    other = serve(keys={})

    def settings(key):
        return f"[a2a.far]\nurl = '{other.url}/agents/echo'\nheaders.Authorization = 'Bearer {key}'"

    gateway = serve(settings=settings("not-the-right-key"))
    until_offline(gateway, "far", "it refuses the gateway's credentials")
    assert "not-the-right-key" not in gateway.log + gateway.http.get("/a2a/agents").text
    task = start(gateway, "far", None, "hello")
    gateway.write("skep.toml", settings(other.key))
    assert settled(gateway, task)["result"] == "hello"

    gateway.write("skep.toml", f"[a2a.own]\nurl = '{gateway.url}/agents/echo'")
    until_offline(gateway, "own", "leads to this gateway itself")
    assert not listed(gateway, "far")
    gateway.write("skep.toml", settings(other.key))
    until_online(gateway, "far")
