"""Reads the manual's pages: their fenced blocks, the commands in those, and their links."""

import re
import shlex
from dataclasses import dataclass, field
from pathlib import Path

from gateway import ROOT

FENCE = re.compile(
    r"^(?P<indent> *)(?P<fence>`{3,}|~{3,})(?P<language>.*)\n(?P<text>(?:.*\n)*?) *(?P=fence)$", re.M
)
ADDRESS = re.compile(r"(?:localhost|127\.0\.0\.1):10105")


@dataclass(frozen=True)
class Block:
    page: str
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"

    def text_for(self, gateway):
        return ADDRESS.sub(gateway.address, self.text)


@dataclass
class Command:
    """One command of a shell block. Comments below it are its output, and one beside it is a remark."""

    block: Block
    text: str
    output: list[str] = field(default_factory=list)

    @property
    def words(self):
        lexer = shlex.shlex(self.text.replace("\\\n", " "), posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        return list(lexer)

    @property
    def is_whole(self):
        try:
            return not self.text.endswith("\\") and self.words[-1] not in ("|", "&&", "||")
        except ValueError:
            return False

    def accepts(self, printed):
        """`…` stands for any text. White space is ignored, so that a page may wrap a long line."""
        pieces = "".join("".join(self.output).split()).split("…")
        return not self.output or re.fullmatch(".*".join(map(re.escape, pieces)), "".join(printed.split()))


class Page:
    def __init__(self, path: Path):
        self.path, self.name = path, path.name
        source = path.read_text()
        self.prose = FENCE.sub("", source)
        self.blocks = [
            Block(
                self.name,
                source.count("\n", 0, fence.start()) + 1,
                fence["language"].strip(),
                re.sub(rf"(?m)^{fence['indent']}", "", fence["text"]),
            )
            for fence in FENCE.finditer(source)
        ]

    def block(self, excerpt):
        """The one block that holds `excerpt`."""
        found = [block for block in self.blocks if excerpt in block.text]
        assert len(found) == 1, f"{len(found)} blocks of {self.name} hold {excerpt!r}"
        return found[0]

    def section(self, heading):
        """The prose under `heading`, up to the next heading."""
        return re.search(rf"(?ms)^#+ {re.escape(heading)}\n(.*?)(?=^#|\Z)", self.prose)[1]

    def table(self, heading, first_column):
        """The rows of the table under `heading` that begins with `first_column`, each as its cells."""
        rows = re.search(rf"(?m)^\| {first_column} \|.*\n.*\n((?:\|.*\n)+)", self.section(heading))[1]
        return [re.split(r"(?<!\\)\|", row)[1:-1] for row in rows.splitlines()]

    @property
    def commands(self):
        commands = []
        for block in (block for block in self.blocks if block.language == "sh"):
            for line in block.text.splitlines():
                last = commands[-1] if commands and commands[-1].block is block else None
                if last and not last.is_whole:
                    last.text += f"\n{line}"
                elif line.startswith("#"):
                    assert last, f"{block} begins with a comment, which would be a command's output"
                    last.output.append(line.removeprefix("#"))
                elif line.strip():
                    commands.append(Command(block, line))
        return commands

    @property
    def links(self):
        text = re.sub(r"(`+).+?\1", "code", self.prose)
        return re.findall(r"\]\(([^)\s]+)\)", text) + re.findall(r'(?:src|srcset|href)="([^"]+)"', text)

    @property
    def anchors(self):
        """As GitHub makes them from the headings."""
        anchors = set()
        for heading in re.findall(r"(?m)^#+ (.+)$", self.prose):
            slug = re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-")
            repeats = (f"{slug}-{count}" if count else slug for count in range(len(anchors) + 1))
            anchors.add(next(anchor for anchor in repeats if anchor not in anchors))
        return anchors


PAGES = {path.name: Page(path) for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
BLOCKS = [block for page in PAGES.values() for block in page.blocks]


def codes(text):
    """The code spans in `text`."""
    return re.findall(r"`([^`]+)`", text)


def block(page, excerpt):
    return PAGES[page].block(excerpt)
