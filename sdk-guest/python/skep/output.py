"""Reports on the running task. Watchers see each call as it is made."""

from collections.abc import Mapping
from typing import Literal, get_args

from . import _checks, _host, _json
from ._part import to_part, to_parts

__all__ = ["Level", "artifact", "chunk", "detail", "log", "status"]

Level = Literal["debug", "info", "warn", "error"]

_LEVELS = get_args(Level)


def status(text: str) -> None:
    """Says how the work is going. Not part of the result."""
    _host.imports().status(_checks.text(text, "a status"))


def chunk(content: object) -> None:
    """Appends text, bytes, data or a `Part` to the result, which carries over from turn to turn."""
    _host.imports().chunk(to_part(content))


def artifact(name: str, content: object) -> None:
    """Adds a named output beside the result: text, bytes, data, a `Part` or a list of them."""
    _host.imports().artifact(_checks.text(name, "an artifact's name"), to_parts(content))


def detail(extra: Mapping[str, object]) -> None:
    """Says more about how this turn ends.

    `metadata` is attached to the task, and `"reply": "message"` gives a waiting A2A caller a bare message.
    """
    _host.imports().detail(_json.plain(dict(extra)))


def log(level: Level, text: str) -> None:
    """Writes to the gateway's log, never to the caller."""
    if level not in _LEVELS:
        raise ValueError(f"a log level is one of {', '.join(_LEVELS)}, not {level!r}")
    _host.imports().log(level, _checks.text(text, "a log line"))
