"""What an agent says about itself."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(slots=True)
class Skill:
    """One thing that an agent can do. MCP clients see it as a tool."""

    id: str
    name: str = ""
    description: str = ""
    tags: list[str] = field(default_factory=list)
    examples: list[str] = field(default_factory=list)
    input_schema: dict[str, Any] | None = None
    """Without one the skill takes plain text."""
    output_schema: dict[str, Any] | None = None
    extra: dict[str, Any] = field(default_factory=dict)


@dataclass(slots=True)
class Card:
    """An agent's description and skills. Its name is its file's name."""

    description: str
    version: str = "0.1.0"
    skills: list[Skill] = field(default_factory=list)
    extra: dict[str, Any] = field(default_factory=dict)
