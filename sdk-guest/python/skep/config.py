"""The `[config]` table of this agent's settings file."""

from typing import TypeVar, overload

from . import _checks, _host

__all__ = ["get"]

_T = TypeVar("_T")


@overload
def get(key: str) -> str | None: ...
@overload
def get(key: str, default: _T) -> str | _T: ...
def get(key: str, default: object = None) -> object:
    """The value of `key`, or else `default`."""
    value = _host.imports().config(_checks.text(key, "a key"))
    return default if value is None else value
