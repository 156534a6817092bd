"""Runs an agent natively, against a fake host."""

from ._host import Host
from ._turn import Turn

__all__ = ["Host", "Turn"]
