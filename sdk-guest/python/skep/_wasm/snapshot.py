"""Prepares the interpreter for its snapshot. A task pays for each page of memory that it writes to."""

import gc

from wit_world.imports import types

from .._agent import Agent
from .._task import Task
from . import logs, turn

# The interpreter rewrites bytecode during its first runs, and then leaves it alone.
_REHEARSALS = 100

_MAX_FILLERS = 100_000
_FILLER_SIZE = 16
# A free block with room for this many fillers is no gap, and is worth keeping.
_LONG_RUN = 2048

_fillers: list[object] = []


def prepare() -> None:
    _rehearse()
    _load_traceback_modules()
    gc.collect()
    # Otherwise a collection during a task would write to every object.
    gc.freeze()
    _fill_gaps()


def _rehearse() -> None:
    """Runs the SDK's own path through a task. The author's functions may have effects, so not those."""
    agent = Agent("Rehearses")

    @agent.skill
    def one(text: str) -> str:
        return text

    @agent.skill
    def two(a: int, b: float) -> float:
        return a + b

    @agent.on_message
    def handler(task: Task) -> str:
        return task.text

    text, data = types.Content_Text("text"), types.Content_Data('{"a":1,"b":2}')
    for _ in range(_REHEARSALS):
        for skill, content in ((None, text), ("one", text), ("two", data)):
            parts = [types.Part(content, None, None, None)]
            turn.run(agent, types.Task("id", "context", "message/send", skill, parts, [], '{"caller":"x"}'))


def _load_traceback_modules() -> None:
    try:
        raise ValueError
    except ValueError as error:
        logs.format_traceback(error)


def _fill_gaps() -> None:
    """Uses up the heap's small free blocks, over which a task's objects would scatter, a page each.

    The allocator finishes its current block and then takes the smallest, so by the second long run of
    neighbouring addresses the gaps are full.
    """
    _fillers.extend([None] * _MAX_FILLERS)
    long_runs = run = previous = 0
    for index in range(_MAX_FILLERS):
        _fillers[index] = object()
        address = id(_fillers[index])
        run = run + 1 if 0 < address - previous <= 8 * _FILLER_SIZE else 0
        previous = address
        long_runs += run == _LONG_RUN
        if long_runs == 2:
            return
