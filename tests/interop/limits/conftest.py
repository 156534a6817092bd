import shutil
import subprocess

import pytest
from gateway import ROOT

pytest.register_assert_rewrite("limits.edges")

from .edges import GUESTS, CappedGateway  # noqa: E402
from .outside import Outside  # noqa: E402


@pytest.fixture(scope="package")
def shared(tmp_path_factory):
    """A gateway with the default limits. Tests keep apart by unique names."""
    guests = {name: GUESTS / f"{name}.wasm" for name in ["fixture", "mcp-fixture"]}
    if missing := [name for name, file in guests.items() if not file.exists()]:
        subprocess.run([ROOT / "scripts/build-guests", *missing], check=True)
    files = {f"agents/{file.name}": file for file in guests.values()}
    gateway = CappedGateway(tmp_path_factory.mktemp("gateway"), files=files)
    try:
        gateway.start()
        yield gateway
    finally:
        gateway.kill()


@pytest.fixture
def gateway(shared):
    yield shared
    shared.assert_unharmed()


@pytest.fixture
def limited(tmp_path_factory, shared):
    """Starts a gateway for one test, from the text of skep.toml and that of fixture.toml."""
    started = []

    def start(settings="", *, fixture="", files=None, **options):
        files = {
            "agents/fixture.wasm": GUESTS / "fixture.wasm",
            "agents/fixture.toml": fixture,
            **(files or {}),
        }
        gateway = CappedGateway(tmp_path_factory.mktemp("gateway"), settings=settings, files=files, **options)
        # Compiling would take longer than the test.
        shutil.copytree(shared.folder / ".skep/cache", gateway.folder / ".skep/cache")
        started.append(gateway)
        gateway.start()
        return gateway

    yield start
    try:
        for gateway in started:
            gateway.assert_unharmed()
    finally:
        for gateway in started:
            gateway.kill()


@pytest.fixture
def outside():
    with Outside() as server:
        yield server
