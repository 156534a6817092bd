"""Keeps random generators that were made at build time from giving every task the same numbers.

componentize-py reseeds the `random` module's own generator, and `secrets` and `uuid` ask the host.
"""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_unseeded: dict[int, random.Random] = {}


@contextmanager
def watch_generators() -> Iterator[None]:
    """Notes each `random.Random` that is given no seed."""
    original = random.Random.seed

    def seed(self: random.Random, a: Any = None, version: int = 2) -> None:
        if a is None:
            _unseeded[id(self)] = self
        else:
            _unseeded.pop(id(self), None)
        original(self, a, version)

    random.Random.seed = seed  # type: ignore[method-assign]
    try:
        yield
    finally:
        random.Random.seed = original  # type: ignore[method-assign]


def reseed() -> None:
    while _unseeded:
        _unseeded.popitem()[1].seed()
