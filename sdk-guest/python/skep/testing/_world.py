"""What a fake gateway offers its agent during one turn."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from .. import _json
from .._calls import Event
from .._card import Card
from .._errors import DeniedError, FailedError, HostError, NotFoundError
from .._part import Part, readable_text
from ..http import Request, Response
from ..mesh import Peer
from ..output import Level
from ._turn import Turn

Server = Callable[[Request], object]
Model = Callable[[dict[str, Any]], str | Mapping[str, object]]
Callee = Callable[[str | None, list[Part]], Turn]


@dataclass
class World:
    settings: Mapping[str, str]
    state: dict[str, bytes]
    server: Server | None
    models: Mapping[str, Model]
    agents: Mapping[str, tuple[Card, Callee]]
    topics: Collection[str]
    answers: list[list[Part]] = field(default_factory=list)
    turn: Turn = field(default_factory=Turn)
    children: dict[str, Turn] = field(default_factory=dict)
    calls: list[list[Event]] = field(default_factory=list)
    """The events that each call has left. A call is made whole when it starts."""

    def status(self, text: str) -> None:
        self.turn.statuses.append(text)

    def chunk(self, part: Part) -> None:
        self.turn.chunks.append(part)

    def artifact(self, name: str, parts: list[Part]) -> None:
        self.turn.artifacts.append((name, parts))

    def detail(self, extra: dict[str, Any]) -> None:
        self.turn.details.append(extra)

    def log(self, level: Level, text: str) -> None:
        self.turn.logs.append((level, text))

    def peers(self) -> list[Peer]:
        return [Peer(name, card) for name, (card, _) in sorted(self.agents.items())]

    def start(self, agent: str, skill: str | None, parts: list[Part]) -> str:
        if agent not in self.agents:
            raise _denied(f"the agent `{agent}`", "peers")
        child = f"child-{len(self.children) + 1}"
        self.children[child] = self.agents[agent][1](skill, parts)
        return child

    def wait(self, task_id: str) -> list[Part]:
        if task_id not in self.children:
            raise NotFoundError(f"this turn started no task `{task_id}`")
        child = self.children[task_id]
        if child.stop is not None:
            raise FailedError(child.failure or child.rejection or f"the child asked: {child.question}")
        return child.result

    def next(self, task_id: str) -> tuple[bool, list[Part]]:
        return False, self.wait(task_id)

    def answer(self, task_id: str, parts: list[Part]) -> None:
        raise NotFoundError(f"`{task_id}` has asked no question")

    def ask(self, question: list[Part]) -> list[Part]:
        if not self.answers:
            raise FailedError("no answer is left; pass `answers` to `Host`")
        self.turn.asked.append(readable_text(question))
        return self.answers.pop(0)

    def sleep(self, millis: int) -> None:
        self.turn.slept += millis / 1000

    def publish(self, topic: str, data: Part) -> None:
        if topic not in self.topics:
            raise _denied(f"the topic `{topic}`", "topics")
        self.turn.published.append((topic, data))

    def get(self, key: str) -> bytes | None:
        return self.state.get(key)

    def set(self, key: str, value: bytes, millis: int | None) -> None:
        """No time passes here, so nothing expires."""
        self.state[key] = value

    def delete(self, key: str) -> None:
        self.state.pop(key, None)

    def keys(self, prefix: str) -> list[str]:
        return sorted(key for key in self.state if key.startswith(prefix))

    def swap(self, key: str, expected: bytes | None, value: bytes, millis: int | None) -> bool:
        if self.state.get(key) != expected:
            return False
        self.state[key] = value
        return True

    def config(self, key: str) -> str | None:
        return self.settings.get(key)

    def fetch(self, request: Request) -> Response:
        if self.server is None:
            raise _denied(request.url, "http")
        reply = self.server(request)
        if isinstance(reply, Response):
            return reply
        if isinstance(reply, str | bytes):
            return Response(200, body=reply.encode() if isinstance(reply, str) else reply)
        return Response(200, [("content-type", "application/json")], _json.write(reply).encode())

    def chat(self, model: str, request: str, relay: bool) -> str:
        if model not in self.models:
            raise _denied(f"the model `{model}`", "models")
        reply = self.models[model](_json.read(request))
        message = {"role": "assistant", **({"content": reply} if isinstance(reply, str) else reply)}
        if relay and (content := message.get("content")):
            self.chunk(Part.text(str(content)))
        return _json.write(message)

    def send(self, request: Request) -> int:
        def events() -> list[Event]:
            response = self.fetch(request)
            head = (response.status, [(name.lower(), value) for name, value in response.headers])
            chunks = [Event("chunk", response.body)] if response.body else []
            return [Event("head", head), *chunks, Event("end", None)]

        return self._start_call(events)

    def start_chat(self, model: str, request: str) -> int:
        return self._start_call(lambda: [Event("reply", self.chat(model, request, False))])

    def _start_call(self, events: Callable[[], list[Event]]) -> int:
        try:
            self.calls.append(events())
        except HostError as error:
            self.calls.append([Event("failed", error)])
        return len(self.calls) - 1

    def next_event(self, open_calls: list[int], timeout: float | None) -> tuple[int, Event] | None:
        if not open_calls:
            self.turn.slept += timeout or 0
            return None
        left = self.calls[open_calls[0]]
        return open_calls[0], left.pop(0) if left else Event("failed", NotFoundError("that call is over"))

    def cancel(self, call: int) -> None:
        self.calls[call].clear()

    def clock(self) -> float:
        return self.turn.slept


def _denied(what: str, option: str) -> HostError:
    return DeniedError(f"this test has not set up {what}; pass `{option}` to `Host`")
