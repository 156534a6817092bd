import json
import subprocess
from contextlib import closing
from types import SimpleNamespace

import pytest

pytest.register_assert_rewrite("gateway")

from gateway import ROOT, Gateway, until  # noqa: E402
from model import Model  # noqa: E402


@pytest.fixture
def serve(tmp_path_factory):
    """Starts a gateway in a scratch folder, until the test ends. It takes `Gateway`'s options."""
    started = []

    def start(**options):
        started.append(Gateway(tmp_path_factory.mktemp("gateway"), **options))
        started[-1].start()
        return started[-1]

    yield start
    for gateway in started:
        gateway.kill()
        # pytest shows this only if the test failed.
        print(gateway.log[-4000:])


@pytest.fixture
def nats(tmp_path_factory):
    """The URL of a new NATS server."""
    folder = tmp_path_factory.mktemp("nats")
    program = subprocess.check_output([ROOT / "scripts/nats-server"], text=True).strip()
    flags = ["-js", "--addr", "127.0.0.1", "--port", "-1", "--store_dir", ".", "--ports_file_dir", "."]
    with subprocess.Popen([program, *flags], cwd=folder) as server:
        try:
            ports = until(
                "NATS listens", lambda: "".join(file.read_text() for file in folder.glob("*.ports"))
            )
            yield json.loads(ports)["nats"][0]
        finally:
            server.kill()


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """PEM files: `cert` and `key` for 127.0.0.1, and the `ca` that signed them."""
    folder = tmp_path_factory.mktemp("certificate")
    subprocess.run([ROOT / "scripts/need", "openssl"], check=True)
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 2"
    for rest in [
        "-subj /CN=authority -keyout ca.key -out ca.pem",
        "-subj /CN=server -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key"
        " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ]:
        subprocess.run(f"{new} {rest}".split(), cwd=folder, check=True, capture_output=True)
    return SimpleNamespace(ca=folder / "ca.pem", cert=folder / "cert.pem", key=folder / "key.pem")


@pytest.fixture
def model():
    with closing(Model()) as model:
        yield model
