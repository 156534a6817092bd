"""The descriptions in a function's docstring."""

import re

_SECTION = re.compile(
    r"(Args|Arguments|Parameters|Returns|Yields|Raises):|:(param|type|returns?|rtype|raises)\b.*"
)
_GOOGLE = re.compile(r"(\w+)(?: \(.*?\))?:\s*(.*)")
_SPHINX = re.compile(r":param (?:.+? )??(\w+):\s*(.*)")


def parse(docstring: str) -> tuple[str, dict[str, str]]:
    """The function's description, and those of its parameters, in Google's style or in Sphinx's."""
    lines = docstring.splitlines()
    end = next((index for index, line in enumerate(lines) if _SECTION.fullmatch(line.strip())), len(lines))
    parameters: dict[str, str] = {}
    in_arguments, name, name_indent = False, None, 0
    for line in lines[end:]:
        text, indent = line.strip(), len(line) - len(line.lstrip())
        if not text:
            continue
        if name and indent > name_indent:
            parameters[name] = f"{parameters[name]} {text}".strip()
        elif entry := _SPHINX.fullmatch(text) or (
            _GOOGLE.fullmatch(text) if in_arguments and indent else None
        ):
            name, name_indent = entry[1], indent
            parameters[entry[1]] = entry[2]
        else:
            in_arguments, name = text in ("Args:", "Arguments:", "Parameters:"), None
    return "\n".join(lines[:end]).strip(), parameters
