"""Schemas and arguments, from annotations."""

from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Annotated, Literal, NotRequired, TypedDict

import pytest
from skep import Agent, Part, Task
from skep.testing import Host


class Size(Enum):
    SMALL = "s"
    LARGE = "l"


@dataclass
class Item:
    """One line of an order."""

    sku: Annotated[str, "The stock number"]
    count: int = 1

    def __post_init__(self):
        if self.count < 1:
            raise ValueError("count must be positive")


class Address(TypedDict):
    city: str
    floor: "NotRequired[int]"


@dataclass
class Tree:
    children: "list[Tree]" = field(default_factory=list)


def describe(function, **options):
    agent = Agent("Test")
    agent.skill(**options)(function)
    return agent.card().skills[0]


def read(annotation, value):
    """The argument as the skill gets it, or the rejection."""
    agent, got = Agent("Test"), []

    @agent.skill
    def skill(x: annotation) -> None:
        got.append(x)

    return Host(agent).call("skill", x=value).rejection or got[0]


def test_the_card_comes_from_the_function():
    def order(item: Item, to: Address | None, task: Task, speed: Literal["slow", "fast"] = "slow") -> Size:
        """Places an order.

        Args:
            to: Where it goes,
                if anywhere.

        Returns:
            size: Not a parameter.
        """

    skill = describe(order, tags=["shop"], extra={"annotations": {"readOnlyHint": False}})
    assert (skill.id, skill.name, skill.description) == ("order", "order", "Places an order.")
    assert (skill.tags, skill.extra) == (["shop"], {"annotations": {"readOnlyHint": False}})
    assert skill.output_schema == {"type": "string", "enum": ["s", "l"]}
    item = {
        "sku": {"type": "string", "description": "The stock number"},
        "count": {"type": "integer", "default": 1},
    }
    address = {"city": {"type": "string"}, "floor": {"type": "integer"}}
    assert skill.input_schema == {
        "type": "object",
        "properties": {
            "item": {"type": "object", "properties": item, "required": ["sku"], "description": Item.__doc__},
            "to": {
                "anyOf": [{"type": "object", "properties": address, "required": ["city"]}, {"type": "null"}],
                "description": "Where it goes, if anywhere.",
            },
            "speed": {"type": "string", "enum": ["slow", "fast"], "default": "slow"},
        },
        "required": ["item"],
    }


def test_sphinx_docstrings_describe_parameters_too():
    def skill(a, b):
        """Does it.

        :param a: The first: or so.
        :param int b: The second.
        :returns: Nothing.
        """

    properties = describe(skill).input_schema["properties"]
    assert properties == {"a": {"description": "The first: or so."}, "b": {"description": "The second."}}


def test_only_a_recursive_type_is_a_reference():
    def skill(tree: Tree): ...

    children = {"type": "array", "items": {"$ref": "#/$defs/Tree"}}
    tree = {"type": "object", "properties": {"children": children}}
    assert describe(skill).input_schema["$defs"] == {"Tree": tree}
    assert describe(skill).input_schema["properties"] == {"tree": tree}


@pytest.mark.parametrize("annotation", [str, None, Part, list[Part], str | int, Literal["a"], complex])
def test_only_data_has_an_output_schema(annotation):
    def skill() -> annotation: ...

    assert describe(skill).output_schema is None


@pytest.mark.parametrize(
    ("annotation", "value", "expected"),
    [
        (int, 2.0, 2),
        (float, 2, 2.0),
        (Size, "l", Size.LARGE),
        (Item, {"sku": "a", "other": 1}, Item("a")),
        (Address, {"city": "Oslo"}, {"city": "Oslo"}),
        (Tree, {"children": [{}]}, Tree([Tree()])),
        (tuple[int, str], [1, "a"], (1, "a")),
        (tuple[int, ...], [1, 2], (1, 2)),
        (set[str], ["a", "a"], {"a"}),
        (dict[int, date], {"1": "2030-01-31"}, {1: date(2030, 1, 31)}),
        (bytes, "aGk=", b"hi"),
        (Decimal, "9.95", Decimal("9.95")),
        (int | str, "1", "1"),
    ],
)
def test_an_argument_arrives_as_its_type(annotation, value, expected):
    got = read(annotation, value)
    assert (got, type(got)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("annotation", "value", "problem"),
    [
        (int, "1", '`x` is invalid: expected an integer, got "1"'),
        (int, True, "`x` is invalid: expected an integer, got true"),
        (int, 1.5, "`x` is invalid: expected an integer, got 1.5"),
        (float, 10**400, f"`x` is invalid: expected a number, got 1{'0' * 59}…"),
        (Literal[1], True, "`x` is invalid: expected one of 1, got true"),
        (Size, "m", '`x` is invalid: expected one of "s", "l", got "m"'),
        (int | None, "a", '`x` is invalid: expected an integer or null, got "a"'),
        (date, "soon", '`x` is invalid: expected a date such as 2030-01-31, got "soon"'),
        (list[Item] | None, [{"sku": "a"}, {"sku": 1}], "`x[1].sku` is invalid: expected a string, got 1"),
        (Item | None, {"sku": "a", "count": 0}, "`x` is invalid: count must be positive"),
        (Address, {"town": "Oslo"}, "`x.city` is missing (got `town`)"),
        (tuple[int, int], [1], "`x` is invalid: expected an array of 2, got [1]"),
    ],
    ids=range(12),
)
def test_a_bad_argument_is_named(annotation, value, problem):
    assert read(annotation, value) == f"the argument {problem}"


def test_absent_arguments_get_their_defaults():
    agent = Agent("Test")

    @agent.skill
    def skill(a: int | None, b: int | None = 5, *, c: str = "c") -> str:
        return f"{a} {b} {c}"

    assert Host(agent).send().text == "None 5 c"
    assert Host(agent).send({"b": None}).text == "None None c"
