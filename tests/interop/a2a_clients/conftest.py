import subprocess
from functools import cache
from itertools import product

import pytest
from gateway import ROOT, Gateway, secret

pytest.register_assert_rewrite("a2a_clients.messages", "a2a_clients.wire")

from . import sdk  # noqa: E402
from .peers import Webhooks  # noqa: E402
from .wire import Wire  # noqa: E402

BINDINGS = ["JSONRPC", "HTTP+JSON"]
CLIENTS = [*product([sdk.python_1, sdk.node], BINDINGS), (sdk.python_1, "GRPC")]


@pytest.fixture(scope="package")
def webhooks():
    """A receiver that the shared gateways may reach."""
    with Webhooks() as receiver:
        yield receiver


@pytest.fixture(scope="package")
def shared(tmp_path_factory, webhooks):
    """Gives the one gateway with auth, or the one without. Tests keep apart by unique names."""
    fixture = ROOT / "target/guests/out/fixture.wasm"
    if not fixture.exists():
        subprocess.run([ROOT / "scripts/build-guests", "fixture"], check=True)
    started = []

    @cache
    def start(*, auth):
        gateway = Gateway(
            tmp_path_factory.mktemp("gateway"),
            agents=["echo", "weather-agent"],
            files={"agents/fixture.wasm": fixture},
            settings=f"[tasks]\nsync_wait = '200ms'\n[webhooks]\nallow = ['{webhooks.origin}']",
            keys={"alice": "", "bob": "", "narrow": "agents = ['echo']"} if auth else None,
        )
        started.append(gateway)
        gateway.start()
        return gateway

    yield start
    for gateway in started:
        gateway.kill()


@pytest.fixture(scope="package")
def driver():
    """Gives the one process of an SDK, which it installs first."""
    started = []

    @cache
    def start(install):
        started.append(subprocess.Popen(install(), stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture(params=[False, True], ids=["open", "auth"])
def auth(request):
    return request.param


@pytest.fixture(params=BINDINGS)
def binding(request):
    return request.param


@pytest.fixture(params=CLIENTS, ids=lambda client: f"{client[0].__name__}-{client[1]}")
def client(request, driver, shared, auth):
    install, binding = request.param
    return sdk.Client(driver(install), shared(auth=auth), binding, secret("alice") if auth else None)


@pytest.fixture
def client_0_3(driver, shared, auth):
    return sdk.Client(driver(sdk.python_0_3), shared(auth=auth), "JSONRPC", secret("alice") if auth else None)


@pytest.fixture
def gateway(shared):
    return shared(auth=False)


@pytest.fixture
def wire(gateway, binding):
    return Wire(gateway, binding)
