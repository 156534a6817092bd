"""Functions and peers' skills as a model's tools."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from . import _host, _json, _search, mesh
from ._card import Skill
from ._errors import HostError
from ._function import Function, analyse
from ._part import Part, readable_text
from ._stop import Ask, Fail, Reject
from ._task import Message, Task

# A tool returns a way to get its result, so that calls to peers run side by side.
_Result = Callable[[], str]
_Tool = Callable[[dict[str, Any]], _Result]

_TEXT_SCHEMA = {"type": "object", "properties": {"message": {"type": "string"}}, "required": ["message"]}
_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")
_MAX_NAME = 64
_MAX_FOUND = 10


class Toolbox:
    def __init__(self, tools: Iterable[Callable[..., object] | mesh.Peer]) -> None:
        # Those that are offered come first.
        self._declarations: list[dict[str, Any]] = []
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
        self._declarations.append({"name": name, "description": description, "parameters": schema})

    @property
    def _has_too_many(self) -> bool:
        return len(self._declarations) > _search.MAX_TOOLS

    def offered(self) -> list[dict[str, Any]]:
        """A request's `tools`."""
        offered = self._declarations
        if self._has_too_many:
            offered = [*offered[: _search.MAX_TOOLS - 1], _search.DECLARATION]
        return [{"type": "function", "function": declaration} for declaration in offered]

    def look_for(self, query: str) -> list[str]:
        """If not all tools can be offered, puts first those that match `query`, and names them."""
        if not self._has_too_many:
            return []
        texts = [f"{each['name']} {each['description']}" for each in self._declarations]
        scored = zip(_search.scores(query, texts), self._declarations, strict=True)
        ranked = sorted(scored, key=lambda pair: -pair[0])
        self._declarations = [declaration for _, declaration in ranked]
        return [declaration["name"] for score, declaration in ranked if score]

    def answer(self, calls: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Runs a reply's tool calls, and gives the messages that answer them."""
        started = [(call.get("id"), self._begin(call.get("function"))) for call in calls]
        return [{"role": "tool", "tool_call_id": id, "content": _finish(result)} for id, result in started]

    def _begin(self, call: object) -> _Result:
        try:
            name, arguments = _read(call)
            if name == _search.NAME and self._has_too_many:
                found = ", ".join(self.look_for(str(arguments.get("query")))[:_MAX_FOUND])
                return lambda: (
                    f"these are offered now: {found}" if found else "no tool matches; try other words"
                )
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
    """A function that raises `Ask` runs again with the answer, and the model sees only its result."""
    task = _host.task()
    while True:
        yielded: list[Part] = []
        arguments = function.arguments([Part("data", given)]) or {}
        try:
            returned = function.call(arguments, task, yielded.append)
        except Ask as question:
            task = _answered(task, question)
        else:
            return partial(readable_text, yielded + returned)


def _answered(task: Task, question: Ask) -> Task:
    try:
        answer = _host.imports().ask(question.parts)
    except HostError:
        # The turn can't wait here, so it ends with the question.
        raise question from None
    history = [*task.history, Message("user", task.parts), Message("agent", question.parts)]
    return replace(task, parts=answer, history=history)


def _start(agent: str, skill: Skill | None, given: dict[str, Any]) -> _Result:
    message: object = given
    if not (skill and skill.input_schema):
        message = given.get("message")
        if not isinstance(message, str):
            raise Reject("the argument `message` must be a string")
    child = mesh.start(agent, message, skill=skill.id if skill else None)
    return lambda: child.wait(relay_questions=True).text
