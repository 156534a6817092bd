"""Between the SDK's types and the generated bindings."""

from typing import Any

from wit_world.imports import types

from .. import _checks, _json
from .._card import Card, Skill
from .._errors import DeniedError, FailedError, HostError, NotFoundError, OverLimitError
from .._part import Part
from .._task import Message, Task

_ERRORS: dict[type, type[HostError]] = {
    types.HostError_Denied: DeniedError,
    types.HostError_NotFound: NotFoundError,
    types.HostError_OverLimit: OverLimitError,
    types.HostError_Failed: FailedError,
}


def lift_error(error: types.HostError) -> HostError:
    return _ERRORS[type(error)](error.value)


def _lift_object(json: str | None) -> dict[str, Any] | None:
    return None if json is None else _json.read_object(json)


def _lower_object(value: dict[str, Any] | None) -> str | None:
    return None if value is None else _json.write(value)


def lift_part(part: types.Part) -> Part:
    content, extra = part.content, _lift_object(part.extra)
    if type(content) is types.Content_Text:
        return Part("text", content.value, part.media_type, part.name, extra)
    if type(content) is types.Content_Data:
        return Part("data", _json.read(content.value), part.media_type, part.name, extra)
    kind_is_url = type(content) is types.Content_Url
    return Part("url" if kind_is_url else "bytes", content.value, part.media_type, part.name, extra)


def lower_part(part: Part) -> types.Part:
    content: types.Content
    if part.kind == "text":
        content = types.Content_Text(_checks.text(part.content, "a part's text"))
    elif part.kind == "data":
        content = types.Content_Data(_json.write(part.content))
    elif part.kind == "bytes":
        content = types.Content_Bytes(_checks.binary(part.content, "a part's bytes"))
    elif part.kind == "url":
        content = types.Content_Url(_checks.text(part.content, "a part's URL"))
    else:
        raise ValueError(f"a part's kind is text, data, bytes or url, not {part.kind!r}")
    media_type = _checks.optional_text(part.media_type, "a part's media type")
    name = _checks.optional_text(part.name, "a part's name")
    return types.Part(content, media_type, name, _lower_object(part.extra))


def lift_parts(parts: list[types.Part]) -> list[Part]:
    return [lift_part(part) for part in parts]


def lower_parts(parts: list[Part]) -> list[types.Part]:
    return [lower_part(part) for part in parts]


def _lift_message(message: types.Message) -> Message:
    parts, extra = lift_parts(message.parts), _lift_object(message.extra) or {}
    return Message("user" if message.role is types.Role.USER else "agent", parts, extra)


def lift_task(task: types.Task) -> Task:
    history, extra = [_lift_message(message) for message in task.history], _lift_object(task.extra) or {}
    return Task(task.id, task.context_id, task.method, task.skill, lift_parts(task.parts), history, extra)


def _lift_skill(skill: types.Skill) -> Skill:
    schemas = _lift_object(skill.input_schema), _lift_object(skill.output_schema)
    extra = _lift_object(skill.extra) or {}
    return Skill(skill.id, skill.name, skill.description, skill.tags, skill.examples, *schemas, extra)


def _lower_skill(skill: Skill) -> types.Skill:
    schemas = _lower_object(skill.input_schema), _lower_object(skill.output_schema)
    description, extra = _checks.text(skill.description, "a description"), _lower_object(skill.extra or None)
    return types.Skill(skill.id, skill.name, description, skill.tags, skill.examples, *schemas, extra)


def lift_card(card: types.AgentCard) -> Card:
    skills = [_lift_skill(skill) for skill in card.skills]
    return Card(card.description, card.version, skills, _lift_object(card.extra) or {})


def lower_card(card: Card) -> types.AgentCard:
    skills = [_lower_skill(skill) for skill in card.skills]
    return types.AgentCard(card.description, card.version, skills, _lower_object(card.extra or None))
