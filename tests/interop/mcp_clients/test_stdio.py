"""`skep mcp` as a process that an editor starts."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from gateway import ROOT, SKEP, TIMEOUT
from mcp import Client, StdioServerParameters

from . import wire
from .routes import LEGACY, MODERN, relay, stdio, text

pytestmark = pytest.mark.anyio


def run(folder, *flags, lines=()):
    return subprocess.run(
        [SKEP, "mcp", *flags],
        input="".join(f"{line}\n" for line in lines),
        cwd=folder,
        env={},
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
    )


async def test_the_printed_config_works_from_any_folder(tmp_path):
    home, elsewhere = tmp_path / "my project", tmp_path / "elsewhere"
    (home / "agents").mkdir(parents=True)
    elsewhere.mkdir()
    shutil.copy(ROOT / "agents/echo.wasm", home / "agents/parrot.wasm")
    config = json.loads(run(home, "--print-config").stdout)["mcpServers"]["skep"]
    assert Path(config["command"]).is_absolute()
    async with Client(StdioServerParameters(**config, cwd=elsewhere)) as client:
        assert text(await client.call_tool("parrot__ask", {"message": "hi"})) == "hi"
    assert list(elsewhere.iterdir()) == []


async def test_the_printed_config_of_a_relay_works(guarded, tmp_path):
    printed = run(tmp_path, *relay(guarded, guarded.key).flags, "--print-config").stdout
    async with Client(StdioServerParameters(**json.loads(printed)["mcpServers"]["skep"])) as client:
        assert (await client.call_tool("fixture__whoami")).structured_content["caller"] == "key:admin"


async def test_it_runs_alone_in_an_empty_folder(tmp_path):
    async with Client(StdioServerParameters(command=str(SKEP), args=["mcp"], cwd=tmp_path)) as client:
        assert "Oslo" in text(await client.call_tool("weather-agent__get-weather", {"city": "Oslo"}))


async def test_two_editors_run_beside_a_gateway_in_one_folder(gateway):
    async with stdio(gateway).connect() as first, stdio(gateway).connect() as second:
        for client in [first, second]:
            task = (await client.call_tool("fixture__whoami")).structured_content["task"]
            assert gateway.http.get(f"/a2a/tasks/{task}").status_code == 404
        assert gateway.call("echo", "still here")["data"] == "still here"


@pytest.mark.parametrize("way", [stdio, relay])
def test_stdout_holds_only_messages_and_a_bad_line_is_survived(gateway, way):
    call = wire.message(MODERN, "tools/call", {"name": "fixture__test_logging_tool"})["json"]
    ended = run(gateway.folder, *way(gateway).flags, lines=["{not json", "", json.dumps(call) + "\r"])
    replies = {reply.get("id"): reply for reply in map(json.loads, ended.stdout.splitlines())}
    assert replies.keys() == {None, 1}
    assert replies[None]["error"]["code"] == -32700
    assert replies[1]["result"]["content"][0]["text"] == "logged"
    assert ended.returncode == 0


@pytest.mark.parametrize("way", [stdio, relay])
def test_it_exits_when_stdin_closes_whatever_is_running(gateway, way):
    call = wire.message(MODERN, "tools/call", {"name": "fixture__hang"})["json"]
    listen = wire.message(MODERN, "subscriptions/listen", {"notifications": {"toolsListChanged": True}})[
        "json"
    ]
    lines = [json.dumps(call), json.dumps({**listen, "id": 2})]
    assert run(gateway.folder, *way(gateway).flags, lines=lines).returncode == 0


def test_a_relay_answers_with_the_cause_when_it_cannot_get_through(serve, guarded):
    stopped = serve()
    stopped.kill()
    request = json.dumps(wire.message(LEGACY, "tools/list")["json"])
    for route, cause in [(relay(stopped), stopped.address), (relay(guarded, "wrong"), "key")]:
        reply = json.loads(run(stopped.folder, *route.flags, lines=[request]).stdout)
        assert reply["id"] == 1
        assert cause in reply["error"]["message"]
