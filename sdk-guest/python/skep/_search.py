"""Finds the tools that suit a request, when there are more than a model can be offered."""

import re
from collections import Counter

MAX_TOOLS = 128
"""The most that OpenAI's API takes."""

NAME = "skep_find_tools"
DECLARATION = {
    "name": NAME,
    "description": "Finds more tools, by a few keywords. Use it when none of those offered fits.",
    "parameters": {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]},
}

# Words are compared by this many letters, so that "invoices" finds "invoice".
_STEM = 5
_WORD = re.compile(r"[^\W_]+")


def _stems(text: str) -> set[str]:
    return {word[:_STEM] if word.isalpha() else word for word in _WORD.findall(text.lower())}


def scores(query: str, texts: list[str]) -> list[int]:
    """How well each of `texts` matches `query`. A word counts for more, the fewer texts have it."""
    wanted = _stems(query)
    matches = [_stems(text) & wanted for text in texts]
    counts = Counter(word for words in matches for word in words)
    return [sum(len(texts) // counts[word] for word in words) for words in matches]
