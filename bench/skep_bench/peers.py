"""skep against workerd and Restate, each on its default settings.

They run in a network namespace that has only loopback, since Restate looks for a newer release of itself
even with its telemetry off.
"""

import json
import shutil
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path

from .figure import Figure, ratio
from .load import RATE, ROUND_SECONDS, ROUNDS, post, wrk
from .servers import ECHO, FIXTURE, ROOT, Server, home, running, skep, until

TOOLS = ROOT / "target/bench-peers"
STEPS = 10


def _install() -> None:
    subprocess.run([ROOT / "scripts/need", "npm", "ip=iproute2"], check=True)
    shutil.copytree(ROOT / "bench/peers", TOOLS, dirs_exist_ok=True)
    # One of the packages would report its installation from a script.
    flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--no-package-lock", "--silent"]
    subprocess.run(["npm", "install", *flags], cwd=TOOLS, check=True)


def _program(name: str) -> str:
    """The native one. npm's own command is a wrapper, which would leave it running."""
    [path] = TOOLS.glob(f"node_modules/@*/*-linux-*/bin/{name}")
    return str(path)


def _free_addresses(count: int) -> list[str]:
    with ExitStack() as stack:
        listeners = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [f"127.0.0.1:{listener.getsockname()[1]}" for listener in listeners]


def _succeeds(action: Callable[[], object]) -> bool:
    try:
        action()
    except (OSError, RuntimeError):
        return False
    return True


@contextmanager
def _workerd() -> Iterator[Server]:
    [address] = _free_addresses(1)
    command = [_program("workerd"), "serve", "workerd.capnp", "--socket-addr", f"http={address}"]
    with running(command, TOOLS, address=address) as server:
        until(lambda: _succeeds(lambda: server.call("echo", "hello")), 30)
        yield server


@contextmanager
def _restate(node: str) -> Iterator[Server]:
    ingress, admin, fabric = _free_addresses(3)
    settings = {
        "RESTATE_DISABLE_TELEMETRY": "true",
        "RESTATE_LISTEN_MODE": "tcp",
        "RESTATE_INGRESS__BIND_ADDRESS": ingress,
        "RESTATE_ADMIN__BIND_ADDRESS": admin,
        "RESTATE_BIND_ADDRESS": fabric,
        "RESTATE_ADVERTISED_ADDRESS": f"http://{fabric}",
        # By default both log several lines for each call.
        "RESTATE_LOG_FILTER": "warn",
        "RESTATE_LOGGING": "WARN",
    }
    with (
        home({}) as folder,
        running([node, "service.js"], TOOLS, settings) as service,
        running([_program("restate-server")], folder, settings, ingress) as server,
    ):
        registry = server.at(admin)
        until(lambda: _succeeds(lambda: registry.request("/deployments", {"uri": service.url})), 120)
        until(lambda: _succeeds(lambda: server.request("/bench/echo", {"message": "hello"})), 120)
        yield server


def _rounds(*loads: Callable[[int], float]) -> list[list[float]]:
    """Each load's rate in each round, after one to warm up."""
    return [[load(ROUND_SECONDS) for load in loads] for _ in range(1 + ROUNDS)][1:]


def _measure(node: str) -> Iterator[Figure]:
    files: dict[str, Path] = {"agents/echo.wasm": ECHO, "agents/fixture.wasm": FIXTURE}
    steps = {"targetAgent": "fixture", "message": f"increments {STEPS}"}
    with skep(files) as own, _workerd() as workerd:
        rounds = _rounds(lambda time: wrk(own, time).rate, lambda time: wrk(workerd, time).rate)
    yield ratio("Sync `echo` against workerd's", rounds, "times", RATE, at_least=1.8)

    with skep(files) as own, _restate(node) as restate:
        if restate.request("/bench/steps", {"steps": STEPS})["data"] != own.call("fixture", steps["message"]):
            raise RuntimeError("the two did not take the same steps")
        echoes = _rounds(
            lambda time: wrk(own, time).rate,
            lambda time: post(restate, "/bench/echo", {"message": "hello"}, time, 64).rate,
        )
        stepped = _rounds(
            lambda time: post(own, "/a2a/tasks", steps, time, 64).rate,
            lambda time: post(restate, "/bench/steps", {"steps": STEPS}, time, 64).rate,
        )
        if own.count("FAILED"):
            raise RuntimeError("some tasks failed")
    yield ratio("Sync `echo` against Restate's", echoes, "times", RATE, at_least=25)
    yield ratio(f"A task of {STEPS} journaled steps against Restate's", stepped, "times", RATE, at_least=10)


def peers() -> Iterator[Figure]:
    _install()
    node = subprocess.check_output([ROOT / "scripts/node-22"], text=True).strip()
    isolated = ["unshare", "--user", "--map-root-user", "--net", sys.executable, "-m", __name__, node]
    for line in subprocess.check_output(isolated, text=True).splitlines():
        yield Figure(**json.loads(line))


if __name__ == "__main__":
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    for figure in _measure(sys.argv[1]):
        print(json.dumps(asdict(figure)))
