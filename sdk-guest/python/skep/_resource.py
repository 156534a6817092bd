"""What MCP clients read by its URI."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from . import output
from ._function import Function, analyse
from ._part import Part, last_data
from ._stop import Reject
from ._task import Task

_VARIABLE = re.compile(r"\{(\+?)(\w+)\}", re.ASCII)


class Resource:
    def __init__(self, source: Callable[..., object], uri: str, labels: dict[str, str]) -> None:
        self.source, self.uri, self.labels = source, uri, labels
        pieces = _VARIABLE.split(uri)
        literals, pluses, self.variables = pieces[::3], pieces[1::3], pieces[2::3]
        if ":" not in literals[0]:
            raise ValueError(f"the URI `{uri}` must start with a scheme, as in `notes://today`")
        if any("{" in literal or "}" in literal for literal in literals):
            raise ValueError(
                f"the variables of `{uri}` must be written `{{name}}`, "
                "or `{+name}` for one that may hold `/`"
            )
        groups = ["(.+)" if plus else "([^/?#]+)" for plus in pluses]
        steps = (re.escape(literal) + group for literal, group in zip(literals, [*groups, ""], strict=True))
        self.pattern = re.compile("".join(steps), re.DOTALL)

    @cached_property
    def function(self) -> Function:
        function = analyse(self.source)
        if sorted(self.variables) != sorted(function.parameters):
            raise TypeError(
                f"the variables of `{self.uri}` must be the parameters of `{function.name}`, "
                f"which are ({', '.join(function.parameters)})"
            )
        return function

    def describe(self) -> dict[str, Any]:
        key = "uriTemplate" if self.variables else "uri"
        return {key: self.uri, **self.function.labels, **self.labels}

    def run(self, values: Iterable[str], task: Task) -> list[Part]:
        given = dict(zip(self.variables, map(unquote, values), strict=True))
        parts = self.function.call(self.function.from_texts(given), task, output.chunk)
        return [replace(part, media_type=part.media_type or self.labels.get("mimeType")) for part in parts]


def read(resources: dict[str, Resource], task: Task) -> list[Part]:
    """Answers `resources/read`. A fixed URI comes before any template."""
    params = last_data(task.request)
    uri = str(params.get("uri", "")) if isinstance(params, dict) else ""
    for resource in sorted(resources.values(), key=lambda resource: bool(resource.variables)):
        if match := resource.pattern.fullmatch(uri):
            return resource.run(match.groups(), task)
    raise Reject(f"there is no resource `{uri}`; this agent's resources are: {', '.join(resources)}")
