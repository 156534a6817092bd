"""Language models that the operator has configured, and lists in `allow.llm`."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from . import _checks, _host, _json
from ._errors import FailedError, OverLimitError
from ._tools import Toolbox
from .mesh import Peer

__all__ = ["chat", "run"]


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
    request = _json.write({**options, "messages": _conversation(messages, system)})
    reply = _host.imports().chat(_checks.text(model, "a model's name"), request, bool(relay))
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
    max_rounds: int = 10,
    **options: object,
) -> str:
    """Runs a model until it stops calling tools, and returns its last text.

    A tool is a function such as a skill could be, or a `mesh.Peer`, which brings all its skills. The
    model is told of a bad argument, a `Reject`, a `Fail` and a `HostError`, and can try again. A
    question goes to the task's caller, and the run goes on with the answer. Any other exception
    ends the run. So does `OverLimitError`, after `max_rounds` replies.

    Of more than 128 tools, the model is offered those that best match the user's message, and one
    with which it can search the rest.
    """
    toolbox = Toolbox(tools)
    conversation = _conversation(messages, system)
    asked = [message.get("content") for message in conversation if message.get("role") == "user"]
    toolbox.look_for(str(asked[-1]) if asked else "")
    for rounds_left in reversed(range(max_rounds)):
        if offered := toolbox.offered():
            options["tools"] = offered
        reply = chat(conversation, model=model, system=None, relay=relay, **options)
        calls = reply.get("tool_calls")
        if not calls:
            return str(reply.get("content") or reply.get("refusal") or "")
        if not isinstance(calls, list) or not all(isinstance(call, dict) for call in calls):
            raise FailedError(f"the tool calls of `{model}` are not a list of objects")
        # Tools have effects, so none runs unless the model will see its result.
        if rounds_left:
            conversation += [reply, *toolbox.answer(calls)]
            # A forced choice would never let the model finish.
            options.pop("tool_choice", None)
    raise OverLimitError(f"`{model}` still called tools after {max_rounds} rounds; `max_rounds` allows more")


def _conversation(
    messages: str | Iterable[Mapping[str, object]], system: str | None
) -> list[Mapping[str, object]]:
    opening = [] if system is None else [{"role": "system", "content": system}]
    return [*opening, *([{"role": "user", "content": messages}] if isinstance(messages, str) else messages)]
