"""Builds the guides' further agents. test_shell.py builds the first one of each."""

import sys

import pytest

from . import plan
from .pages import block
from .terminal import BUILD_TIMEOUT


@pytest.mark.timeout(BUILD_TIMEOUT)
@pytest.mark.parametrize("project", plan.PROJECTS.values(), ids=plan.PROJECTS)
def test_the_project_works(project, terminal):
    terminal.run(f"skep new sample --lang {project.language}")
    for source in project.sources:
        blocks = [block(source.page, excerpt).text for excerpt in source.excerpts]
        (terminal.folder / "sample" / source.path).write_text(
            "\n".join([source.before, *blocks, source.after])
        )
    terminal.environment["PYTHON"] = sys.executable
    assert project.prints in terminal.run(project.check)
