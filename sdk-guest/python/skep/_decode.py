"""Readers that turn a JSON value into a Python one, or say what is wrong with it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from math import isfinite
from typing import Any, NamedTuple

from . import _json

Reader = Callable[[Any], Any]

_EXACT_BELOW = 2.0**53
_MAX_QUOTE = 60


class Invalid(Exception):
    """A value doesn't fit its type. `path` leads to it from the outermost value."""

    def __init__(self, problem: str, *path: str | int) -> None:
        super().__init__(problem)
        self.problem = problem
        self.path = list(path)

    def __str__(self) -> str:
        steps = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path)
        return f"the argument `{steps.removeprefix('.')}` {self.problem}"


class Field(NamedTuple):
    name: str
    read: Reader
    required: bool
    none_if_absent: bool


def mismatch(expected: str, value: object) -> Invalid:
    quote = _json.quote(value)
    if len(quote) > _MAX_QUOTE:
        quote = quote[:_MAX_QUOTE] + "…"
    return Invalid(f"is invalid: expected {expected}, got {quote}")


def within(step: str | int, read: Reader, value: object) -> Any:
    try:
        return read(value)
    except Invalid as error:
        error.path.insert(0, step)
        raise


def anything(value: object) -> object:
    return value


def exactly(kind: type, expected: str) -> Reader:
    def read(value: object) -> object:
        if type(value) is not kind:
            raise mismatch(expected, value)
        return value

    return read


def integer(value: object) -> int:
    if type(value) is int:
        return value
    # JSON Schema counts 2.0 as an integer, and clients built on protobuf send every number so.
    if type(value) is float and value.is_integer() and abs(value) < _EXACT_BELOW:
        return int(value)
    raise mismatch("an integer", value)


def number(value: object) -> float:
    try:
        if (type(value) is float or type(value) is int) and isfinite(value):
            return float(value)
    except OverflowError:
        pass
    raise mismatch("a number", value)


def parsed(parse: Callable[[str], object], expected: str) -> Reader:
    def read(value: object) -> object:
        try:
            if type(value) is str:
                return parse(value)
        except (ValueError, ArithmeticError):
            pass
        raise mismatch(expected, value)

    return read


def choice(options: Sequence[tuple[object, object]], expected: str) -> Reader:
    """`options` pairs each JSON value with what it stands for."""

    def read(value: object) -> object:
        for written, option in options:
            # In Python, True == 1.
            if written == value and isinstance(written, bool) == isinstance(value, bool):
                return option
        raise mismatch(expected, value)

    return read


def any_of(readers: Sequence[Reader], expected: str) -> Reader:
    def read(value: object) -> object:
        errors = []
        for reader in readers:
            try:
                return reader(value)
            except Invalid as error:
                errors.append(error)
        # The alternative that got furthest is most likely the one that was meant.
        closest = max(errors, key=lambda error: (len(error.path), error.__cause__ is not None))
        raise closest if closest.path or closest.__cause__ else mismatch(expected, value)

    return read


def array(item: Reader, make: Callable[[Iterable[Any]], object]) -> Reader:
    def read(value: object) -> object:
        if type(value) is not list:
            raise mismatch("an array", value)
        items = [within(index, item, each) for index, each in enumerate(value)]
        try:
            return make(items)
        except TypeError:
            raise mismatch("an array of values that a set can hold", value) from None

    return read


def fixed_array(items: Sequence[Reader], expected: str) -> Reader:
    def read(value: object) -> object:
        if type(value) is not list or len(value) != len(items):
            raise mismatch(expected, value)
        return tuple(within(index, item, value[index]) for index, item in enumerate(items))

    return read


def mapping(key: Reader, item: Reader) -> Reader:
    def read(value: object) -> object:
        if type(value) is not dict:
            raise mismatch("an object", value)
        return {within(name, from_text(key), name): within(name, item, each) for name, each in value.items()}

    return read


def from_text(reader: Reader) -> Reader:
    """Reads text as a string if the type takes one, and else as JSON."""

    def read(text: str) -> object:
        try:
            return reader(text)
        except Invalid as error:
            try:
                value = _json.read(text)
            except (ValueError, RecursionError):
                raise error from None
        return reader(value)

    return read


def _takes_none(read: Reader) -> bool:
    try:
        read(None)
    except Invalid:
        return False
    return True


def named(fields: Sequence[Field], given: Mapping[str, object]) -> dict[str, Any]:
    values = {}
    for name, read, required, none_if_absent in fields:
        # Models often send `null` for an argument that they mean to leave out.
        if name in given and (required or given[name] is not None or _takes_none(read)):
            values[name] = within(name, read, given[name])
        elif required:
            # An unknown name is ignored, but here it is probably this one misspelt.
            unknown = sorted(given.keys() - {field.name for field in fields})[:3]
            hint = f" (got `{'`, `'.join(key[:_MAX_QUOTE] for key in unknown)}`)" if unknown else ""
            raise Invalid(f"is missing{hint}", name)
        elif none_if_absent:
            values[name] = None
    return values


def record(fields: Sequence[Field], make: Callable[..., object]) -> Reader:
    def read(value: object) -> object:
        if type(value) is not dict:
            raise mismatch("an object", value)
        values = named(fields, value)
        try:
            return make(**values)
        except ValueError as error:  # A dataclass checks itself in `__post_init__`.
            raise Invalid(f"is invalid: {error}") from error

    return read
