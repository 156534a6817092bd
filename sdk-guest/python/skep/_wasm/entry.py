"""The component's exports. Importing this module builds the agent."""

from pathlib import Path

from wit_world import exports
from wit_world.imports import types

from . import convert, entropy, load, snapshot, stage, turn

try:
    _AGENT = load.load()
    _CARD = convert.lower_card(_AGENT.card())
except BaseException as error:
    # What componentize-py prints would bury the cause.
    Path(stage.ERROR_FILE).write_text(load.describe(error), "utf-8", "backslashreplace")
    raise SystemError("the agent failed to load") from None

snapshot.prepare()


class Handler(exports.Handler):
    def card(self) -> types.AgentCard:
        return _CARD

    def handle_task(self, task: types.Task) -> types.Outcome:
        entropy.reseed()
        return turn.run(_AGENT, task)
