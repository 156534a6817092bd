"""Stands in for `jiter`, the native JSON parser that `openai` imports."""

import json

from .limits import NativeCodeError


def from_json(data: bytes, /, *, partial_mode: object = False, **options: object) -> object:
    if partial_mode:
        raise NativeCodeError("jiter")
    return json.loads(data)
