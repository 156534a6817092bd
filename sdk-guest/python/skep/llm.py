"""Language models that the operator has configured, and lists in `allow.llm`."""

from collections.abc import Callable, Generator, Iterable, Mapping
from typing import Any

from . import _checks, _conversation, _host, _json
from ._calls import Call, Shared
from ._errors import FailedError, OverLimitError
from ._tools import Toolbox
from .mesh import Peer

__all__ = ["Pending", "chat", "run", "start"]


def chat(
    messages: str | Iterable[Mapping[str, object]],
    *,
    model: str = "default",
    system: str | None = None,
    relay: bool = False,
    **options: object,
) -> dict[str, Any]:
    """Sends a prompt or chat-completions messages, and returns the reply's message, tool calls included.

    With `relay`, the reply's text is appended to the task's result as it arrives. `options` are
    further fields of the request, such as `temperature`.
    """
    request = _json.write({**options, "messages": _messages(messages, system)})
    reply = _host.imports().chat(_checks.text(model, "a model's name"), request, bool(relay))
    return _message(model, reply)


class Pending:
    """A model call that is under way. `wait()` or `await` gives the reply's message."""

    def __init__(self, model: str, request: str) -> None:
        self._model = model
        self._call = Call(_host.imports().start_chat(model, request))
        self._reply: Shared[dict[str, Any]] = Shared()

    def wait(self, timeout: float | None = None) -> dict[str, Any]:
        """After `timeout` seconds it raises `TimeoutError`, and the call goes on."""
        return _message(self._model, self._call.next(timeout).value)

    def __await__(self) -> Generator[Any, None, dict[str, Any]]:
        async def reply() -> dict[str, Any]:
            event = await self._call.next_async()
            return _message(self._model, event.value)

        return self._reply.await_once(reply)

    def cancel(self) -> None:
        """What the model has done so far is still counted."""
        self._call.cancel()


def start(
    messages: str | Iterable[Mapping[str, object]],
    *,
    model: str = "default",
    system: str | None = None,
    **options: object,
) -> Pending:
    """Like `chat`, but returns at once. Calls run side by side."""
    request = _json.write({**options, "messages": _messages(messages, system)})
    return Pending(_checks.text(model, "a model's name"), request)


def _message(model: str, reply: str) -> dict[str, Any]:
    message = _json.read_object(reply)
    if message is None:
        raise FailedError(f"the reply of `{model}` is not a JSON object")
    return message


def run(
    messages: str | Iterable[Mapping[str, object]],
    *,
    tools: Iterable[Callable[..., object] | Peer] = (),
    model: str = "default",
    system: str | None = None,
    relay: bool = False,
    remember: bool = False,
    max_rounds: int = 10,
    **options: object,
) -> str:
    """Runs a model until it stops calling tools, and returns its last text.

    A tool is a function such as a skill could be, or a `mesh.Peer`, which brings all its skills. The
    model is told of a bad argument, a `Reject`, a `Fail` and a `HostError`, and can try again. A
    question goes to the task's caller, and the run goes on with the answer. Any other exception
    ends the run. So does `OverLimitError`, after `max_rounds` replies.

    With `remember`, it continues the conversation of the task's context, and adds this exchange to it.

    Of more than 128 tools, the model is offered those that best match the user's message, and one
    with which it can search the rest.
    """
    toolbox = Toolbox(tools)
    given = _messages(messages, system)
    conversation = _conversation.recall(given) if remember else list(given)
    asked = [message.get("content") for message in conversation if message.get("role") == "user"]
    toolbox.look_for(str(asked[-1]) if asked else "")
    for rounds_left in reversed(range(max_rounds)):
        if offered := toolbox.offered():
            options["tools"] = offered
        reply = chat(conversation, model=model, system=None, relay=relay, **options)
        calls = reply.get("tool_calls")
        if not calls:
            answer = str(reply.get("content") or reply.get("refusal") or "")
            if remember:
                _conversation.remember(given, answer)
            return answer
        if not isinstance(calls, list) or not all(isinstance(call, dict) for call in calls):
            raise FailedError(f"the tool calls of `{model}` are not a list of objects")
        # Tools have effects, so none runs unless the model will see its result.
        if rounds_left:
            conversation += [reply, *toolbox.answer(calls)]
            # A forced choice would never let the model finish.
            options.pop("tool_choice", None)
    raise OverLimitError(f"`{model}` still called tools after {max_rounds} rounds; `max_rounds` allows more")


def _messages(
    messages: str | Iterable[Mapping[str, object]], system: str | None
) -> list[Mapping[str, object]]:
    opening = [] if system is None else [{"role": "system", "content": system}]
    return [*opening, *([{"role": "user", "content": messages}] if isinstance(messages, str) else messages)]
