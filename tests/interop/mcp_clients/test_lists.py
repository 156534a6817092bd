"""What is listed, in which pages, and how a client hears of changes."""

import asyncio
import subprocess
import sys

import pytest
from gateway import ROOT, TIMEOUT, until
from mcp import MCPError
from mcp.shared.subscriptions import ToolsListChanged
from mcp_types import ToolListChangedNotification

from . import wire
from .routes import FIXTURE, LEGACY, WASM, every_agent, one_agent, pages, relay, spares, stdio, text, tools

pytestmark = pytest.mark.anyio
ECHO = ROOT / "agents/echo.wasm"


async def test_long_lists_come_in_pages(serve, revision):
    files = {**FIXTURE, "agents/fixture.toml": spares(900)}
    gateway = serve(agents=[], files={**files, "agents/twin.wasm": WASM})
    async with every_agent(gateway).speaking(revision).connect() as client:
        for field in ["tools", "prompts", "resources"]:
            found = await pages(getattr(client, f"list_{field}"), field)
            assert len(found) > 1
            names = [item.name for page in found for item in page if "spare" in item.name]
            assert len(names) == len(set(names)) == 900
        with pytest.raises(MCPError, match="cursor") as refused:
            await client.list_tools(cursor="no such page")
        assert refused.value.code == -32602


@pytest.mark.parametrize("way", [every_agent, stdio, relay])
async def test_a_listener_hears_of_a_dropped_and_a_removed_file(serve, way):
    gateway = serve()
    async with way(gateway).connect() as client, client.listen(tools_list_changed=True) as changes:
        assert list(await tools(client)).count("echo__ask") == 1
        gateway.write("agents/parrot.wasm", ECHO)
        assert await asyncio.wait_for(anext(changes), TIMEOUT) == ToolsListChanged()
        assert "parrot__ask" in await tools(client)
        (gateway.folder / "agents/parrot.wasm").unlink()
        assert await asyncio.wait_for(anext(changes), TIMEOUT) == ToolsListChanged()
        assert "parrot__ask" not in await tools(client)


@pytest.mark.parametrize("way", [stdio, relay])
async def test_an_older_client_on_stdio_hears_of_a_dropped_file(serve, way):
    gateway, messages = serve(), asyncio.Queue()
    async with way(gateway).speaking(LEGACY).connect(message_handler=messages.put) as client:
        assert client.server_capabilities.tools.list_changed
        assert "parrot__ask" not in await tools(client)
        gateway.write("agents/parrot.wasm", ECHO)
        while not isinstance(await asyncio.wait_for(messages.get(), TIMEOUT), ToolListChangedNotification):
            pass
        assert "parrot__ask" in await tools(client)


async def test_a_uri_that_two_agents_claim_is_listed_for_neither(serve):
    gateway = serve(agents=[], files={**FIXTURE, "agents/twin.wasm": WASM, "agents/twin.toml": spares(1)})
    async with every_agent(gateway).connect() as client:
        assert [resource.uri for resource in (await client.list_resources()).resources] == ["test://spare-0"]
        for uri in ["test://static-text", "test://template/1/data"]:
            with pytest.raises(MCPError) as refused:
                await client.read_resource(uri)
            assert refused.value.code == -32602
    async with one_agent(gateway).connect() as client:
        assert (await client.read_resource("test://static-text")).contents


async def test_a_remote_agent_is_a_tool(serve, revision):
    gateway = serve(agents=[])
    command = [sys.executable, ROOT / "agents/remote-python/agent.py"]
    with subprocess.Popen(command, env={"SKEP_URL": gateway.url}) as agent:
        try:
            until(
                "it is listed",
                lambda: "remote-python__shout" in str(wire.ask(gateway, revision, "tools/list")),
            )
            async with every_agent(gateway).speaking(revision).connect() as client:
                assert text(await client.call_tool("remote-python__shout", {"message": "hi"})) == "HI !"
        finally:
            agent.kill()


@pytest.mark.parametrize(
    ("method", "params"),
    [
        ("ping", {}),
        ("tools/list", {}),
        ("tools/call", {"name": "fixture__add", "arguments": {"a": 1, "b": 2}}),
        ("tools/call", {"name": "fixture__refuse"}),
        ("resources/list", {}),
        ("resources/templates/list", {}),
        ("resources/read", {"uri": "test://template/7/data"}),
        ("prompts/list", {}),
        ("prompts/get", {"name": "fixture__test_simple_prompt"}),
    ],
)
def test_the_bus_answers_as_mcp_does(gateway, method, params):
    on_mcp = wire.ask(gateway, LEGACY, method, params)["result"]
    on_bus = gateway.http.post("/a2a/rpc", json=wire.message(LEGACY, method, params)["json"]).json()["result"]
    # Each task has its own ids.
    assert {**on_bus, "_meta": None} == {**on_mcp, "_meta": None}
