"""The gateway's side of a test."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

from .. import _clients
from .._agent import Agent
from .._errors import HostError
from .._part import Part, to_parts
from .._stop import Ask, Fail, Stop
from .._task import Message, Task
from ._turn import Turn
from ._world import Model, Server, World

_clients.install()


class Host:
    """A fake gateway with one agent in it.

    Like the real one, it denies HTTP, models, peers and topics until they are set up. An exception
    that the agent doesn't expect reaches the test.

    Args:
        config: The agent's `[config]`.
        http: Answers a `Request` with a `Response`, or with the text, bytes or JSON of a 200.
        models: By name. Each answers a request body with text, or with a message.
        peers: By name. Each is an `Agent`, its own `Host`, or a function such as `on_message` takes.
        topics: Exactly those that the agent may publish to.
        answers: What the caller answers to each `Task.ask`, and to the questions of a model's tools.
    """

    def __init__(
        self,
        agent: Agent,
        *,
        config: Mapping[str, str] | None = None,
        http: Server | None = None,
        models: Mapping[str, Model] | None = None,
        peers: "Mapping[str, Agent | Host | Callable[[Task], object]] | None" = None,
        topics: Collection[str] = (),
        answers: Iterable[object] = (),
    ) -> None:
        self.state: dict[str, bytes] = {}
        """The agent's key-value store, kept from task to task."""
        self._agent, self._card = agent, agent.card()
        hosts = {name: _host_of(name, peer) for name, peer in (peers or {}).items()}
        callees = {name: (host._card, host._serve) for name, host in hosts.items()}
        self._world = World(config or {}, self.state, http, models or {}, callees, topics)
        self._world.answers.extend(map(to_parts, answers))
        self._tasks_sent = 0
        self._waiting: tuple[Task, list[Part]] | None = None

    def send(self, message: object = None) -> Turn:
        """Sends text, data or parts, and names no skill."""
        return self.run(self.task(message))

    def call(self, skill: str, message: object = None, /, **arguments: Any) -> Turn:
        """Calls a skill, with a message or with arguments by name."""
        if arguments and message is not None:
            raise TypeError("`call` takes a message or arguments, not both")
        return self._serve(skill, to_parts(arguments or message))

    def read(self, uri: str) -> Turn:
        """Reads a resource, as an MCP client would."""
        return self.run(replace(self.task({"uri": uri}), method="resources/read"))

    def prompt(self, name: str, /, **arguments: object) -> Turn:
        """Gets a prompt. Each part of the result is one message."""
        return self.run(replace(self.task({"name": name, "arguments": arguments}), method="prompts/get"))

    def answer(self, message: object) -> Turn:
        """Answers the question that ended the last turn."""
        return self._resume(to_parts(message), {})

    def respond(self, responses: Mapping[str, object]) -> Turn:
        """Answers an `{inputRequests}` question with MCP's `inputResponses`."""
        return self._resume([], {"inputResponses": dict(responses)})

    def task(self, message: object = None) -> Task:
        """The task that `send` would run, to change and pass to `run`."""
        self._tasks_sent += 1
        task_id, extra = f"task-{self._tasks_sent}", {"caller": "anonymous"}
        return Task(task_id, "context", "message/send", None, to_parts(message), extra=extra)

    def run(self, task: Task) -> Turn:
        """Runs any task."""
        return self._run_turn(task, [])

    def _serve(self, skill: str | None, parts: list[Part]) -> Turn:
        return self.run(replace(self.task(), skill=skill, parts=parts))

    def _resume(self, parts: list[Part], extra: dict[str, Any]) -> Turn:
        if self._waiting is None:
            raise AssertionError("the agent has not asked a question")
        task, result = self._waiting
        kept = {key: value for key, value in task.extra.items() if key != "inputResponses"}
        return self._run_turn(replace(task, parts=parts, extra=kept | extra), result)

    def _run_turn(self, task: Task, earlier_result: list[Part]) -> Turn:
        turn, returned = Turn(), []
        self._waiting = None
        try:
            returned = self._agent._run(
                replace(self._world, state=self.state, turn=turn, children={}, calls=[]), task
            )
        except Stop as stop:
            turn.stop = stop
        except HostError as error:
            turn.stop = Fail(str(error))
        turn.result = [*earlier_result, *turn.chunks, *returned]
        if isinstance(turn.stop, Ask):
            history = [*task.history, Message("user", task.parts), Message("agent", turn.stop.parts)]
            self._waiting = replace(task, history=history), turn.result
        return turn


def _host_of(name: str, peer: Agent | Host | Callable[[Task], object]) -> Host:
    if isinstance(peer, Host):
        return peer
    if isinstance(peer, Agent):
        return Host(peer)
    agent = Agent(name)
    agent.on_message(peer)
    return Host(agent)
