"""Imports the project's agent, at build time."""

import importlib
import os
import sys

from .._agent import Agent
from . import archive, entropy, libraries, limits, logs, preload, stage

_STANDARD_LIBRARY = os.path.dirname(os.path.dirname(importlib.__file__))

# These are large, and either can't work in the sandbox or have a built-in twin.
_LEFT_OUT = frozenset(
    {"_pydatetime", "_pydecimal", "_pyio", "_pyrepl", "ctypes", "curses", "ensurepip", "idlelib"}
    | {"pydoc_data", "tkinter", "turtle", "turtledemo", "venv"}
)

# The standard library imports these at first use, which would compile them in every task.
_COMMON = ("_strptime", "encodings.ascii", "encodings.cp1252", "encodings.latin_1", "encodings.utf_8_sig")


class BuildError(Exception):
    """The project is no agent. The message says why."""


def load() -> Agent:
    archive.add(stage.PROJECT, _is_importable)
    archive.add(stage.PACKAGES, lambda path: not path.partition("/")[0].endswith(".dist-info"))
    sys.path_hooks.insert(0, archive.Finder)
    sys.path += [stage.PROJECT, stage.PACKAGES]
    limits.forbid_sockets()
    libraries.install()
    logs.capture_stdio()

    with entropy.watch_generators():
        module = importlib.import_module("agent")
        preload.preload()
    agent = _find(vars(module))
    try:
        agent.card()
    except TypeError as error:
        raise BuildError(str(error)) from None

    libraries.preload()
    logs.capture_logging()
    for name in _COMMON:
        importlib.import_module(name)
    archive.add(_STANDARD_LIBRARY, _is_useful)
    return agent


def _is_importable(path: str) -> bool:
    """Code, and the data in packages. Other files of the project stay out of the agent."""
    return path.endswith(".py") or os.path.isfile(f"{stage.PROJECT}/{path.partition('/')[0]}/__init__.py")


def _is_useful(path: str) -> bool:
    return path.endswith(".py") and path.partition("/")[0].removesuffix(".py") not in _LEFT_OUT


def _find(names: dict[str, object]) -> Agent:
    named = names.get("agent")
    agents = {named} if isinstance(named, Agent) else {each for each in names.values() if type(each) is Agent}
    if len(agents) != 1:
        raise BuildError('agent.py must define its agent, as in `agent = Agent("What it does")`')
    return agents.pop()


def describe(error: BaseException) -> str:
    """A failure of `load`, for the author."""
    if isinstance(error, BuildError):
        return str(error)
    where = logs.location(error)
    if isinstance(error, preload.ImportFailure) and error.__cause__:
        where, error = str(error), error.__cause__
    explanation = limits.explain(error)
    text = explanation or f"the agent's code failed to import\n{logs.format_traceback(error)}"
    problems = {text: where}
    if explanation:
        # Otherwise the author would meet them one build at a time.
        for other_text, other_place in preload.unusable_imports():
            problems.setdefault(other_text, other_place)
    return "\n".join(f"{place}: {problem}" if place else problem for problem, place in problems.items())
