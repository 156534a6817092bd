"""The real host's functions."""

import math
import time
from collections.abc import Callable
from typing import Any, TypeVar, TypeVarTuple

from componentize_py_types import Err
from wit_world.imports import calls, config, http, llm, mesh, output, pause, state

from .. import _json
from .._calls import Event
from .._part import Part
from ..http import Request, Response
from ..mesh import Peer
from ..output import Level
from . import convert

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

_LEVELS = {level.name.lower(): level for level in output.Level}


def _call(function: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    try:
        return function(*arguments)
    except Err as error:
        failure = convert.lift_error(error.value)
    raise failure


def _lower_request(request: Request) -> http.Request:
    return http.Request(request.method, request.url, request.headers, request.body)


def _lift_event(event: calls.Event) -> Event:
    match event:
        case calls.Event_Head(head):
            return Event("head", (head.status, head.headers))
        case calls.Event_Chunk(chunk):
            return Event("chunk", chunk)
        case calls.Event_Reply(message):
            return Event("reply", message)
        case calls.Event_Failed(error):
            return Event("failed", convert.lift_error(error))
    return Event("end", None)


class Gateway:
    def status(self, text: str) -> None:
        output.status(text)

    def chunk(self, part: Part) -> None:
        output.chunk(convert.lower_part(part))

    def artifact(self, name: str, parts: list[Part]) -> None:
        output.artifact(name, convert.lower_parts(parts))

    def detail(self, extra: dict[str, Any]) -> None:
        output.detail(_json.write(extra))

    def log(self, level: Level, text: str) -> None:
        output.log(_LEVELS[level], text)

    def peers(self) -> list[Peer]:
        return [Peer(peer.name, convert.lift_card(peer.card)) for peer in mesh.peers()]

    def start(self, agent: str, skill: str | None, parts: list[Part]) -> str:
        return _call(mesh.start, agent, skill, convert.lower_parts(parts))

    def wait(self, task_id: str) -> list[Part]:
        return convert.lift_parts(_call(mesh.wait, task_id))

    def next(self, task_id: str) -> tuple[bool, list[Part]]:
        reply = _call(mesh.next, task_id)
        return isinstance(reply, mesh.Reply_Asked), convert.lift_parts(reply.value)

    def answer(self, task_id: str, parts: list[Part]) -> None:
        _call(mesh.answer, task_id, convert.lower_parts(parts))

    def ask(self, question: list[Part]) -> list[Part]:
        return convert.lift_parts(_call(pause.ask, convert.lower_parts(question)))

    def sleep(self, millis: int) -> None:
        _call(pause.sleep, millis)

    def publish(self, topic: str, data: Part) -> None:
        _call(mesh.publish, topic, convert.lower_part(data))

    def get(self, key: str) -> bytes | None:
        return _call(state.get, key)

    def set(self, key: str, value: bytes, millis: int | None) -> None:
        if millis is None:
            _call(state.set, key, value)
        else:
            _call(state.set_for, key, value, millis)

    def delete(self, key: str) -> None:
        _call(state.delete, key)

    def keys(self, prefix: str) -> list[str]:
        return _call(state.keys, prefix)

    def swap(self, key: str, expected: bytes | None, value: bytes, millis: int | None) -> bool:
        if millis is None:
            return _call(state.swap, key, expected, value)
        return _call(state.swap_for, key, expected, value, millis)

    def config(self, key: str) -> str | None:
        return config.get(key)

    def fetch(self, request: Request) -> Response:
        response = _call(http.fetch, _lower_request(request))
        return Response(response.status, response.headers, response.body)

    def chat(self, model: str, request: str, relay: bool) -> str:
        return _call(llm.chat, model, request, relay)

    def send(self, request: Request) -> int:
        return _call(calls.send, _lower_request(request))

    def start_chat(self, model: str, request: str) -> int:
        return _call(calls.chat, model, request)

    def next_event(self, open_calls: list[int], timeout: float | None) -> tuple[int, Event] | None:
        nanoseconds = None if timeout is None else math.ceil(min(max(timeout, 0) * 1e9, 2**63))
        found = calls.next(open_calls, nanoseconds)
        return None if found is None else (found[0], _lift_event(found[1]))

    def cancel(self, call: int) -> None:
        calls.cancel(call)

    def clock(self) -> float:
        return time.monotonic()


GATEWAY = Gateway()
