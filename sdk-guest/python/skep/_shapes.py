"""From a type annotation to its JSON Schema and its reader."""

from base64 import b64decode
from collections import abc
from collections.abc import Callable, Iterable, Iterator
from dataclasses import MISSING, InitVar, fields, is_dataclass
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from inspect import cleandoc
from types import NoneType, UnionType
from typing import (
    Annotated,
    Any,
    Literal,
    NamedTuple,
    NewType,
    NotRequired,
    Required,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)
from uuid import UUID

from . import _decode, _json
from ._decode import Field, Reader

Schema = dict[str, Any]


class Shape(NamedTuple):
    schema: Schema
    read: Reader
    expected: str
    """What the value should be, for an error message."""


class Member(NamedTuple):
    """A parameter of a function, or a field of a class."""

    name: str
    annotation: object
    optional: bool
    default: object = MISSING
    description: str = ""


class Unsupported(TypeError):
    """An annotation has no JSON form."""


def _exactly(kind: type, name: str, expected: str) -> Shape:
    return Shape({"type": name}, _decode.exactly(kind, expected), expected)


def _string(parse: Callable[[str], object], expected: str, **keywords: str) -> Shape:
    return Shape({"type": "string", **keywords}, _decode.parsed(parse, expected), expected)


_SIMPLE: dict[object, Shape] = {
    Any: Shape({}, _decode.anything, "anything"),
    object: Shape({}, _decode.anything, "anything"),
    NoneType: _exactly(NoneType, "null", "null"),
    str: _exactly(str, "string", "a string"),
    bool: _exactly(bool, "boolean", "true or false"),
    int: Shape({"type": "integer"}, _decode.integer, "an integer"),
    float: Shape({"type": "number"}, _decode.number, "a number"),
    bytes: _string(lambda text: b64decode(text, validate=True), "base64", contentEncoding="base64"),
    date: _string(date.fromisoformat, "a date such as 2030-01-31", format="date"),
    time: _string(lambda text: time.fromisoformat(text.upper()), "a time such as 09:30:00", format="time"),
    datetime: _string(
        lambda text: datetime.fromisoformat(text.upper()),
        "a time such as 2030-01-31T09:30:00Z",
        format="date-time",
    ),
    UUID: _string(UUID, "a UUID", format="uuid"),
    Decimal: _string(Decimal, 'a decimal number in a string, such as "9.95"'),
}

_ARRAYS: dict[object, Callable[[Iterable[Any]], object]] = {
    list: list,
    tuple: tuple,
    set: set,
    frozenset: frozenset,
    abc.Sequence: list,
    abc.Collection: list,
    abc.Iterable: list,
    abc.Set: set,
}

_JSON_TYPES = {str: "string", int: "integer", bool: "boolean"}


def _is_alias(annotation: object) -> bool:
    """Whether it comes from a `type` statement, which Python 3.11 has no class for."""
    return type(annotation).__name__ == "TypeAliasType"


def alternatives(annotation: Any) -> Iterator[Any]:
    """The members of a union, or else the type itself, without what wraps them."""
    origin = get_origin(annotation)
    if origin in (Union, UnionType):
        for member in get_args(annotation):
            yield from alternatives(member)
    elif origin is Annotated:
        yield from alternatives(get_args(annotation)[0])
    elif isinstance(annotation, NewType):
        yield from alternatives(annotation.__supertype__)
    elif _is_alias(annotation):
        yield from alternatives(annotation.__value__)
    else:
        yield NoneType if annotation is None else annotation


class Shapes:
    """Makes the shapes of one schema. Many clients don't follow `$ref`, so only recursive types use it."""

    def __init__(self, *, for_output: bool = False) -> None:
        self._for_output = for_output
        self._definitions: dict[str, Schema] = {}
        self._open: dict[object, list[Reader]] = {}
        self._recursive: dict[object, str] = {}

    def root(self, schema: Schema) -> Schema:
        return {**schema, "$defs": self._definitions} if self._definitions else schema

    def of(self, annotation: Any) -> Shape:
        annotation = NoneType if annotation is None else annotation
        origin, args = get_origin(annotation) or annotation, get_args(annotation)
        if origin is Annotated:
            shape, notes = self.of(args[0]), [note for note in args[1:] if isinstance(note, str)]
            return shape._replace(schema={**shape.schema, "description": notes[-1]}) if notes else shape
        if origin in (Required, NotRequired):
            return self.of(args[0])
        if origin in (Union, UnionType):
            return self._union(args)
        if origin is Literal:
            return _choice(args)
        if isinstance(annotation, NewType):
            return self.of(annotation.__supertype__)
        if _is_alias(annotation):
            return self._named(annotation, lambda: self.of(annotation.__value__))
        if origin in (datetime, time) and self._for_output:
            # JSON Schema's formats for these demand an offset, which a Python value may lack.
            return _SIMPLE[origin]._replace(schema={"type": "string", "description": "As in ISO 8601."})
        if origin in _SIMPLE:
            return _SIMPLE[origin]
        if origin is tuple and args and args[-1] is not ...:
            return self._fixed_array(args)
        if origin in _ARRAYS:
            item = self.of(args[0] if args else Any)
            if (
                _ARRAYS[origin] in (set, frozenset)
                and not self._for_output
                and args
                and not _is_hashable(args[0])
            ):
                raise Unsupported(
                    f"a set can't hold {args[0]}; use a list, or a frozen dataclass or a tuple in it"
                )
            schema: Schema = {"type": "array", "items": item.schema}
            return Shape(schema, _decode.array(item.read, _ARRAYS[origin]), "an array")
        if origin in (dict, abc.Mapping, abc.MutableMapping):
            key, item = map(self.of, args or (str, Any))
            schema = {"type": "object", "additionalProperties": item.schema or True}
            if names := _key_schema(key.schema):
                schema["propertyNames"] = names
            return Shape(schema, _decode.mapping(key.read, item.read), "an object")
        return self._class(annotation)

    def members(self, members: Iterable[Member]) -> tuple[Schema, list[Field]]:
        """An object's schema, and how to read each of its fields."""
        properties, read = {}, []
        for name, annotation, optional, default, description in members:
            try:
                shape = self.of(annotation)
            except Unsupported as error:
                raise Unsupported(f"`{name}`: {error}") from None
            notes = {"description": description} if description else {}
            properties[name] = {**shape.schema, **notes, **_default(default)}
            nullable = NoneType in alternatives(annotation)
            read.append(Field(name, shape.read, not (optional or nullable), nullable and not optional))
        required = [field.name for field in read if field.required]
        schema = {"type": "object", "properties": properties}
        return ({**schema, "required": required} if required else schema), read

    def _union(self, members: Iterable[object]) -> Shape:
        shapes = [self.of(member) for member in members]
        expected = " or ".join(dict.fromkeys(shape.expected for shape in shapes))
        read = _decode.any_of([shape.read for shape in shapes], expected)
        return Shape({"anyOf": [shape.schema for shape in shapes]}, read, expected)

    def _fixed_array(self, members: Iterable[object]) -> Shape:
        shapes = [self.of(member) for member in members]
        count, items = len(shapes), [shape.schema for shape in shapes]
        schema = {"type": "array", "prefixItems": items, "minItems": count, "maxItems": count}
        expected = f"an array of {count}"
        return Shape(schema, _decode.fixed_array([shape.read for shape in shapes], expected), expected)

    def _class(self, cls: Any) -> Shape:
        if isinstance(cls, type):
            if issubclass(cls, Enum):
                return _choice(list(cls))
            if is_dataclass(cls):
                return self._named(cls, lambda: self._record(cls, self._dataclass_members(cls)))
            # `is_typeddict` doesn't know the classes of `typing_extensions`.
            if hasattr(cls, "__required_keys__"):
                return self._named(cls, lambda: self._record(cls, _typed_dict_members(cls)))
        name = cls.__name__ if isinstance(cls, type) else cls
        raise Unsupported(f"{name} has no JSON form; use a dataclass, a TypedDict or a built-in type")

    def _dataclass_members(self, cls: Any) -> Iterator[Member]:
        hints = get_type_hints(cls, localns={cls.__name__: cls}, include_extras=True)
        if not self._for_output and any(isinstance(hint, InitVar) for hint in hints.values()):
            raise Unsupported(f"{cls.__name__} has an InitVar; make it an ordinary field")
        for field in fields(cls):
            if self._for_output:
                yield Member(field.name, hints[field.name], optional=False)
            elif field.init:
                optional = field.default is not MISSING or field.default_factory is not MISSING
                yield Member(field.name, hints[field.name], optional, field.default)

    def _record(self, cls: type, members: Iterable[Member]) -> Shape:
        schema, read = self.members(members)
        # A dataclass without a docstring gets its signature as one.
        if cls.__doc__ and not cls.__doc__.startswith(f"{cls.__name__}("):
            schema["description"] = cleandoc(cls.__doc__)
        return Shape(schema, _decode.record(read, cls), "an object")

    def _named(self, named: Any, make: Callable[[], Shape]) -> Shape:
        """The shape of a class or an alias, which may refer to itself."""
        if named in self._open:
            name = named.__name__
            if name in self._recursive.values():
                name += str(len(self._recursive))
            name, finished = self._recursive.setdefault(named, name), self._open[named]
            return Shape({"$ref": f"#/$defs/{name}"}, lambda value: finished[0](value), f"a {name}")
        self._open[named] = []
        shape = make()
        self._open.pop(named).append(shape.read)
        if named in self._recursive:
            self._definitions[self._recursive[named]] = shape.schema
        return shape


def _is_hashable(annotation: object) -> bool:
    """Whether what is read for it can be in a set."""
    for member in alternatives(annotation):
        origin = get_origin(member) or member
        made = _ARRAYS.get(origin, dict if origin in (abc.Mapping, abc.MutableMapping) else origin)
        if getattr(made, "__hash__", True) is None:
            return False
        if made is tuple and not all(map(_is_hashable, get_args(member))):
            return False
    return True


def _key_schema(key: Schema) -> Schema | None:
    """What an object's names must be, to be read as keys of this type."""
    if "enum" in key:
        return {"enum": [each if isinstance(each, str) else _json.write(each) for each in key["enum"]]}
    return {"pattern": "^-?(0|[1-9][0-9]*)$"} if key.get("type") == "integer" else None


def _typed_dict_members(cls: Any) -> Iterator[Member]:
    for name, hint in get_type_hints(cls, localns={cls.__name__: cls}, include_extras=True).items():
        # `__required_keys__` misses these markers when annotations are strings.
        marker = get_origin(get_args(hint)[0] if get_origin(hint) is Annotated else hint)
        required = marker is Required or (marker is not NotRequired and name in cls.__required_keys__)
        yield Member(name, hint, optional=not required)


def _choice(options: Iterable[object]) -> Shape:
    pairs = [(_json.plain(option), option) for option in options]
    values = [value for value, _ in pairs]
    kinds = {_JSON_TYPES.get(type(value)) for value in values}
    kind = {"type": kinds.pop()} if len(kinds) == 1 and None not in kinds else {}
    expected = "one of " + ", ".join(map(_json.write, values))
    return Shape({**kind, "enum": values}, _decode.choice(pairs, expected), expected)


def _default(value: object) -> Schema:
    try:
        return {} if value is MISSING or value is None else {"default": _json.plain(value)}
    except (TypeError, ValueError):
        return {}
