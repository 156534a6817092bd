"""PyPI's `mcp`, on every route and in both revisions."""

import base64
import json
import re

import pytest
from mcp import MCPError
from mcp_types import ElicitResult

from .routes import LEGACY, text, tools

pytestmark = pytest.mark.anyio


async def test_tools_have_schemas_and_structured_results(client, route):
    assert client.protocol_version == route.revision
    listed = await tools(client)
    assert ("echo__ask" in listed) == bool(route.prefix)
    add = listed[f"{route.prefix}add"]
    assert add.input_schema["required"] == ["a", "b"]
    assert {"a", "b", "skep_context_id"} <= add.input_schema["properties"].keys()
    assert add.output_schema["required"] == ["sum"]
    assert add.annotations.read_only_hint

    result = await client.call_tool(add.name, {"a": 2, "b": 3})
    assert result.structured_content == json.loads(text(result)) == {"sum": 5}
    primes = await client.call_tool(f"{route.prefix}primes")
    assert primes.structured_content == ({"value": [2, 3, 5]} if route.revision == LEGACY else [2, 3, 5])
    assert (
        text(await client.call_tool(f"{route.prefix}shout", {"message": "größer\n東京"})) == "GRÖSSER\n東京"
    )

    summary, link, figures = (await client.call_tool(f"{route.prefix}report")).content
    assert summary.text == "Summary"
    assert (link.type, link.name, link.uri) == ("resource_link", "full", "https://example.com/full")
    assert (figures.resource.mime_type, base64.b64decode(figures.resource.blob)) == (
        "application/pdf",
        b"%PDF",
    )

    # This argument is marked to be repeated in a header.
    regional = await client.call_tool(f"{route.prefix}regional", {"region": "north"})
    assert regional.structured_content == {"region": "north"}

    assert all(re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name) for name in listed)
    reached = [text(await client.call_tool(name)) for name in listed if re.search("summarise|files", name)]
    assert sorted(skill.split("-")[-1] for skill in reached) == ["brief", "files.read", "files_read", "full"]


async def test_failures_are_results_that_a_model_can_read(client, route):
    for tool, arguments, cause in [
        ("test_error_handling", {}, "it broke"),
        ("refuse", {}, "not today"),
        ("add", {"a": 1, "b": "two"}, "integer"),
        ("shout", {}, "message"),
    ]:
        result = await client.call_tool(route.prefix + tool, arguments)
        assert result.is_error, tool
        assert cause in text(result)
    with pytest.raises(MCPError, match="subtract") as unknown:
        await client.call_tool(f"{route.prefix}subtract")
    assert unknown.value.code == -32602


async def test_statuses_are_progress(client, route):
    seen = []

    async def note(progress, total, message):
        seen.append((progress, message))

    await client.call_tool(f"{route.prefix}test_tool_with_progress", progress_callback=note)
    assert [message for _, message in seen] == ["starting", "halfway", "finishing"]
    assert seen[0][0] < seen[1][0] < seen[2][0]


async def test_a_question_is_answered_in_the_revisions_style(route):
    async def answer(context, params):
        assert params.message == "From which day?"
        (field,) = params.requested_schema["properties"]
        return ElicitResult(action="accept", content={field: "Monday"})

    async with route.connect(elicitation_callback=answer) as client:
        book = f"{route.prefix}book"
        result = await client.call_tool(book, {"city": "Oslo"})
        if route.revision == LEGACY:
            assert "From which day?" in text(result)
            assert "skep_task_id" in text(result)
            task = result.meta["_taskId"]
            assert task in text(result)
            result = await client.call_tool(book, {"_taskId": task, "message": "Monday"})
    assert result.structured_content == {"booked": "Oslo from Monday"}


async def test_a_context_id_continues_a_conversation(client, route):
    whoami = f"{route.prefix}whoami"
    first = await client.call_tool(whoami)
    carried = {"_contextId": first.meta["_contextId"]}
    second, apart = await client.call_tool(whoami, carried), await client.call_tool(whoami)
    assert second.meta["_contextId"] == first.meta["_contextId"]
    assert second.structured_content["context"] == first.structured_content["context"]
    assert apart.structured_content["context"] != first.structured_content["context"]
    # This schema allows no further properties.
    assert not (await client.call_tool(f"{route.prefix}add", {"a": 1, "b": 1, **carried})).is_error


async def test_resources_templates_and_prompts(client, route):
    assert "test://static-text" in [resource.uri for resource in (await client.list_resources()).resources]
    (plain,) = (await client.read_resource("test://static-text")).contents
    assert (plain.uri, plain.mime_type) == ("test://static-text", "text/markdown")
    assert plain.text == "Contents of test://static-text"
    (image,) = (await client.read_resource("test://static-binary")).contents
    assert base64.b64decode(image.blob).startswith(b"\x89PNG")

    (template,) = (await client.list_resource_templates()).resource_templates
    (record,) = (await client.read_resource(template.uri_template.format(id=42))).contents
    assert (record.mime_type, json.loads(record.text)) == ("application/json", {"id": 42})
    for uri, code in [("test://template/x/data", -32602), ("test://broken", -32603)]:
        with pytest.raises(MCPError) as refused:
            await client.read_resource(uri)
        assert refused.value.code == code

    name = f"{route.prefix}test_prompt_with_arguments"
    (prompt,) = [prompt for prompt in (await client.list_prompts()).prompts if prompt.name == name]
    assert [argument.name for argument in prompt.arguments] == ["arg1", "arg2"]
    messages = (await client.get_prompt(name, {"arg1": "Q", "arg2": "A"})).messages
    assert [(each.role, each.content.text) for each in messages] == [("user", "Q"), ("assistant", "A")]
    with pytest.raises(MCPError, match="arg2") as incomplete:
        await client.get_prompt(name, {"arg1": "Q"})
    assert incomplete.value.code == -32602
