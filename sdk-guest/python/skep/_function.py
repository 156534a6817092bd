"""An ordinary function as something that JSON can call: a skill, a resource, a prompt or a model's tool."""

import importlib
import inspect
from collections.abc import Callable
from dataclasses import MISSING
from functools import lru_cache, partial
from inspect import Parameter
from types import AsyncGeneratorType, CoroutineType, GeneratorType, NoneType
from typing import Any, Literal, get_args, get_origin, get_type_hints

from . import _decode, _docstring, _json
from ._part import Part, joined_text, to_parts
from ._shapes import Member, Schema, Shapes, Unsupported, alternatives
from ._stop import Reject
from ._task import Task
from .mesh import Reply


class Returns:
    """How what a function returns becomes parts."""

    def __init__(self, annotation: object) -> None:
        members = list(alternatives(annotation))
        self._lists_parts = any(Part in alternatives(item) for member in members for item in get_args(member))
        self.schema: Schema | None = None
        if not self._lists_parts and members != [NoneType] and all(map(_is_data, members)):
            shapes = Shapes(for_output=True)
            try:
                self.schema = shapes.root(shapes.of(annotation).schema)
            except (Unsupported, NameError):
                self.schema = None

    def parts(self, value: object, emit: Callable[[Part], None]) -> list[Part]:
        """What a generator yields goes to `emit`."""
        if isinstance(value, AsyncGeneratorType):
            return self.parts(_drain_async(value, emit), emit)
        if isinstance(value, CoroutineType):
            from . import _event_loop

            value = _event_loop.run(value)
        if isinstance(value, GeneratorType):
            return _drain(value, emit)
        if self.schema is not None:
            return [Part.data(value)]
        if self._lists_parts and value in ([], ()):
            return []
        return _to_parts(value)


def _is_data(annotation: object) -> bool:
    if get_origin(annotation) is Literal:
        return not any(type(option) is str for option in get_args(annotation))
    origin = getattr(get_origin(annotation), "__name__", "")
    streams = origin.removeprefix("Async") in ("Iterable", "Iterator", "Generator")
    return not streams and annotation not in (Any, object, str, bytes, Part, Reply)


def _to_parts(value: object) -> list[Part]:
    return value.parts if isinstance(value, Reply) else to_parts(value)


def _drain(generator: "GeneratorType[object, None, object]", emit: Callable[[Part], None]) -> list[Part]:
    while True:
        try:
            value = next(generator)
        except StopIteration as end:
            return _to_parts(end.value)
        for part in _to_parts(value):
            emit(part)


async def _drain_async(generator: "AsyncGeneratorType[object, None]", emit: Callable[[Part], None]) -> None:
    async for value in generator:
        for part in _to_parts(value):
            emit(part)


class Function:
    def __init__(self, function: Callable[..., object]) -> None:
        self._function = function
        source = function.func if isinstance(function, partial) else function
        self.name: str = getattr(source, "__name__", type(source).__name__)
        self.description, descriptions = _docstring.parse(inspect.getdoc(source) or "")
        hints = hints_of(source)
        self.returns = Returns(hints.get("return", Any))

        members, self._task_parameters = [], []
        for name, parameter in inspect.signature(function).parameters.items():
            if parameter.kind not in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY):
                raise TypeError(f"`{self.name}` must take `{name}` by name: no `*args`, `**kwargs` or `/`")
            if Task in alternatives(hints.get(name)):
                self._task_parameters.append(name)
            # What `partial` has fixed is not the caller's to change.
            elif not (isinstance(function, partial) and name in function.keywords):
                optional = parameter.default is not Parameter.empty
                default = parameter.default if optional else MISSING
                members.append(
                    Member(name, hints.get(name, Any), optional, default, descriptions.get(name, ""))
                )
        shapes = Shapes()
        try:
            schema, self._fields = shapes.members(members)
        except (Unsupported, NameError) as error:
            raise TypeError(f"`{self.name}` can't take its argument {error}") from None
        self.input_schema = shapes.root(schema)
        self.parameters = [field.name for field in self._fields]

    @property
    def labels(self) -> dict[str, str]:
        return {"name": self.name} | ({"description": self.description} if self.description else {})

    def from_texts(self, given: dict[str, Any]) -> dict[str, Any]:
        """Reads a prompt's arguments or a URI's variables, which are text whatever they stand for."""
        fields, values = [], dict(given)
        for field in self._fields:
            value = values.get(field.name)
            # A client's form sends a field that was left blank.
            if value == "" and not field.required:
                del values[field.name]
            fields.append(field._replace(read=_decode.from_text(field.read)) if type(value) is str else field)
        try:
            return _decode.named(fields, values)
        except _decode.Invalid as error:
            raise Reject(str(error)) from None

    def arguments(self, parts: list[Part]) -> dict[str, Any] | None:
        """`None` if the parts are no way to call this function. A bad argument raises `Reject`."""
        if not self._fields:
            return {}
        try:
            return self._read(parts)
        except _decode.Invalid as error:
            raise Reject(str(error)) from None

    def _read(self, parts: list[Part]) -> dict[str, Any] | None:
        sole = self._fields[0] if len(self._fields) == 1 else None
        for part in parts:
            if part.kind == "data":
                if type(part.content) is dict:
                    return _decode.named(self._fields, part.content)
                return _decode.named(self._fields, {sole.name: part.content}) if sole else None
        text = joined_text(parts)
        if not (text if sole else text.strip()):
            return _decode.named(self._fields, {})
        given = _json.read_object(text)
        if given is not None and (sole is None or sole.name in given):
            return _decode.named(self._fields, given)
        return {sole.name: _decode.within(sole.name, _decode.from_text(sole.read), text)} if sole else None

    def call(self, arguments: dict[str, Any], task: Task, emit: Callable[[Part], None]) -> list[Part]:
        for name in self._task_parameters:
            arguments[name] = task
        return self.returns.parts(self._function(**arguments), emit)


def hints_of(function: Callable[..., object]) -> dict[str, Any]:
    name = getattr(function, "__name__", function)
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        # Now, at build time, and not in each task.
        importlib.import_module("skep._event_loop")
    try:
        return get_type_hints(function, include_extras=True)
    except NameError as error:
        raise TypeError(f"the annotations of `{name}` can't be read: {error}") from None


# Skills are analysed at build time, so one that is also a model's tool costs a task nothing.
analyse = lru_cache(maxsize=1024)(Function)
