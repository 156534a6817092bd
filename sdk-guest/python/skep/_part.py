"""The pieces of a message."""

from __future__ import annotations

import builtins
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal, TypedDict, Unpack

from . import _checks, _json


class Labels(TypedDict, total=False):
    media_type: str | None
    name: str | None
    extra: dict[str, Any] | None


@dataclass(slots=True)
class Part:
    """One piece of a message or of a result. Make one with `text`, `data`, `bytes` or `url`."""

    kind: Literal["text", "data", "bytes", "url"]
    content: Any
    media_type: str | None = None
    name: str | None = None
    """A file name."""
    extra: dict[str, Any] | None = None
    """The part's metadata."""

    @classmethod
    def text(cls, text: str, **labels: Unpack[Labels]) -> Part:
        """A text part."""
        return cls("text", _checks.text(text, "a part's text"), **labels)

    @classmethod
    def data(cls, value: object, **labels: Unpack[Labels]) -> Part:
        """A data part, of anything that can be written as JSON."""
        return cls("data", _json.plain(value), **labels)

    @classmethod
    def bytes(cls, content: builtins.bytes, **labels: Unpack[Labels]) -> Part:
        """A file, sent in full."""
        return cls("bytes", _checks.binary(content, "a part's bytes"), **labels)

    @classmethod
    def url(cls, url: str, **labels: Unpack[Labels]) -> Part:
        """A link to content that lives elsewhere."""
        return cls("url", _checks.text(url, "a part's URL"), **labels)

    @staticmethod
    def assistant(content: object) -> Part:
        """A message of a prompt that is the assistant's, not the user's: text, or any `Part`."""
        part = to_part(content)
        return replace(part, extra={**(part.extra or {}), "role": "assistant"})


def to_part(value: object) -> Part:
    if isinstance(value, str):
        return Part.text(value)
    if isinstance(value, Part):
        return value
    if isinstance(value, bytes | bytearray):
        return Part.bytes(bytes(value))
    return Part.data(value)


def to_parts(value: object) -> list[Part]:
    """A list with a `Part` in it is several parts. Any other list is one data part."""
    if value is None:
        return []
    if isinstance(value, list | tuple) and any(isinstance(item, Part) for item in value):
        return [to_part(item) for item in value]
    return [to_part(value)]


def joined_text(parts: Iterable[Part]) -> str:
    return "".join([part.content for part in parts if part.kind == "text"])


def readable_text(parts: Iterable[Part]) -> str:
    """The text and data parts, joined, as a REST caller sees them."""
    readable = (part for part in parts if part.kind in ("text", "data"))
    return "".join(part.content if part.kind == "text" else _json.write(part.content) for part in readable)


def last_data(parts: Iterable[Part]) -> Any:
    values = [part.content for part in parts if part.kind == "data"]
    return values[-1] if values else None
