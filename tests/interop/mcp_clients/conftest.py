import subprocess
from pathlib import Path

import pytest
from gateway import Gateway, secret

from .routes import FIXTURE, LEGACY, MODERN, every_agent, one_agent, relay, stdio

HERE = Path(__file__).parent


def pytest_collection_finish(session):
    # Not a fixture, since a first install would count against one test's timeout.
    if any(HERE in item.path.parents for item in session.items):
        subprocess.run([HERE / "install"], check=True)


@pytest.fixture
def anyio_backend():
    return "asyncio"


def shared(tmp_path_factory, **options):
    gateway = Gateway(tmp_path_factory.mktemp("gateway"), files=FIXTURE, **options)
    try:
        gateway.start()
        yield gateway
    finally:
        gateway.kill()


@pytest.fixture(scope="package")
def gateway(tmp_path_factory):
    """Serves `echo` and `fixture`. Tests share it, so one that changes its agents uses `serve`."""
    yield from shared(tmp_path_factory)


@pytest.fixture(scope="package")
def guarded(tmp_path_factory):
    """The same, with keys."""
    yield from shared(tmp_path_factory, keys={"ann": "", "bob": "", "narrow": "agents = ['echo']"})


@pytest.fixture(params=[LEGACY, MODERN])
def revision(request):
    return request.param


@pytest.fixture(params=["all", "one", "all-with-key", "one-with-key", "stdio", "relay", "relay-with-key"])
def any_route(request, gateway, guarded):
    return {
        "all": every_agent(gateway),
        "one": one_agent(gateway),
        "all-with-key": every_agent(guarded, secret("ann")),
        "one-with-key": one_agent(guarded, secret("ann")),
        "stdio": stdio(gateway),
        "relay": relay(gateway),
        "relay-with-key": relay(guarded, secret("ann")),
    }[request.param]


@pytest.fixture
def route(any_route, revision):
    return any_route.speaking(revision)


@pytest.fixture
async def client(route):
    async with route.connect() as client:
        yield client
