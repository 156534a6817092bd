import subprocess
from pathlib import Path

import pytest

pytest.register_assert_rewrite("manual.pages", "manual.terminal")

from .terminal import Terminal  # noqa: E402

HERE = Path(__file__).parent


def pytest_collection_finish(session):
    # Not a fixture, since a first install would count against one test's timeout.
    if any(HERE in item.path.parents for item in session.items):
        subprocess.run([HERE / "install"], check=True)


@pytest.fixture
def terminal(tmp_path):
    terminal = Terminal(tmp_path)
    yield terminal
    terminal.close()
