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


def test_a_forced_choice_holds_for_one_round_and_the_reply_goes_back_whole():
    reply = {**calls(("add", '{"a": 1, "b": 2}')), "extra_content": {"signature": "s"}}
    _, requests = converse(lambda task: llm.run("hi", tools=[add], tool_choice="required"), [reply, "3"])
    assert [request.get("tool_choice") for request in requests] == ["required", None]
    assert requests[1]["messages"][1]["extra_content"] == reply["extra_content"]


def test_of_too_many_tools_the_likeliest_are_offered_and_the_rest_can_be_found():
    def tool(number):
        def run():
            return number

        run.__name__, run.__doc__ = f"t{number}", {198: "Sends an invoice", 199: "Refunds"}.get(number)
        return run

    replies = [calls(("skep_find_tools", '{"query": "refund"}')), calls(("t199", "")), ""]
    _, requests = converse(lambda task: llm.run("My invoices?", tools=map(tool, range(200))), replies)
    first, second = ([each["function"]["name"] for each in request["tools"]] for request in requests[:2])
    assert (len(first), first[0], "t199" in first, second[:2]) == (128, "t198", False, ["t199", "t198"])
    assert tool_results(requests[2]) == ["these are offered now: t199", "199"]


def test_a_null_counts_as_left_out_where_the_type_takes_none():
    def shelve(title: str, copies: int = 1, note: str | None = "new") -> str:
        return f"{title} {copies} {note}"

    replies = [calls(("shelve", '{"title": "Emma", "copies": null, "note": null}')), ""]
    _, requests = converse(lambda task: llm.run("hi", tools=[shelve]), replies)
    assert tool_results(requests[1]) == ["Emma 1 None"]


def test_a_type_that_could_never_be_read_is_refused_at_once():
    def tag(groups: set[list[str]]) -> None: ...

    with pytest.raises(TypeError, match="a set can't hold"):
        converse(lambda task: llm.run("hi", tools=[tag]), [""])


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


def test_a_tools_question_is_answered_within_the_same_run():
    def confirm(task: Task):
        if task.answer is None:
            raise Ask("Sure?")
        return task.answer

    replies = [calls(("confirm", "")), "Done"]
    turn, requests = converse(lambda task: llm.run("hi", tools=[confirm]), replies, answers=["yes"])
    assert (turn.asked, turn.text) == (["Sure?"], "Done")
    assert requests[1]["messages"][-1]["content"] == "yes"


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
