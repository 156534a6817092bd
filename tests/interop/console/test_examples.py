"""What the console fills in or offers to copy is something that the skill accepts."""

import subprocess

import pytest
from gateway import TIMEOUT
from playwright.sync_api import expect

from .steps import button, panel


def skill(properties, examples=()):
    schema = {"type": "object", "required": list(properties), "properties": properties}
    return {"id": "it", "name": "It", "examples": examples, "inputSchema": schema}


def text(**constraints):
    return {"type": "string", **constraints}


@pytest.mark.parametrize(
    ("schema", "example", "shown"),
    [
        ({"type": "integer"}, "20", "20"),
        ({"type": "number"}, "2.5", "2.5"),
        ({"type": "boolean"}, "false", "false"),
        ({"enum": ["red", "blue"]}, "blue", '"blue"'),
        (text(), "20", "20"),
        ({"type": "integer"}, "Count to twenty", ""),
    ],
)
def test_a_bare_example_fills_the_only_argument(gateway, worker, visit, schema, example, shown):
    page = visit(gateway, f"playground/{worker(skill({'value': schema}, [example])).name}")
    expect(page.get_by_label("value")).to_have_value(shown)


CONSTRAINED = {
    "code": text(pattern=r"^[A-Z]{3}-\d{2,4}$"),
    "repository": text(pattern=r"^[\w.-]+/[\w.-]+$", minLength=9),
    "choice": text(pattern=r"^(?:red|green)(\.[^a-z\s])+$"),
    "unanchored": text(pattern=r"\d{3}", minLength=6),
    "slow_to_match": text(pattern=r"^(a+)+b$", minLength=60),
    "long": text(minLength=12),
    "short": text(maxLength=2),
    "address": text(format="ipv4"),
    "above": {"type": "integer", "exclusiveMinimum": 10, "multipleOf": 5},
    "below": {"type": "integer", "exclusiveMaximum": 0},
    "between": {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
    "several": {"type": "array", "items": text(), "minItems": 3, "uniqueItems": True},
}


def test_a_copied_command_meets_the_schemas_constraints(gateway, worker, visit):
    agent = worker(skill(CONSTRAINED))
    page = visit(gateway, f"agents/{agent.name}", permissions=["clipboard-read", "clipboard-write"])
    expect(panel(page, "Call it")).to_contain_text("made up from its schema")
    copy = button(page, "Copy the command: Run a task over REST")
    copy.click()
    expect(copy).to_have_attribute("data-flash", "Copied")
    command = page.evaluate("navigator.clipboard.readText()").replace("/a2a/tasks", "/a2a/tasks?mode=async")
    output = subprocess.check_output(["sh", "-c", command], env={"PATH": "/usr/bin:/bin"}, timeout=TIMEOUT)
    assert b'"accepted"' in output, output
    assert agent.take()["parts"][0]["data"].keys() == CONSTRAINED.keys()
