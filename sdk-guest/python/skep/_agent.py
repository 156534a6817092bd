"""An agent's definition: its card, and which function gets a task."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar, overload

from . import _checks, _host, _json, _prompt, _resource, output
from ._card import Card, Skill
from ._function import Function, Returns, analyse, hints_of
from ._part import Part
from ._stop import Reject
from ._task import Task

F = TypeVar("F", bound=Callable[..., object])
H = TypeVar("H", bound=Callable[[Task], object])


class _Skill:
    def __init__(self, source: Callable[..., object], options: Skill) -> None:
        self.source, self.options = source, options

    # Not at once, because annotations may name classes that are defined further down.
    @cached_property
    def function(self) -> Function:
        return analyse(self.source)

    def describe(self) -> Skill:
        return replace(
            self.options,
            description=self.options.description or self.function.description,
            input_schema=self.function.input_schema,
            output_schema=self.function.returns.schema,
        )


class _Handler:
    def __init__(self, source: Callable[[Task], object]) -> None:
        self.source = source

    @cached_property
    def returns(self) -> Returns:
        return Returns(hints_of(self.source).get("return", Any))


class Agent:
    """An agent. `extra` holds any further fields of its A2A card."""

    def __init__(
        self, description: str, *, version: str = "0.1.0", extra: Mapping[str, object] | None = None
    ) -> None:
        self._card = Card(
            _checks.text(description, "an agent's description"),
            _checks.text(version, "an agent's version"),
            extra=_json.plain(extra or {}),
        )
        self._skills: dict[str, _Skill] = {}
        self._resources: dict[str, _resource.Resource] = {}
        self._prompts: dict[str, _prompt.Prompt] = {}
        self._handler: _Handler | None = None

    @overload
    def skill(self, function: F, /) -> F: ...

    @overload
    def skill(
        self,
        /,
        *,
        id: str | None = None,
        name: str | None = None,
        description: str = "",
        tags: Iterable[str] = (),
        examples: Iterable[str] = (),
        read_only: bool | None = None,
        destructive: bool | None = None,
        idempotent: bool | None = None,
        open_world: bool | None = None,
        extra: Mapping[str, object] | None = None,
    ) -> Callable[[F], F]: ...

    def skill(
        self,
        function: F | None = None,
        /,
        *,
        id: str | None = None,
        name: str | None = None,
        description: str = "",
        tags: Iterable[str] = (),
        examples: Iterable[str] = (),
        read_only: bool | None = None,
        destructive: bool | None = None,
        idempotent: bool | None = None,
        open_world: bool | None = None,
        extra: Mapping[str, object] | None = None,
    ) -> F | Callable[[F], F]:
        """Makes a function a skill, and leaves it as it is.

        Its annotations give the JSON Schemas, and its docstring the descriptions. A parameter of
        the type `Task` is no argument, and receives the running task. `read_only`, `destructive`,
        `idempotent` and `open_world` are MCP's tool annotations.
        """
        hints = {
            "readOnlyHint": read_only,
            "destructiveHint": destructive,
            "idempotentHint": idempotent,
            "openWorldHint": open_world,
        }
        annotations = {hint: bool(holds) for hint, holds in hints.items() if holds is not None}

        def add(function: F) -> F:
            if not callable(function):
                raise TypeError(f"`skill` takes its options by name, as in `@agent.skill(id={function!r})`")
            skill_id = _checks.text(id or function.__name__, "a skill's id")
            if skill_id in self._skills:
                raise ValueError(f"there are two skills `{skill_id}`; give one another `id`")
            options = Skill(
                skill_id,
                _checks.text(name or skill_id, "a skill's name"),
                _checks.text(description, "a skill's description"),
                _texts(tags, "a tag"),
                _texts(examples, "an example"),
                extra=_json.plain(extra or {}),
            )
            if annotations:
                options.extra["annotations"] = options.extra.get("annotations", {}) | annotations
            self._skills[skill_id] = _Skill(function, options)
            return function

        return add if function is None else add(function)

    def resource(
        self, uri: str, /, *, name: str = "", title: str = "", description: str = "", media_type: str = ""
    ) -> Callable[[F], F]:
        """Makes a function an MCP resource. It returns what a skill may.

        A URI with variables is a template, and each fills the parameter of its name. `{name}` ends
        before any `/`, `?` or `#`, and `{+name}` may hold them.
        """
        if not isinstance(uri, str):
            raise TypeError('`resource` takes its URI first, as in `@agent.resource("notes://today")`')
        labels = _labels("a resource", name=name, title=title, description=description, mimeType=media_type)

        def add(function: F) -> F:
            if uri in self._resources:
                raise ValueError(f"there are two resources `{uri}`; give one another URI")
            self._resources[uri] = _resource.Resource(function, uri, labels)
            return function

        return add

    @overload
    def prompt(self, function: F, /) -> F: ...

    @overload
    def prompt(self, /, *, name: str = "", title: str = "", description: str = "") -> Callable[[F], F]: ...

    def prompt(
        self, function: F | None = None, /, *, name: str = "", title: str = "", description: str = ""
    ) -> F | Callable[[F], F]:
        """Makes a function an MCP prompt, whose arguments are its parameters.

        It returns a message or a list of them. Each is the user's, unless `Part.assistant` made it.
        """

        def add(function: F) -> F:
            if not callable(function):
                raise TypeError(
                    f"`prompt` takes its options by name, as in `@agent.prompt(name={function!r})`"
                )
            labels = _labels("a prompt", name=name or function.__name__, title=title, description=description)
            if labels["name"] in self._prompts:
                raise ValueError(f"there are two prompts `{labels['name']}`; give one another `name`")
            self._prompts[labels["name"]] = _prompt.Prompt(function, labels)
            return function

        return add if function is None else add(function)

    def on_message(self, function: H, /) -> H:
        """Makes a function the handler of every task that names none of the skills."""
        if self._handler is not None:
            raise ValueError("an agent has only one `on_message` handler")
        try:
            inspect.signature(function).bind(None)
        except TypeError:
            raise TypeError("an `on_message` handler takes one parameter, the `Task`") from None
        self._handler = _Handler(function)
        return function

    def card(self) -> Card:
        """What the agent says about itself. Raises `TypeError` if a function is unfit for its job."""
        if self._handler is not None:
            _ = self._handler.returns
        elif not (self._skills or self._resources or self._prompts):
            raise TypeError("the agent does nothing; mark a function `@agent.skill` or `@agent.on_message`")
        lists = {
            "resources": [each.describe() for each in self._resources.values() if not each.variables],
            "resourceTemplates": [each.describe() for each in self._resources.values() if each.variables],
            "prompts": [each.describe() for each in self._prompts.values()],
        }
        extra = self._card.extra | {key: entries for key, entries in lists.items() if entries}
        return replace(self._card, skills=[skill.describe() for skill in self._skills.values()], extra=extra)

    def _run(self, imports: _host.Imports, task: Task) -> list[Part]:
        outer, _host.running = _host.running, (imports, task)
        try:
            return self._dispatch(task)
        finally:
            _host.running = outer

    def _dispatch(self, task: Task) -> list[Part]:
        if self._resources and task.method == "resources/read":
            return _resource.read(self._resources, task)
        if self._prompts and task.method == "prompts/get":
            return _prompt.get(self._prompts, task)
        skill = self._skills.get(task.skill or "")
        if skill is None:
            if self._handler is not None:
                return self._handler.returns.parts(self._handler.source(task), output.chunk)
            if not self._skills:
                raise Reject("this agent has only resources or prompts; use an MCP client")
            if task.skill is not None:
                raise self._reject(f"there is no skill `{task.skill}`")
            if len(self._skills) != 1:
                raise self._reject("name a skill")
            (skill,) = self._skills.values()
        arguments = skill.function.arguments(task.request)
        if arguments is None:
            raise self._reject(f"`{skill.options.id}` takes a JSON object of arguments")
        return skill.function.call(arguments, task, output.chunk)

    def _reject(self, problem: str) -> Reject:
        skills = (f"{id}({', '.join(skill.function.parameters)})" for id, skill in self._skills.items())
        return Reject(f"{problem}; this agent's skills are: {', '.join(skills)}")


def _labels(owner: str, **labels: str) -> dict[str, str]:
    return {key: _checks.text(value, f"{owner}'s {key}") for key, value in labels.items() if value}


def _texts(values: Iterable[str], what: str) -> list[str]:
    return [_checks.text(value, what) for value in ([values] if isinstance(values, str) else values)]
