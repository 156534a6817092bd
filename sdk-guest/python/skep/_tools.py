"""Functions and peers' skills as a model's tools."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from . import _host, _json, mesh
from ._card import Skill
from ._errors import HostError
from ._function import Function, analyse
from ._part import Part, readable_text
from ._stop import Fail, Reject

# A tool returns a way to get its result, so that calls to peers run side by side.
_Result = Callable[[], str]
_Tool = Callable[[dict[str, Any]], _Result]

_TEXT_SCHEMA = {"type": "object", "properties": {"message": {"type": "string"}}, "required": ["message"]}
_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")
_MAX_NAME = 64


class Toolbox:
    def __init__(self, tools: Iterable[Callable[..., object] | mesh.Peer]) -> None:
        self.declarations: list[dict[str, Any]] = []
        self._tools: dict[str, _Tool] = {}
        for tool in tools:
            if isinstance(tool, mesh.Peer):
                self._add_peer(tool)
            else:
                function = analyse(tool)
                self._add(
                    function.name, function.description, function.input_schema, partial(_call, function)
                )

    def _add_peer(self, peer: mesh.Peer) -> None:
        for skill in peer.card.skills:
            schema = skill.input_schema or _TEXT_SCHEMA
            self._add(
                f"{peer.name}__{skill.id}", skill.description, schema, partial(_start, peer.name, skill)
            )
        if not peer.card.skills:
            self._add(
                f"{peer.name}__ask", peer.card.description, _TEXT_SCHEMA, partial(_start, peer.name, None)
            )

    def _add(self, name: str, description: str, schema: dict[str, Any], tool: _Tool) -> None:
        name = _NOT_IN_A_NAME.sub("_", name)[:_MAX_NAME]
        if name in self._tools:
            suffix = f"_{len(self._tools)}"
            name = name[: _MAX_NAME - len(suffix)] + suffix
        self._tools[name] = tool
        declaration = {"name": name, "description": description, "parameters": schema}
        self.declarations.append({"type": "function", "function": declaration})

    def answer(self, calls: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Runs a reply's tool calls, and gives the messages that answer them."""
        started = [(call.get("id"), self._begin(call.get("function"))) for call in calls]
        return [{"role": "tool", "tool_call_id": id, "content": _finish(result)} for id, result in started]

    def _begin(self, call: object) -> _Result:
        try:
            name, arguments = _read(call)
            if name not in self._tools:
                raise Reject(f"there is no tool `{name}`; the tools are: {', '.join(self._tools)}")
            return self._tools[name](arguments)
        except (Reject, Fail, HostError) as error:
            return partial(str, f"error: {error}")


def _read(call: object) -> tuple[str, dict[str, Any]]:
    if not isinstance(call, dict):
        raise Reject("the call names no function")
    # Some servers send the arguments as an object, and some send nothing when there are none.
    arguments = call.get("arguments") or {}
    if isinstance(arguments, str):
        arguments = _json.read_object(arguments)
    if not isinstance(arguments, dict):
        raise Reject("the arguments are not a JSON object")
    return str(call.get("name")), arguments


def _finish(result: _Result) -> str:
    try:
        return result()
    except HostError as error:
        return f"error: {error}"


def _call(function: Function, given: dict[str, Any]) -> _Result:
    yielded: list[Part] = []
    arguments = function.arguments([Part("data", given)]) or {}
    returned = function.call(arguments, _host.task(), yielded.append)
    return lambda: readable_text(yielded + returned)


def _start(agent: str, skill: Skill | None, given: dict[str, Any]) -> _Result:
    message: object = given
    if not (skill and skill.input_schema):
        message = given.get("message")
        if not isinstance(message, str):
            raise Reject("the argument `message` must be a string")
    child = mesh.start(agent, message, skill=skill.id if skill else None)
    return lambda: child.wait().text
