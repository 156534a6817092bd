"""Coroutines, and calls that are started and awaited."""

import asyncio
import urllib.request
from collections.abc import AsyncIterator

from skep import Agent, DeniedError, http, llm, mesh
from skep.testing import Host


def send(handler, **world):
    agent = Agent("Test")
    agent.on_message(handler)
    return Host(agent, **world).send("hi")


def test_sleeps_run_side_by_side_and_take_no_real_time():
    async def work(task):
        return "".join(await asyncio.gather(asyncio.sleep(3600, "a"), asyncio.sleep(1800, "b")))

    turn = send(work)
    assert (turn.text, turn.slept) == ("ab", 3600)


def test_requests_models_and_children_are_awaited_together():
    async def work(task):
        calls = http.start("GET", "https://example.com/a"), llm.start("b"), mesh.start("other", "c")
        response, reply, child = await asyncio.gather(*calls)
        return response.text + reply["content"] + child.text

    async def other(task):
        return task.text

    models = {"default": lambda request: request["messages"][0]["content"]}
    assert (
        send(work, http=lambda request: request.url[-1], models=models, peers={"other": other}).text == "abc"
    )


def test_a_refusal_is_raised_where_the_call_is_awaited():
    async def work(task):
        pending = http.start("GET", "https://example.com")
        try:
            await pending
        except DeniedError:
            return "denied"

    assert send(work).text == "denied"


def test_an_async_generator_streams():
    async def work(task) -> AsyncIterator[str]:
        yield "a"
        yield await asyncio.to_thread(str.upper, "b")

    assert [chunk.content for chunk in send(work).chunks] == ["a", "B"]


def test_a_model_may_call_an_async_tool_from_an_async_skill():
    async def double(number: int) -> int:
        return await asyncio.sleep(1, 2 * number)

    def model(request):
        last = request["messages"][-1]
        call = {"id": "1", "function": {"name": "double", "arguments": '{"number": 21}'}}
        return last["content"] if last["role"] == "tool" else {"tool_calls": [call]}

    async def work(task):
        return await asyncio.sleep(1, llm.run("hi", tools=[double]))

    assert send(work, models={"default": model}).text == "42"


def test_a_wait_that_nothing_can_end_fails_the_task():
    async def work(task):
        await asyncio.Event().wait()

    assert "nothing will ever complete" in send(work).failure


def test_the_fake_host_answers_urllib_too():
    def work(task):
        with urllib.request.urlopen("https://example.com/a?b", b"c") as response:
            return response.read().decode()

    turn = send(work, http=lambda request: f"{request.method} {request.url} {request.text}")
    assert turn.text == "POST https://example.com/a?b c"
