"""This agent's own key-value store. It outlives tasks, reloads and restarts."""

import math
from typing import Any

from . import _checks, _host, _json
from ._errors import FailedError

__all__ = ["delete", "get", "get_json", "keys", "set", "set_json", "swap"]


def get(key: str) -> bytes | None:
    """The bytes stored under `key`."""
    return _host.imports().get(_checks.text(key, "a key"))


def set(key: str, value: bytes | str, *, ttl: float | None = None) -> None:
    """Stores bytes, or text as UTF-8, under `key`. With `ttl`, the key is gone after that many seconds."""
    _host.imports().set(_checks.text(key, "a key"), _checks.binary(value, "a value"), _millis(ttl))


def _millis(ttl: float | None) -> int | None:
    if ttl is None:
        return None
    if isinstance(ttl, bool) or not isinstance(ttl, int | float) or not ttl > 0:
        raise TypeError(f"`ttl` takes a number of seconds above 0, not {ttl!r}")
    return math.ceil(min(ttl * 1000, 2**63))


def get_json(key: str, default: object = None) -> Any:
    """The value stored under `key` as JSON, or else `default`."""
    stored = get(key)
    try:
        return default if stored is None else _json.read(stored.decode())
    except ValueError as error:
        raise FailedError(f"the state `{key}` is not JSON: {error}") from None


def set_json(key: str, value: object, *, ttl: float | None = None) -> None:
    """Stores a value under `key` as JSON."""
    set(key, _json.write(value), ttl=ttl)


def delete(key: str) -> None:
    """Removes `key`, if it is there."""
    _host.imports().delete(_checks.text(key, "a key"))


def keys(prefix: str = "") -> list[str]:
    """The keys that start with `prefix`."""
    return _host.imports().keys(_checks.text(prefix, "a prefix"))


def swap(key: str, expected: bytes | str | None, value: bytes | str, *, ttl: float | None = None) -> bool:
    """Sets `key` only if it still holds `expected`, and says whether it did. `None` means absent.

    Tasks run side by side, so this is the way to change a value that they share.
    """
    old = None if expected is None else _checks.binary(expected, "a value")
    return _host.imports().swap(
        _checks.text(key, "a key"), old, _checks.binary(value, "a value"), _millis(ttl)
    )
