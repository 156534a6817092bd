"""The starter assistant with a real model. `run` installs that, and then starts this."""

import json
import os
import socket
import subprocess
from contextlib import suppress

import httpx
import pytest
from gateway import ROOT, until

ASSISTANT = {"agents/assistant.toml": ROOT / "agents/assistant.toml"}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """The URL of a llama.cpp server."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"

    def is_ready():
        with suppress(httpx.TransportError):
            return httpx.get(f"{url}/health", trust_env=False).is_success

    command = ["llama-server", "--model", os.environ["MODEL"], "--jinja", "--host", "127.0.0.1"]
    log = (tmp_path_factory.mktemp("model") / "log").open("w")
    with log, subprocess.Popen([*command, "--port", str(port)], stdout=log, stderr=log) as server:
        try:
            until("the model has loaded", is_ready)
            yield f"{url}/v1"
        finally:
            server.kill()


def table(url, options, name="default"):
    return f"[llm.{name}]\nurl = '{url}'\nmodel = 'real'\noptions = {{ temperature = 0, {options} }}\n"


def test_its_answer_streams(serve, model):
    gateway = serve(agents=["assistant"], settings=table(model, "max_tokens = 300"), files=ASSISTANT)
    task = {"targetAgent": "assistant", "message": "What is the capital of France?"}
    with gateway.sse("POST", "/a2a/tasks?mode=stream", json=task) as frames:
        *pieces, end = (json.loads(frame["data"]) for frame in frames)
    assert end["state"] == "completed", end
    assert "Paris" in end["data"]
    assert len(pieces) > 5


def test_it_calls_a_peer_once_and_then_answers(serve, model):
    # So small a model calls a tool only when it is made to.
    settings = table(model, "max_tokens = 300, tool_choice = 'required', parallel_tool_calls = false")
    gateway = serve(agents=["assistant", "weather-agent"], settings=settings, files=ASSISTANT)
    reply = gateway.call("assistant", "What is the weather in Oslo?")
    assert reply["state"] == "COMPLETED", reply
    (child,) = gateway.http.get("/a2a/tasks", params={"agent": "weather-agent"}).json()["tasks"]
    assert child["state"] == "COMPLETED"
    assert "sunny" in reply["data"]


def test_a_reply_that_is_cut_fails_the_task(serve, model):
    gateway = serve(agents=["assistant"], settings=table(model, "max_tokens = 2"), files=ASSISTANT)
    reply = gateway.call("assistant", "What is the capital of France?")
    assert (reply["state"], "ran out of tokens" in reply["error"]) == ("FAILED", True)


def test_it_answers_as_the_fallback_of_a_model_that_is_down(serve, model):
    # Bound and not listening, so nothing else can be there.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        down = table(f"http://127.0.0.1:{closed.getsockname()[1]}", "seed = 1") + "fallback = 'spare'\n"
        settings = down + table(model, "max_tokens = 300", "spare")
        gateway = serve(agents=["assistant"], settings=settings, files=ASSISTANT)
        assert "Paris" in gateway.call("assistant", "What is the capital of France?")["data"]
