"""What needs no gateway: links, the table of pages, and that no example is forgotten."""

import json
import re

import pytest

from . import plan
from .pages import BLOCKS, PAGES, Page, block


def test_every_block_is_checked_or_listed_with_a_reason():
    sources = [source for project in plan.PROJECTS.values() for source in project.sources]
    in_projects = [(source.page, excerpt) for source in sources for excerpt in source.excerpts]
    named = [*plan.BLOCKS_NOT_RUN, *plan.PROJECT_FILES, *plan.CLIENTS, plan.UNIT, plan.NGINX, *in_projects]
    known = {block(*name) for name in named}
    forgotten = [each for each in BLOCKS if each.language not in ("sh", "toml", "json") and each not in known]
    assert not forgotten, f"add these to plan.py: {', '.join(map(str, forgotten))}"


def test_every_command_that_is_listed_as_not_run_exists():
    for page, start in plan.COMMANDS_NOT_RUN:
        assert any(command.text.startswith(start) for command in PAGES[page].commands), (page, start)


@pytest.mark.parametrize("example", [each for each in BLOCKS if each.language == "json"], ids=str)
def test_the_json_parses(example):
    json.loads(example.text)


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_links_lead_somewhere(page):
    def resolves(link):
        path, _, anchor = link.partition("#")
        target = page.path.parent / path if path else page.path
        return target.exists() and (not anchor or anchor in Page(target).anchors)

    assert [link for link in page.links if not re.match(r"\w+:", link) and not resolves(link)] == []


def test_the_readme_lists_every_page():
    rows = [line for line in PAGES["README.md"].prose.splitlines() if line.startswith("|")]
    listed = {name for row in rows for name in re.findall(r"\(docs/([\w-]+\.md)\)", row)}
    assert set(PAGES) - listed == {"README.md"}
