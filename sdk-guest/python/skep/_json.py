"""Python values as JSON."""

import json
from binascii import b2a_base64
from collections.abc import Mapping, Sequence, Set
from dataclasses import fields, is_dataclass
from datetime import date, time
from decimal import Decimal
from enum import Enum
from math import isfinite
from typing import Any, NoReturn
from uuid import UUID

from . import _checks


def plain(value: object) -> Any:
    """A copy made only of what `json.loads` gives."""
    if value is None or type(value) is int or type(value) is bool:
        return value
    if isinstance(value, Enum):
        return plain(value.value)
    if isinstance(value, str | int):
        return value
    if isinstance(value, float):
        if not isfinite(value):
            raise ValueError(f"JSON has no way to write the number {value}")
        return value
    if isinstance(value, dict):
        return {_key(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return _uncommon(value)


def _uncommon(value: object) -> Any:
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, UUID | Decimal):
        return str(value)
    if isinstance(value, bytes | bytearray):
        return b2a_base64(value, newline=False).decode()
    if isinstance(value, Mapping):
        return plain(dict(value))
    if isinstance(value, Sequence | Set):
        return plain(list(value))
    raise TypeError(f"a {type(value).__name__} can't be written as JSON; use a dataclass, a dict or a list")


def _key(key: object) -> str:
    written = plain(key)
    return written if isinstance(written, str) else write(written)


def _refuse(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not JSON")


# `json.dumps` and `json.loads` would make these anew for every call that has options.
_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode
read = json.JSONDecoder(parse_constant=_refuse).decode


def write(value: object) -> str:
    return _checks.text(_encode(plain(value)), "JSON")


def quote(value: object) -> str:
    """For error messages, so it also takes the infinity that `1e999` is read as."""
    return json.dumps(value, ensure_ascii=False, default=repr)


def read_object(text: str) -> dict[str, Any] | None:
    """`None` if the text is anything but a JSON object."""
    try:
        return read(text) if text.lstrip().startswith("{") else None
    except (ValueError, RecursionError):
        return None
