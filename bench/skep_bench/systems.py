"""Other systems: gRPC against JSON-RPC, a call through skep to an MCP server, and a Kafka source."""

import http.client
import json
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from .figure import Figure, ratio
from .load import RATE, ROUND_SECONDS, ROUNDS, milliseconds
from .servers import ECHO, ROOT, Server, home, skep, until
from .standards import A2A, CONNECTIONS, ECHO_SERVERS, MCP_2026, TOOLS, Call, echo_server, install

KEEP_ALL = "[tasks]\nmax_finished = 100000000\n"


def _field(number: int, content: bytes) -> bytes:
    """A Protobuf field of under 128 bytes."""
    return bytes([number << 3 | 2, len(content)]) + content


def _grpc_send() -> bytes:
    role_user = bytes([4 << 3, 1])
    message = _field(1, b"1") + role_user + _field(5, _field(1, b"hello"))
    request = _field(1, b"echo") + _field(2, message)
    return b"\0" + len(request).to_bytes(4) + request


def _h2load(gateway: Server, path: str, body: Path, *options: str) -> float:
    """Every reply must have been a task that completed."""
    before = gateway.request("/a2a/health")["taskCount"]
    command = [
        "h2load",
        f"-c{CONNECTIONS}",
        f"-D{ROUND_SECONDS}",
        "-d",
        str(body),
        *options,
        gateway.url + path,
    ]
    output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    [succeeded] = map(int, re.findall(r"(\d+) succeeded, 0 failed", output))
    if gateway.request("/a2a/health")["taskCount"] - before < succeeded or gateway.count("FAILED"):
        raise RuntimeError(f"some calls to {path} were refused, or their tasks failed")
    return succeeded / ROUND_SECONDS


def grpc() -> Iterator[Figure]:
    subprocess.run([ROOT / "scripts/need", "h2load=nghttp2-client"], check=True)
    files: dict[str, Path | str] = {"agents/echo.wasm": ECHO, "skep.toml": KEEP_ALL}
    with skep(files) as gateway, home({"grpc": _grpc_send(), "json": json.dumps(A2A.body)}) as bodies:
        method = "/lf.a2a.v1.A2AService/SendMessage"
        rounds = [
            (
                _h2load(
                    gateway, method, bodies / "grpc", "-Hcontent-type: application/grpc", "-Hte: trailers"
                ),
                _h2load(gateway, A2A.path, bodies / "json", "--h1", "-Hcontent-type: application/json"),
            )
            for _ in range(ROUNDS)
        ]
    yield ratio("gRPC `SendMessage` against JSON-RPC's", rounds, "times", RATE, at_least=0.7)


def _caller(server: Server, call: Call, tool: str) -> Callable[[], None]:
    connection = http.client.HTTPConnection(server.url.removeprefix("http://"))
    body = json.dumps(call.body).replace("echo__ask", tool).encode()
    headers = {"Content-Type": "application/json", **call.headers, "Mcp-Name": tool}

    def once() -> None:
        connection.request("POST", call.path, body, headers)
        reply = json.load(connection.getresponse())
        if "error" in reply or not call.echoed(reply):
            raise RuntimeError(f"{tool} did not echo: {reply}")

    return once


def mcp_server() -> Iterator[Figure]:
    install()
    with echo_server("mcp_echo.py") as server:
        for store in "sqlite", "memory":
            with skep({"skep.toml": f"[mcp.far]\nurl = '{server.url}/mcp'"}, "--store", store) as gateway:
                until(lambda: gateway.request("/a2a/agents")[0]["status"] == "online")
                listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
                [tool] = [it["name"] for it in gateway.request("/a2a/rpc", listing)["result"]["tools"]]
                through, direct = _caller(gateway, MCP_2026, tool), _caller(server, MCP_2026, "echo__ask")
                rounds = [(milliseconds(through, 500), milliseconds(direct, 500)) for _ in range(ROUNDS)]
            note = " against ".join(f"{median(times):.2f} ms" for times in zip(*rounds, strict=True))
            added = median(own - other for own, other in rounds)
            yield Figure(
                f"Added to an MCP server's median, `--store {store}`", added, "ms", at_most=1, note=note
            )


@contextmanager
def _backlog(count: int, attributes: dict[str, str]) -> Iterator[str]:
    command = [
        str(TOOLS / "bin/python"),
        str(ECHO_SERVERS / "kafka_backlog.py"),
        str(count),
        json.dumps(attributes),
    ]
    with subprocess.Popen(
        command, env={}, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        assert process.stdout is not None
        yield process.stdout.readline().strip()


def _source_rate(address: str, count: int, name: str) -> float:
    """From the start of the gateway until the last record is stored."""
    source = f"[[sources]]\nname = '{name}'\nbroker = 'main'\nfrom = 'load'\n"
    settings = f"{KEEP_ALL}[brokers.main]\nkafka = ['{address}']\n{source}"
    began = time.perf_counter()
    with skep({"agents/echo.wasm": ECHO, "skep.toml": settings}) as gateway:
        until(lambda: gateway.request("/a2a/health")["brokers"][0]["records"] == count)
        seconds = time.perf_counter() - began
        if gateway.request("/a2a/health")["brokers"][0]["errors"]:
            raise RuntimeError("some records were refused")
    return count / seconds


def kafka() -> Iterator[Figure]:
    install()
    for kind, count, attributes, target in [
        ("events", 120_000, {}, 10_000),
        ("tasks", 20_000, {"targetagent": "echo"}, None),
    ]:
        with _backlog(count, attributes) as address:
            rate = median(_source_rate(address, count, f"round-{number}") for number in range(ROUNDS))
        yield Figure(f"Records that a Kafka source takes as {kind}", rate, "a second", at_least=target)
