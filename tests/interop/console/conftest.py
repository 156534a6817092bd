import shutil
import subprocess
from pathlib import Path

import pytest
from gateway import TIMEOUT, Gateway
from playwright.sync_api import expect, sync_playwright

from .agents import FIXTURE, Worker
from .tab import Tab

HERE = Path(__file__).parent

expect.set_options(timeout=TIMEOUT * 1000)


def pytest_collection_finish(session):
    # Not a fixture, since a first install would count against one test's timeout.
    if any(HERE in item.path.parents for item in session.items):
        subprocess.run([HERE / "install"], check=True)


# Not for the session: Playwright holds the thread's event loop, which other packages' tests need.
@pytest.fixture(scope="package")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "there is no `chromium` on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="package")
def gateway(tmp_path_factory):
    """Serves `echo`, `weather-agent` and `fixture`. A test that needs one to itself uses `serve`."""
    gateway = Gateway(tmp_path_factory.mktemp("gateway"), agents=("echo", "weather-agent"), files=FIXTURE)
    try:
        gateway.start()
        yield gateway
    finally:
        gateway.kill()


@pytest.fixture
def worker(gateway):
    """Registers a remote agent with these skills."""
    return lambda *skills: Worker(gateway, skills)


@pytest.fixture
def tabs():
    """Those that the test has opened. It fails if any of them saw a fault."""
    tabs = []
    yield tabs
    assert [fault for tab in tabs for fault in tab.close()] == []


@pytest.fixture
def visit(browser, tabs):
    """Opens a view of a gateway's console, and gives the page. It takes a browser context's options."""

    def open_tab(gateway, view="", **options):
        tabs.append(Tab(browser, gateway.url, **options))
        tabs[-1].page.goto(f"/#/{view}")
        return tabs[-1].page

    return open_tab
