"""A call is an ordinary task: it can be followed, answered and cancelled."""

import asyncio
import json

import pytest
from gateway import secret, until
from mcp import MCPError
from mcp_types import ElicitResult

from . import wire
from .routes import FIXTURE, LEGACY, MODERN, every_agent, relay, text

pytestmark = pytest.mark.anyio


async def start_hanging(client):
    """The call in flight, and its task's id."""
    task = asyncio.get_running_loop().create_future()

    async def note(progress, total, message):
        task.set_result(message)

    call = asyncio.create_task(client.call_tool("fixture__hang", progress_callback=note))
    await asyncio.wait([call, task], return_when=asyncio.FIRST_COMPLETED)
    assert not call.done(), call.result()
    return call, task.result()


async def wait_until_cancelled(gateway, task):
    await asyncio.to_thread(until, "the task is cancelled", lambda: wire.state(gateway, task) == "CANCELLED")


def answer(question, value):
    """The params that answer a question for one string."""
    ((key, request),) = question["inputRequests"].items()
    (field,) = request["params"]["requestedSchema"]["properties"]
    responses = {key: {"action": "accept", "content": {field: value}}}
    return {"requestState": question["requestState"], "inputResponses": responses}


@pytest.mark.parametrize("way", [every_agent, relay])
async def test_a_client_cancels_its_own_call_and_no_other(gateway, way, revision):
    route = way(gateway).speaking(revision)
    # Both are anonymous, and number their requests alike.
    async with route.connect() as first, route.connect() as second:
        (call, task), (other_call, other_task) = await start_hanging(first), await start_hanging(second)
        call.cancel()
        await wait_until_cancelled(gateway, task)
        assert text(await first.call_tool("echo__ask", {"message": "next"})) == "next"
        assert wire.state(gateway, other_task) == "WORKING"
        other_call.cancel()
        await wait_until_cancelled(gateway, other_task)


async def test_a_task_started_on_mcp_is_followed_and_cancelled_over_rest(gateway, revision):
    async with every_agent(gateway).speaking(revision).connect() as client:
        call, task = await start_hanging(client)
        with gateway.sse("GET", f"/a2a/tasks/{task}/stream") as frames:
            assert json.loads(next(frames)["data"])["state"] == "WORKING"
            assert gateway.http.delete(f"/a2a/tasks/{task}").status_code == 200
            assert json.loads(list(frames)[-1]["data"])["state"] == "cancelled"
        result = await call
    assert result.is_error
    assert "cancel" in text(result)


@pytest.mark.parametrize("params", [{}, {"_meta": {"progressToken": 1}}], ids=["quiet", "streaming"])
def test_hanging_up_cancels_a_stateless_call(serve, params):
    gateway = serve(agents=[], files=FIXTURE)
    with wire.abandoned(gateway, wire.message(MODERN, "tools/call", {"name": "fixture__hang", **params})):
        (task,) = until("it runs", lambda: gateway.http.get("/a2a/tasks?state=working").json()["tasks"])
    until("it is cancelled", lambda: wire.state(gateway, task["taskId"]) == "CANCELLED")


def test_a_question_is_answered_over_rest(gateway):
    task = wire.call(gateway, LEGACY, "book", {"city": "Oslo"})["result"]["_meta"]["_taskId"]
    reply = gateway.http.post("/a2a/tasks", json={"targetAgent": "fixture", "taskId": task, "message": "May"})
    assert json.loads(reply.json()["data"]) == {"booked": "Oslo from May"}


def test_a_model_may_repeat_its_arguments_beside_an_answer(gateway):
    task = wire.call(gateway, LEGACY, "book", {"city": "Oslo"})["result"]["_meta"]["_taskId"]
    reply = wire.call(gateway, LEGACY, "book", {"city": "Oslo", "_taskId": task, "message": "May"})
    assert reply["result"]["structuredContent"] == {"booked": "Oslo from May"}


@pytest.mark.parametrize("blank", ["", None])
def test_ids_that_a_model_leaves_blank_are_absent(gateway, blank):
    replies = [
        wire.call(gateway, LEGACY, "whoami", {"_taskId": blank, "_contextId": blank}) for _ in range(2)
    ]
    assert len({reply["result"]["structuredContent"]["context"] for reply in replies}) == 2


def test_a_question_outlives_a_restart_and_is_answered_once(serve):
    gateway = serve(agents=[], files=FIXTURE)
    params = answer(wire.call(gateway, MODERN, "book", {"city": "Oslo"})["result"], "May")
    gateway.kill()
    gateway.start()
    reply = wire.call(gateway, MODERN, "book", {"city": "Oslo"}, **params)
    assert reply["result"]["structuredContent"] == {"booked": "Oslo from May"}
    assert wire.call(gateway, MODERN, "book", {"city": "Oslo"}, **params)["error"]["code"] == -32602


async def test_a_declined_question_does_not_complete_the_task(gateway):
    async def decline(context, params):
        return ElicitResult(action="decline")

    async with every_agent(gateway).connect(elicitation_callback=decline) as client:
        result = await client.call_tool("fixture__book", {"city": "Oslo"})
    assert result.is_error
    assert wire.state(gateway, result.meta["_taskId"]) == "CANCELLED"


async def test_a_client_is_never_asked_for_what_it_did_not_declare(gateway):
    async with every_agent(gateway).connect() as client:
        with pytest.raises(MCPError) as refused:
            await client.call_tool("fixture__test_input_required_result_sampling")
    assert (refused.value.code, refused.value.data) == (-32021, {"requiredCapabilities": {"sampling": {}}})


def test_fault_7_one_caller_cannot_fetch_or_answer_anothers_task(guarded):
    ann, bob = secret("ann"), secret("bob")
    question = wire.call(guarded, MODERN, "book", {"city": "Oslo"}, key=ann)["result"]
    task, params = question["_meta"]["_taskId"], answer(question, "May")

    assert wire.call(guarded, MODERN, "book", {"city": "Oslo"}, key=bob, **params)["error"]["code"] == -32602
    taken = wire.call(guarded, LEGACY, "book", {"_taskId": task, "message": "May"}, key=bob)
    invented = wire.call(guarded, LEGACY, "book", {"_taskId": task[::-1], "message": "May"}, key=bob)
    assert json.dumps(taken).replace(task, "") == json.dumps(invented).replace(task[::-1], "")
    assert (
        guarded.http.get(f"/a2a/tasks/{task}", headers={"Authorization": f"Bearer {bob}"}).status_code == 404
    )
    assert wire.state(guarded, task) == "INPUT_REQUIRED"

    reply = wire.call(guarded, MODERN, "book", {"city": "Oslo"}, key=ann, **params)
    assert reply["result"]["structuredContent"] == {"booked": "Oslo from May"}
    seen = [wire.call(guarded, MODERN, "whoami", {"_contextId": "same"}, key=key) for key in (ann, bob)]
    assert len({each["result"]["structuredContent"]["context"] for each in seen}) == 2
