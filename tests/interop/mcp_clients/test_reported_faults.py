"""Faults that users report of other gateways. Number 7 is in test_tasks.py."""

import http.client
import json
import re
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from gateway import ROOT, until

from . import wire
from .routes import FIXTURE, LEGACY, MODERN, every_agent, text, tools

pytestmark = pytest.mark.anyio
LISTEN = wire.message(MODERN, "subscriptions/listen", {"notifications": {"toolsListChanged": True}})

# Clients refuse a whole list for one entry that they can't read.
ODD_SKILLS = [
    {"inputSchema": {}, "outputSchema": {}},
    {"inputSchema": {"type": "string"}, "outputSchema": {"type": "string"}},
    {"inputSchema": {"type": "object", "properties": {"anything": True}}},
    {"inputSchema": {"type": "object", "properties": 7}},
    {"inputSchema": {"type": "object", "required": "all"}},
    {"outputSchema": {"type": "object", "properties": 7}},
    {"outputSchema": {"type": "object", "required": "all"}},
    {"outputSchema": {"type": "object", "properties": {"a": {"$ref": "#/$defs/absent"}}}},
    {"outputSchema": {"type": "array", "items": {"$ref": "#/definitions/a"}, "definitions": {"a": {}}}},
    {"annotations": {"readOnlyHint": "perhaps", "title": 3}},
]
ODD_LISTS = {
    "resources": [{"name": "no uri"}, 7, {"uri": "odd://a", "name": 1}, {"uri": "odd://b", "size": "big"}],
    "resourceTemplates": [{"name": "no template"}, {"uriTemplate": "odd://{", "mimeType": []}],
    "prompts": [{"description": "no name"}, {"name": "odd", "arguments": "none"}],
}


def register(gateway, name, **card):
    """Brings a remote agent online, unless its card is refused."""
    registered = gateway.http.post(f"/a2a/cards/card/default/default/{name}", json={"name": name, **card})
    assert registered.status_code in (204, 400)
    return registered.is_success and gateway.http.get(f"/a2a/inbox/{name}?timeout=1").is_success


async def test_fault_6_an_integer_keeps_its_type_and_its_digits(client, route):
    numbers = {
        "small": 1,
        "past_a_double": 2**53 + 1,
        "past_64_bits": 10**30 + 1,
        "low": -(2**63),
        "float": 1.0,
    }
    result = await client.call_tool(f"{route.prefix}mirror", {**numbers, "_contextId": "numbers"})
    # 1 == 1.0 in Python, but they print differently.
    for returned in [result.structured_content, json.loads(text(result))]:
        assert json.dumps(returned, sort_keys=True) == json.dumps(numbers, sort_keys=True)


def test_fault_8_abandoned_sessions_use_no_memory(serve):
    gateway = serve()
    process = Path(f"/proc/{gateway._process.pid}")
    info = {"name": "x" * 8192, "version": "1"}
    hello = wire.message(
        LEGACY, "initialize", {"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": info}
    )
    body, headers = json.dumps(hello["json"]), {"Content-Type": "application/json", **hello["headers"]}

    def kibibytes_after(sessions):
        with closing(http.client.HTTPConnection(gateway.address)) as connection:
            for _ in range(sessions):
                connection.request("POST", "/mcp", body, headers)
                assert b"serverInfo" in connection.getresponse().read()
        return int(re.search(r"RssAnon:\s*(\d+)", (process / "status").read_text())[1])

    warm = kibibytes_after(500)
    assert kibibytes_after(4000) - warm < 2000, "a session costs over half a KiB"

    def open_files():
        return len(list((process / "fd").iterdir()))

    before = open_files()
    for _ in range(200):
        with wire.abandoned(gateway, LISTEN) as connection, connection.getresponse() as response:
            assert response.status == 200
    until("the abandoned streams are closed", lambda: open_files() <= before)


async def test_fault_9_a_broken_agent_leaves_the_others_listed(serve, revision):
    files = {
        **FIXTURE,
        "agents/garbage.wasm": "not wasm",
        "agents/misconfigured.wasm": ROOT / "agents/echo.wasm",
        "agents/misconfigured.toml": "[limits",
    }
    gateway = serve(files=files)
    for index, skill in enumerate(ODD_SKILLS):
        register(gateway, f"odd-{index}", skills=[{"id": "odd", **skill}])
    assert register(gateway, "odd", **ODD_LISTS)

    async with every_agent(gateway).speaking(revision).connect() as client:
        listed = await tools(client)
        assert {"echo__ask", "fixture__add", "odd-0__odd", "odd__ask"} <= listed.keys()
        assert not any(name.startswith(("garbage", "misconfigured")) for name in listed)
        assert "test://static-text" in [
            resource.uri for resource in (await client.list_resources()).resources
        ]
        assert "record" in [each.name for each in (await client.list_resource_templates()).resource_templates]
        assert "fixture__test_simple_prompt" in [
            prompt.name for prompt in (await client.list_prompts()).prompts
        ]
    if revision == LEGACY:
        every_agent(gateway).run_npm_tests()


def test_fault_10_a_quiet_stream_gets_comments(gateway):
    quiet = {"name": "fixture__hang"}
    calls = [quiet, {**quiet, "_meta": {"progressToken": 1}}]
    requests = [wire.message(revision, "tools/call", call) for revision in (LEGACY, MODERN) for call in calls]
    # All at once, so that the test waits for one interval.
    with ExitStack() as stack:
        for connection in [
            stack.enter_context(wire.abandoned(gateway, each)) for each in [LISTEN, *requests]
        ]:
            response = stack.enter_context(connection.getresponse())
            assert response.headers["Content-Type"].startswith("text/event-stream")
            assert any(line.startswith(b":") for line in response)
