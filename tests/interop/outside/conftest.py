import subprocess
from pathlib import Path

import pytest
from a2a_clients import sdk

pytest.register_assert_rewrite("outside.steps")

HERE = Path(__file__).parent


def pytest_collection_finish(session):
    # Not a fixture, since a first install would count against one test's timeout.
    if any(HERE in item.path.parents for item in session.items):
        subprocess.run([HERE.parent / "mcp_clients/install"], check=True)
        sdk.python_0_3()


@pytest.fixture
def anyio_backend():
    return "asyncio"
