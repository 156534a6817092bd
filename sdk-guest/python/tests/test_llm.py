"""Models, and functions as their tools."""

from functools import partial

import pytest
from skep import Agent, Ask, Task, llm, mesh
from skep.testing import Host


def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


def calls(*pairs):
    functions = ({"name": name, "arguments": arguments} for name, arguments in pairs)
    return {"tool_calls": [{"id": f"c{n}", "function": each} for n, each in enumerate(functions)]}


def converse(handler, replies, **world):
    """The turn, and the requests that the model got."""
    agent, requests = Agent("Test"), []
    agent.on_message(handler)

    def model(request):
        requests.append(request)
        return replies[len(requests) - 1]

    return Host(agent, models={"default": model}, **world).send("hi"), requests


def tool_results(request):
    return [message["content"] for message in request["messages"] if message["role"] == "tool"]


def test_chat_sends_options_and_relays():
    def work(task):
        assert llm.chat(task.text, system="Be brief.", temperature=0, relay=True)["content"] == "Hello"

    turn, requests = converse(work, ["Hello"])
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "hi"}]
    assert requests == [{"temperature": 0, "messages": messages}]
    assert turn.text == "Hello"


def test_run_calls_functions_until_the_model_answers():
    replies = [calls(("add", '{"a": 1, "b": 2}')), "It is 3."]
    turn, requests = converse(lambda task: llm.run(task.text, tools=[add], tool_choice="required"), replies)
    assert turn.text == "It is 3."
    declared = requests[0]["tools"][0]["function"]
    assert (declared["name"], declared["description"]) == ("add", "Adds two numbers.")
    assert declared["parameters"]["required"] == ["a", "b"]
    assert requests[1]["messages"][1:] == [
        {"role": "assistant", **replies[0]},
        {"role": "tool", "tool_call_id": "c0", "content": "3"},
    ]
    assert ["tool_choice" in request for request in requests] == [True, False]


def test_the_model_is_told_of_its_mistakes():
    replies = [calls(("sub", "{}"), ("add", "{"), ("add", '{"a": 1}'), ("add", {"a": 1, "b": 1})), "ok"]
    _, requests = converse(lambda task: llm.run("hi", tools=[add]), replies)
    assert tool_results(requests[1]) == [
        "error: there is no tool `sub`; the tools are: add",
        "error: the arguments are not a JSON object",
        "error: the argument `b` is missing",
        "2",
    ]


def test_a_model_cannot_change_what_partial_has_fixed():
    replies = [calls(("add", '{"a": 1, "b": 1}')), "ok"]
    _, requests = converse(lambda task: llm.run("hi", tools=[partial(add, b=10)]), replies)
    assert list(requests[0]["tools"][0]["function"]["parameters"]["properties"]) == ["a"]
    assert tool_results(requests[1]) == ["11"]


def test_a_tool_may_ask_the_caller():
    def confirm(task: Task):
        raise Ask(f"Sure, {task.caller}?")

    turn, _ = converse(lambda task: llm.run("hi", tools=[confirm]), [calls(("confirm", ""))])
    assert turn.question == "Sure, anonymous?"


def test_a_bug_in_a_tool_is_not_hidden():
    def broken():
        return 1 / 0

    with pytest.raises(ZeroDivisionError):
        converse(lambda task: llm.run("hi", tools=[broken]), [calls(("broken", "{}"))])


def test_a_model_that_never_finishes_is_stopped():
    replies = [calls(("add", '{"a": 1, "b": 2}'))] * 5
    turn, requests = converse(lambda task: llm.run("hi", tools=[add], max_rounds=2), replies)
    assert turn.failure == "over-limit: `default` still called tools after 2 rounds; `max_rounds` allows more"
    assert len(requests) == 2


def test_peers_bring_their_skills():
    adder = Agent("Adds")
    adder.skill(add)
    peers = {"adder": adder, "loud": lambda task: task.text.upper()}
    replies = [
        calls(("adder__add", '{"a":1,"b":2}'), ("loud__ask", '{"message":"a"}'), ("adder__add", "")),
        "",
    ]
    _, requests = converse(lambda task: llm.run("hi", tools=mesh.peers()), replies, peers=peers)
    assert tool_results(requests[1]) == ["3", "A", "error: failed: the argument `a` is missing"]
