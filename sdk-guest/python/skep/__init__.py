"""Write skep agents in Python.

from skep import Agent

agent = Agent("Converts temperatures")

@agent.skill
def to_fahrenheit(celsius: float) -> float:
    return celsius * 9 / 5 + 32
"""

from . import config, http, llm, mesh, output, state
from ._agent import Agent
from ._card import Card, Skill
from ._errors import DeniedError, FailedError, HostError, NotFoundError, OverLimitError
from ._part import Part
from ._stop import Ask, Fail, Reject, Stop
from ._task import Message, Task

__all__ = [
    "Agent",
    "Ask",
    "Card",
    "DeniedError",
    "Fail",
    "FailedError",
    "HostError",
    "Message",
    "NotFoundError",
    "OverLimitError",
    "Part",
    "Reject",
    "Skill",
    "Stop",
    "Task",
    "config",
    "http",
    "llm",
    "mesh",
    "output",
    "state",
]
