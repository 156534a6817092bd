"""Calls to the host."""

import pytest
from skep import Agent, Ask, Part, config, http, llm, mesh, output, state
from skep.testing import Host


def host_of(handler, **world):
    agent = Agent("Test")
    agent.on_message(handler)
    return Host(agent, **world)


def test_output_is_recorded():
    def work(task):
        output.status("busy")
        output.chunk("a")
        output.artifact("report", {"n": 1})
        output.detail({"metadata": {"k": 1}})
        output.log("warn", "careful")
        mesh.publish("news", "extra")
        return [config.get("set"), config.get("unset"), config.get("unset", 5), task.caller]

    turn = host_of(work, config={"set": ""}, topics=["news"]).send()
    assert (turn.statuses, turn.chunks, turn.logs) == (["busy"], [Part.text("a")], [("warn", "careful")])
    assert (turn.artifacts, turn.details) == ([("report", [Part.data({"n": 1})])], [{"metadata": {"k": 1}}])
    assert turn.published == [("news", Part.text("extra"))]
    assert turn.data == ["", None, 5, "anonymous"]


@pytest.mark.parametrize(
    "call",
    [
        lambda task: http.get("https://example.com"),
        lambda task: llm.chat("hi"),
        lambda task: mesh.call("other"),
        lambda task: mesh.publish("news", 1),
    ],
)
def test_an_uncaught_denial_fails_the_task(call):
    assert host_of(call).send().failure.startswith("denied: this test has not set up")


def test_a_wrong_type_is_caught_before_the_host():
    with pytest.raises(TypeError, match="a status must be a str, not int"):
        host_of(lambda task: output.status(1)).send()
    with pytest.raises(TypeError, match="a value must be bytes or a str, not int"):
        host_of(lambda task: state.set("key", 1)).send()


def test_state_outlives_a_task():
    host = host_of(lambda task: state.set_json("n", state.get_json("n", 0) + 1))
    host.send()
    host.send()
    assert host.state == {"n": b"2"}
    host.state["n"] = b"\xff"
    assert "the state `n` is not JSON" in host.send().failure


def test_swap_needs_the_expected_value():
    def work(task):
        swaps = [state.swap("a", None, "1"), state.swap("a", None, "2"), state.swap("a", "1", b"3")]
        state.set("ab", "x")
        state.set("b", "x")
        state.delete("ab")
        return [swaps, state.keys("a"), state.get("a").decode()]

    assert host_of(work).send().data == [[True, False, True], ["a"], "3"]


def test_a_request_is_encoded():
    def work(task):
        params = {"q": "a b", "skip": None, "n": [1, 2]}
        http.post("https://example.com/?x=1#top", params=params, json={"é": 1}, headers={"X-A": "b"})
        return http.put("https://example.com", form={"a": "&"}).json()

    seen = []
    assert host_of(work, http=lambda request: seen.append(request) or {"ok": True}).send().data == {
        "ok": True
    }
    assert (seen[0].method, seen[0].url) == ("POST", "https://example.com/?x=1&q=a+b&n=1&n=2")
    assert (seen[0].header("x-a"), seen[0].header("Content-Type")) == ("b", "application/json")
    assert (seen[0].json(), seen[1].body) == ({"é": 1}, b"a=%26")


@pytest.mark.parametrize(("charset", "text"), [('"ISO-8859-1"', "é"), ("nonsense", "\ufffd")])
def test_a_response_is_read_in_its_charset(charset, text):
    assert http.Response(200, [("Content-Type", f"text/plain; charset={charset}")], b"\xe9").text == text


def test_a_body_that_is_not_json_is_quoted():
    host = host_of(lambda task: http.get("https://example.com").json(), http=lambda request: "<html>")
    assert host.send().failure.endswith(": <html>")


def test_a_peer_may_be_an_agent_or_a_function():
    adder = Agent("Adds")

    @adder.skill
    def add(a: int, b: int) -> int:
        return a + b

    def work(task):
        children = [mesh.start("adder", {"a": 1, "b": 2}, skill="add"), mesh.start("loud", "hi")]
        return [[peer.name for peer in mesh.peers()], children[0].wait().data, children[1].wait().text]

    peers = {"adder": adder, "loud": lambda task: task.text.upper()}
    assert host_of(work, peers=peers).send().data == [["adder", "loud"], 3, "HI"]
    assert host_of(lambda task: mesh.call("loud", "a"), peers=peers).send().result == [Part.text("A")]


def test_a_child_that_asks_counts_as_failed():
    def curious(task):
        raise Ask("Why?")

    turn = host_of(lambda task: mesh.call("curious"), peers={"curious": curious}).send()
    assert turn.failure == "failed: the child asked: Why?"


def test_a_task_asks_and_sleeps():
    def wait(task):
        task.sleep(1.5)
        with pytest.raises(TypeError, match="number of seconds"):
            task.sleep("soon")
        return task.ask("Which day?")

    turn = host_of(wait, answers=["Monday"]).send()
    assert (turn.slept, turn.asked, turn.text) == (1.5, ["Which day?"], "Monday")
    assert "no answer is left" in host_of(wait).send().failure
