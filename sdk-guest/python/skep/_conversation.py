"""What `llm.run` remembers of a context: the user's messages and the model's answers.

Each SDK keeps it alike.
"""

from collections.abc import Mapping

from . import _host, _json, state

Messages = list[Mapping[str, object]]

_LIFE_SECONDS = 7 * 24 * 60 * 60
_MAX_BYTES = 32 << 10


def _key() -> str:
    return f"conversation/{_host.task().context_id}"


def recall(messages: Messages) -> Messages:
    """The messages, with the earlier ones after their instructions."""
    instructions = [message for message in messages if message.get("role") in ("system", "developer")]
    others = [message for message in messages if message not in instructions]
    return [*instructions, *state.get_json(_key(), []), *others]


def remember(messages: Messages, answer: str) -> None:
    question = "\n\n".join(_text_of(message) for message in messages if message.get("role") == "user")
    exchange = [
        {"role": "user", "content": _shortened(question)},
        {"role": "assistant", "content": _shortened(answer)},
    ]
    # Another task of the same context may write first.
    while True:
        stored = state.get(_key())
        kept = [*_json.read((stored or b"[]").decode()), *exchange]
        while len(kept) > 2 and len(_json.write(kept).encode()) > _MAX_BYTES:
            del kept[:2]
        if state.swap(_key(), stored, _json.write(kept), ttl=_LIFE_SECONDS):
            return


def _text_of(message: Mapping[str, object]) -> str:
    content = message.get("content") or ""
    return "".join(block.get("text", "") for block in content) if isinstance(content, list) else str(content)


def _shortened(text: str) -> str:
    """One long message shouldn't push out all the others."""
    return text.encode(errors="replace")[: _MAX_BYTES // 4].decode(errors="ignore")
