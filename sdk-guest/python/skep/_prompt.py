"""Messages that an MCP client fills in and gives to its model."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from . import output
from ._function import Function, analyse
from ._part import Part, last_data, to_part
from ._stop import Reject
from ._task import Task


class Prompt:
    def __init__(self, source: Callable[..., object], labels: dict[str, str]) -> None:
        self.source, self.labels = source, labels

    @cached_property
    def function(self) -> Function:
        return analyse(self.source)

    def describe(self) -> dict[str, Any]:
        schema = self.function.input_schema
        arguments = [
            {"name": name, "required": name in schema.get("required", ())}
            | ({"description": each["description"]} if "description" in each else {})
            for name, each in schema["properties"].items()
        ]
        return {**self.function.labels, **self.labels, "arguments": arguments}


def get(prompts: dict[str, Prompt], task: Task) -> list[Part]:
    """Answers `prompts/get`."""
    data = last_data(task.request)
    params = data if isinstance(data, dict) else {}
    name, given = str(params.get("name", "")), params.get("arguments")
    if name not in prompts:
        raise Reject(f"there is no prompt `{name}`; this agent's prompts are: {', '.join(prompts)}")
    function = prompts[name].function
    parts = function.call(function.from_texts(given if isinstance(given, dict) else {}), task, output.chunk)
    # A list with no `Part` in it has become one data part.
    match parts:
        case [Part("data", list(messages), None, None, None)]:
            return [to_part(message) for message in messages]
    return parts
