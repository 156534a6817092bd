"""MCP's reference servers, and another gateway, as agents of the gateway."""

import json
import os
import signal
import sys
from http.server import BaseHTTPRequestHandler
from pathlib import Path

import pytest
from gateway import ROOT, secret, until
from mcp_clients.local_server import local_server
from mcp_clients.routes import FIXTURE, TOOLS, Route, every_agent, spares, text, tools
from mcp_types import ElicitResult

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

NODE = TOOLS / "node"
PACKAGES = TOOLS / "node_modules/@modelcontextprotocol"
EVERYTHING = PACKAGES / "server-everything/dist/index.js"
LONG, ASKS = "trigger-long-running-operation", "trigger-elicitation-request"
# The server has no setting for its address.
ON_LOOPBACK = """data:text/javascript,import { Server } from "node:net";
const { listen } = Server.prototype;
Server.prototype.listen = function (port, done) { return listen.call(this, port, "127.0.0.1", done); };"""


def command(name, program, *args):
    return f"[mcp.{name}]\ncommand = '{program}'\nargs = {json.dumps(list(map(str, args)))}\n"


TIME = command("time", sys.executable, "-m", "mcp_server_time", "--local-timezone", "UTC")


def everything_on(port):
    return running([NODE, "--import", ON_LOOPBACK, EVERYTHING, "streamableHttp"], port, PORT=str(port))


@pytest.fixture(params=["stdio", "http"])
def gateway(request, serve):
    """Its agent `all` is server-everything."""
    port = free_port()
    if request.param == "stdio":
        gateway = serve(settings=command("all", NODE, EVERYTHING))
        until_online(gateway, "all")
        yield gateway
    else:
        with everything_on(port):
            gateway = serve(settings=f"[mcp.all]\nurl = 'http://127.0.0.1:{port}/mcp'")
            until_online(gateway, "all")
            yield gateway


@pytest.mark.anyio
async def test_tools_resources_prompts_progress_and_changed_lists_pass_through(gateway):
    assert call(gateway, "all", "echo", "hi")["data"] == "Echo: hi"
    assert call(gateway, "all", "get-sum", {"a": 2, "b": 3})["data"] == "The sum of 2 and 3 is 5."
    assert "don't fit the skill" in call(gateway, "all", "get-sum", {"a": "two"})["error"]
    assert "name one of its skills: echo," in call(gateway, "all", None, "hi")["error"]
    assert "Invalid resourceId" in call(gateway, "all", "get-resource-reference", {"resourceId": -1})["error"]

    async def fill(context, params):
        assert params.requested_schema["required"] == ["name"]
        return ElicitResult(action="accept", content={"name": "Ada"})

    async with every_agent(gateway).connect(elicitation_callback=fill) as client:
        assert (await tools(client))["all__echo"].annotations.read_only_hint
        weather = await client.call_tool("all__get-structured-content", {"location": "Chicago"})
        assert weather.structured_content == json.loads(text(weather))
        image = await client.call_tool("all__get-tiny-image")
        assert [block.type for block in image.content] == ["text", "image", "text"]
        assert "Name: Ada" in text(await client.call_tool(f"all__{ASKS}"))
        (record,) = (await client.read_resource("demo://resource/dynamic/text/7")).contents
        assert record.text.startswith("Resource 7:")
        (message,) = (await client.get_prompt("all__args-prompt", {"city": "Oslo"})).messages
        assert (message.role, message.content.text) == ("user", "What's weather in Oslo?")

        notes = []

        async def note(progress, total, message):
            notes.append(message)

        await client.call_tool(f"all__{LONG}", {"duration": 0.6, "steps": 3}, progress_callback=note)
        assert notes[:2] == ["1 of 3", "2 of 3"]

    call(gateway, "all", "gzip-file-as-resource", {"name": "new.gz", "data": "data:text/plain,hello"})
    until("the new resource is listed", lambda: "new.gz" in str(listed(gateway, "all")["card"]["resources"]))


def test_each_question_reaches_the_task_that_it_is_for_or_none(gateway):
    first, second = call(gateway, "all", ASKS), call(gateway, "all", ASKS)
    assert first["data"].startswith("Please provide inputs")
    assert "Name: Bo" in answer(gateway, second["taskId"], "Bo")["data"]
    assert "Name: Ada" in answer(gateway, first["taskId"], {"name": "Ada"})["data"]

    long = start(gateway, "all", LONG, {"duration": 100, "steps": 1000})
    until_streamed(gateway, long, "of 1000")
    beside = call(gateway, "all", ASKS)
    if "url" in (gateway.folder / "skep.toml").read_text():
        assert beside["state"] == "INPUT_REQUIRED"
    else:
        assert "can't tell which call this question belongs to" in beside["error"]
    assert gateway.http.get(f"/a2a/tasks/{long}").json()["state"] == "WORKING"


def test_a_key_that_changes_in_its_file_costs_no_call(serve):
    other = serve(files=FIXTURE, keys={"next": ""})
    settings = f"[mcp.far]\nurl = '{other.url}/agents/fixture/mcp'\nkey_file = 'key'"
    gateway = serve(settings=settings, files={"key": other.key})
    for key in other.key, "next-secret":
        gateway.write("key", key)
        assert call(gateway, "far", "add", {"a": 1, "b": 2})["state"] == "COMPLETED"
    tasks = other.http.get("/a2a/tasks").json()["tasks"]
    callers = [other.http.get(f"/a2a/tasks/{it['taskId']}/details").json()["caller"] for it in tasks]
    assert callers == ["key:next", "key:admin"]


@pytest.mark.anyio
async def test_a_server_of_2026_asks_across_a_restart_and_is_told_of_cancels(serve):
    other = serve(files=FIXTURE, keys={})
    url = f"{other.url}/agents/fixture/mcp"
    gateway = serve(settings=f"[mcp.far]\nurl = '{url}'\nheaders.Authorization = 'Bearer {other.key}'")
    asked = call(gateway, "far", "book", {"city": "Oslo"})
    assert asked["data"].startswith("From which day?")
    gateway.kill()
    gateway.start()
    assert json.loads(answer(gateway, asked["taskId"], "Monday")["data"]) == {"booked": "Oslo from Monday"}

    skills = len(listed(gateway, "far")["card"]["skills"])
    other.write("agents/fixture.toml", spares(2))
    until("the new tools are listed", lambda: len(listed(gateway, "far")["card"]["skills"]) == skills + 2)


def test_a_question_goes_to_no_caller_while_anothers_cancelled_call_may_be_asking_it(serve):
    gateway = serve(settings=command("all", NODE, EVERYTHING), keys={"bob": ""})

    def bobs_question():
        body = {"targetAgent": "all", "skill": ASKS}
        return gateway.http.post(
            "/a2a/tasks", json=body, headers={"Authorization": f"Bearer {secret('bob')}"}
        ).json()

    assert bobs_question()["state"] == "INPUT_REQUIRED"
    long = start(gateway, "all", LONG, {"duration": 100, "steps": 1000})
    until_streamed(gateway, long, "of 1000")
    gateway.http.delete(f"/a2a/tasks/{long}")
    assert "can't tell which call" in bobs_question()["error"]
    assert call(gateway, "all", ASKS)["state"] == "INPUT_REQUIRED"


def test_a_server_that_dies_of_an_unknown_request_is_started_without_it(serve):
    script = (
        f'read -r first; case $first in *discover*) exit 1;; esac; (echo "$first"; cat) | {NODE} {EVERYTHING}'
    )
    gateway = serve(settings=command("old", "/bin/sh", "-c", script))
    assert call(gateway, "old", "echo", "hi")["data"] == "Echo: hi"


def test_a_rule_for_approval_holds_a_queued_task_even_from_a_file_with_a_mistake(serve):
    gateway = serve(
        settings=command("all", NODE, EVERYTHING), files={"agents/all.toml": "limits.concurrency = 1"}
    )
    long = start(gateway, "all", LONG, {"duration": 100, "steps": 1000})
    until_streamed(gateway, long, "of 1000")
    queued = start(gateway, "all", "echo", "pay")
    gateway.write("agents/all.toml", "limits.deadline = 30\n[[approvals]]\nskills = ['echo']")
    until("the rule is in force", lambda: gateway.http.get("/a2a/agents/all/settings").json()["approvals"])
    gateway.http.delete(f"/a2a/tasks/{long}")
    (pending,) = until(
        "it waits for approval", lambda: gateway.http.get("/a2a/approvals").json()["approvals"]
    )
    assert pending["taskId"] == queued


def test_a_cancel_reaches_the_server(serve):
    source = """
import sys, anyio
from mcp.server.mcpserver import MCPServer
server = MCPServer("patient")
@server.tool()
async def wait() -> str:
    print("began", file=sys.stderr)
    try:
        await anyio.sleep_forever()
    finally:
        print("stopped", file=sys.stderr)
server.run()"""
    gateway = serve(settings=command("patient", sys.executable, "-c", source))
    task = start(gateway, "patient", None, "")
    until("it has begun", lambda: "agent=patient: began" in gateway.log)
    gateway.http.delete(f"/a2a/tasks/{task}")
    until("it has stopped", lambda: "agent=patient: stopped" in gateway.log)


class AsksTheTime(BaseHTTPRequestHandler):
    """A model that calls the tool for the time, and then repeats what that gave."""

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        last = request["messages"][-1]
        (name,) = [
            it["function"]["name"] for it in request["tools"] if "current_time" in it["function"]["name"]
        ]
        use = {"id": "1", "type": "function", "function": {"name": name, "arguments": last["content"]}}
        message = {"content": last["content"]} if last["role"] == "tool" else {"tool_calls": [use]}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": {"role": "assistant", **message}}]}).encode())


@pytest.fixture
def model():
    with local_server(AsksTheTime) as url:
        yield url


@pytest.mark.anyio
async def test_files_and_time_serve_the_assistant_approvals_and_skep_mcp(serve, model):
    files = {
        "notes/a.txt": "remember the milk",
        "agents/files.toml": "[[approvals]]\nskills = ['write_file']",
        "agents/assistant.toml": ROOT / "agents/assistant.toml",
    }
    settings = TIME + command("files", NODE, PACKAGES / "server-filesystem/dist/index.js", "notes")
    settings += f"[llm.default]\nurl = '{model}'\nmodel = 'small'"
    gateway = serve(settings=settings, files=files, agents=["assistant"])
    writing = start(gateway, "files", "write_file", {"path": "b.txt", "content": "approved"})
    assert call(gateway, "files", "read_text_file", "a.txt")["data"] == "remember the milk"
    until("it waits for approval", lambda: gateway.http.get("/a2a/approvals").json()["approvals"])
    assert not (gateway.folder / "notes/b.txt").exists()
    gateway.http.post(f"/a2a/tasks/{writing}/approval", json={"approve": True}).raise_for_status()
    assert settled(gateway, writing)["state"] == "COMPLETED"
    assert (gateway.folder / "notes/b.txt").read_text() == "approved"

    until_online(gateway, "time")
    assert "+09:00" in gateway.call("assistant", '{"timezone": "Asia/Tokyo"}')["data"]

    folder = gateway.folder
    flags = ("--config", folder / "skep.toml", "--agents", folder / "agents", "--data", folder / ".skep")
    async with Route(flags=tuple(map(str, flags))).connect() as client:
        # The first list waits for the servers for a few seconds only.
        while not {"files__read_text_file", "time__convert_time"} <= set(await tools(client)):
            pass
        read = await client.call_tool("files__read_text_file", {"path": "a.txt"})
        assert (text(read), read.structured_content) == (
            "remember the milk",
            {"content": "remember the milk"},
        )


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_a_command_is_restarted_and_leaves_no_process_behind(serve):
    # Its child ignores SIGTERM, and never reads stdin.
    script = f"(trap '' TERM; exec sleep 999) & echo $$ $! >> pids; exec {NODE} {EVERYTHING}"
    gateway = serve(settings=command("all", "/bin/sh", "-c", script) + "env.MINE = 1")
    until_online(gateway, "all")
    environment = json.loads(call(gateway, "all", "get-env")["data"])
    assert environment["MINE"] == "1"

    def pids():
        return [int(pid) for pid in (gateway.folder / "pids").read_text().split()]

    long = start(gateway, "all", LONG, {"duration": 100, "steps": 1000})
    until_streamed(gateway, long, "of 1000")
    os.kill(pids()[0], signal.SIGKILL)
    assert settled(gateway, long)["errorCode"] == "interrupted"
    until("it is started again", lambda: len(pids()) == 4)
    assert call(gateway, "all", "echo", "back")["data"] == "Echo: back"
    until("the first one's child has ended", lambda: not is_running(pids()[1]))
    assert is_running(pids()[2]) and is_running(pids()[3])
    gateway.kill()
    until("all have ended", lambda: not any(map(is_running, pids())))


def test_a_server_that_is_down_or_silent_is_offline_and_harms_nothing(serve):
    port = free_port()
    settings = [
        command("missing", "no such program"),
        command("broken", "/bin/sh", "-c", "echo no licence >&2; exit 3"),
        f"[mcp.astray]\nurl = '{serve().url}/nowhere'\n",
        command("silent", "/bin/sleep", "999"),
        f"[mcp.away]\nurl = 'http://127.0.0.1:{port}/mcp?key=hidden-in-the-url'",
    ]
    gateway = serve(settings="".join(settings))
    assert gateway.call("echo", "unharmed")["data"] == "unharmed"
    until_offline(gateway, "missing", "its command can't start: No such file")
    until_offline(gateway, "broken", "its command ended with exit status: 3")
    until_offline(gateway, "astray", "404")
    until_offline(gateway, "silent", "it has not answered yet")
    until_offline(gateway, "away", "it can't be reached: Connection refused")
    until("its stderr is logged", lambda: "agent=broken: no licence" in gateway.log)
    assert "hidden-in-the-url" not in gateway.log + gateway.http.get("/a2a/health").text
    taken = gateway.http.put("/a2a/agents/away/wasm", content=(ROOT / "agents/echo.wasm").read_bytes())
    assert taken.status_code == 409

    for _ in range(2):
        # The second time, the gateway has yet to notice that it has gone.
        task = start(gateway, "away", "echo", "at last")
        until_offline(gateway, "away", "it can't be reached")
        with everything_on(port):
            assert settled(gateway, task)["result"] == "Echo: at last"
