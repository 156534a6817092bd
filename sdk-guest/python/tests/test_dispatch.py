"""Which function gets a task, and what its result becomes."""

from collections.abc import Iterator
from dataclasses import dataclass

import pytest
from skep import Agent, Ask, Fail, Part, Task, config
from skep.testing import Host


def add(a: int, b: int) -> int:
    return a + b


def greet(name: str) -> str:
    return f"Hello, {name}!"


def host_of(*skills, handler=None):
    agent = Agent("Test")
    for skill in skills:
        agent.skill(skill)
    if handler:
        agent.on_message(handler)
    return Host(agent)


def test_a_named_skill_beats_the_handler():
    host = host_of(add, handler=lambda task: f"handled {task.skill}")
    assert host.call("add", a=1, b=2).data == 3
    assert host.call("other").text == "handled other"
    assert host.send("hi").text == "handled None"


def test_a_message_goes_to_the_only_skill():
    assert host_of(greet).send("Ada").text == "Hello, Ada!"
    assert host_of(add).send('{"a": 1, "b": 2}').data == 3


def test_a_task_that_fits_no_skill_is_rejected_with_the_list():
    host, skills = host_of(add, greet), "; this agent's skills are: add(a, b), greet(name)"
    assert host.send("hi").rejection == "name a skill" + skills
    assert host.call("sub").rejection == "there is no skill `sub`" + skills
    assert host.call("add", "1 2").rejection == "`add` takes a JSON object of arguments" + skills
    assert host.call("add", [1, 2]).rejection == "`add` takes a JSON object of arguments" + skills


@pytest.mark.parametrize(
    ("annotation", "message", "expected"),
    [
        (str, "42", "42"),
        (int, "42", 42),
        (str, '{"x": "a"}', "a"),
        (str, '{"y": "a"}', '{"y": "a"}'),
        (dict, '{"y": "a"}', {"y": "a"}),
        (list[int], [1, 2], [1, 2]),
        (str | None, "", None),
        (str, "[" * 100_000, "[" * 100_000),
    ],
    ids=range(8),
)
def test_a_message_fills_a_sole_parameter(annotation, message, expected):
    def skill(x: annotation):
        return {"got": x}

    assert host_of(skill).send(message).data == {"got": expected}


def test_a_skill_runs_again_with_its_arguments_after_a_question():
    def book(city: str, task: Task) -> Iterator[str]:
        if task.answer is None:
            yield "Looking. "
            raise Ask("From which day?")
        yield f"{city} from {task.answer}, after {len(task.history)}"

    host = host_of(book)
    assert host.send("Oslo").question == "From which day?"
    assert host.answer("Monday").text == "Looking. Oslo from Monday, after 2"
    with pytest.raises(AssertionError, match="has not asked"):
        host.answer("again")


@dataclass
class Point:
    x: int


@pytest.mark.parametrize(
    ("annotation", "value", "parts"),
    [
        (str, "a", [Part.text("a")]),
        (None, None, []),
        (str | None, None, []),
        (int | None, None, [Part.data(None)]),
        (bytes, b"a", [Part.bytes(b"a")]),
        (Point, Point(1), [Part.data({"x": 1})]),
        (list[str], [], [Part.data([])]),
        (list[Part], [], []),
        (object, ["a", Part.url("u")], [Part.text("a"), Part.url("u")]),
        (str, "\ud800", [Part.text("?")]),
    ],
)
def test_a_result_becomes_parts(annotation, value, parts):
    def skill() -> annotation:
        return value

    assert host_of(skill).send().result == parts


def test_a_generator_streams_chunks_and_may_return_more():
    def count():
        yield "0"
        yield {"n": 1}
        return "end"

    turn = host_of(count).send()
    assert turn.chunks == [Part.text("0"), Part.data({"n": 1})]
    assert turn.text == '0{"n":1}end'


def test_a_result_that_json_cannot_hold_is_named():
    with pytest.raises(ValueError, match="the number nan"):
        host_of(handler=lambda task: float("nan")).send()
    with pytest.raises(TypeError, match="a complex can't be written as JSON"):
        host_of(handler=lambda task: [1j]).send()


def test_reading_the_text_of_a_failed_task_fails_the_test():
    def broken():
        raise Fail("no luck")

    turn = host_of(broken).send()
    assert turn.failure == "no luck"
    with pytest.raises(AssertionError, match="no luck"):
        _ = turn.text


def test_the_host_cannot_be_called_outside_a_task():
    with pytest.raises(RuntimeError, match="move this call into a skill"):
        config.get("key")


def test_an_unfit_definition_is_refused():
    def spread(*names: str): ...
    def odd(number: complex): ...

    for function, problem in [(spread, "`names` by name"), (odd, "`number`: complex")]:
        with pytest.raises(TypeError, match=problem):
            host_of(function)
    with pytest.raises(TypeError, match="does nothing"):
        host_of()
    with pytest.raises(TypeError, match="one parameter"):
        host_of(handler=add)
    with pytest.raises(ValueError, match="two skills `add`"):
        host_of(add, add)
