"""A2A and MCP against the REST route, and against echo servers on the official Python SDKs."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

from .figure import Figure
from .load import ROUND_SECONDS, ROUNDS, Load, Throughput, post
from .servers import ECHO, ROOT, Server, skep

ECHO_SERVERS = ROOT / "bench/echo_servers"
TOOLS = ROOT / "target/echo-servers"
CONNECTIONS = 64


@dataclass(frozen=True)
class Call:
    name: str
    path: str
    headers: dict[str, str]
    body: object
    echoed: Callable[[Any], bool]


def _rpc(method: str, params: object) -> object:
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def _task_echoed(reply: Any) -> bool:
    task = reply["result"]["task"]
    outcome = (task["status"]["state"], task["artifacts"][0]["parts"])
    return outcome == ("TASK_STATE_COMPLETED", [{"text": "hello"}])


def _tool_echoed(reply: Any) -> bool:
    result = reply["result"]
    return not result.get("isError") and result["content"] == [{"type": "text", "text": "hello"}]


def _tool_call(revision: str, headers: dict[str, str], params: dict[str, object]) -> Call:
    return Call(
        f"MCP {revision} `tools/call`",
        "/mcp",
        {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": revision, **headers},
        _rpc("tools/call", {"name": "echo__ask", "arguments": {"message": "hello"}, **params}),
        _tool_echoed,
    )


REST = Call(
    "REST",
    "/a2a/tasks?mode=sync",
    {},
    {"targetAgent": "echo", "message": "hello"},
    lambda reply: (reply["state"], reply["data"]) == ("COMPLETED", "hello"),
)
A2A = Call(
    "A2A `SendMessage`",
    "/agents/echo/",
    {"A2A-Version": "1.0"},
    _rpc("SendMessage", {"message": {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": "hello"}]}}),
    _task_echoed,
)
_META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}
MCP_2026 = _tool_call("2026-07-28", {"Mcp-Method": "tools/call", "Mcp-Name": "echo__ask"}, {"_meta": _META})
MCP_2025 = _tool_call("2025-11-25", {}, {})


def install() -> None:
    if not (TOOLS / "bin/pip").exists():
        subprocess.run([sys.executable, "-m", "venv", TOOLS], check=True)
    options = ["--quiet", "--disable-pip-version-check", "--requirement", "requirements.txt"]
    subprocess.run([str(TOOLS / "bin/pip"), "install", *options], cwd=ECHO_SERVERS, check=True)


@contextmanager
def echo_server(script: str) -> Iterator[Server]:
    command = [TOOLS / "bin/python", ECHO_SERVERS / script]
    with subprocess.Popen(command, env={}, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Server(process)
        finally:
            process.kill()


def _check(server: Server, call: Call) -> None:
    """A JSON-RPC error is a 200 too, so wrk alone would count it. This reads replies, as many at once."""
    opener = build_opener(ProxyHandler({}))
    headers = {"Content-Type": "application/json", **call.headers}

    def once(_: int) -> None:
        request = Request(server.url + call.path, json.dumps(call.body).encode(), headers)
        with opener.open(request, timeout=60) as response:
            reply = json.load(response)
        if "error" in reply or not call.echoed(reply):
            raise RuntimeError(f"{call.name} did not echo: {reply}")

    with ThreadPoolExecutor(CONNECTIONS) as pool:
        list(pool.map(once, range(CONNECTIONS)))


def _load(server: Server, call: Call, seconds: int) -> Load:
    load = post(server, call.path, call.body, seconds, CONNECTIONS, call.headers)
    _check(server, call)
    return load


def _gateway_rate(gateway: Server, call: Call, seconds: int) -> float:
    """Every reply that wrk counted must have been a task, and none may have failed."""
    before = gateway.request("/a2a/health")["taskCount"]
    load = _load(gateway, call, seconds)
    if gateway.request("/a2a/health")["taskCount"] - before < load.requests or gateway.count("FAILED"):
        raise RuntimeError(f"{call.name}: some calls were refused, or their tasks failed")
    return load.rate


def _ratio(rates: list[float], others: list[float]) -> Throughput:
    return Throughput(
        median(rates), median(others), median(a / b for a, b in zip(rates, others, strict=True))
    )


def _compare(call: Call, script: str, times: int) -> Iterator[Figure]:
    # No task may be swept while they are counted.
    files: dict[str, Path | str] = {
        "agents/echo.wasm": ECHO,
        "skep.toml": "[tasks]\nmax_finished = 100000000",
    }
    with skep(files) as gateway, echo_server(script) as python:

        def rates(seconds: int) -> tuple[float, float, float]:
            rest, own = _gateway_rate(gateway, REST, seconds), _gateway_rate(gateway, call, seconds)
            return rest, own, _load(python, call, seconds).rate

        _check(python, call)
        rates(1)
        rest, own, sdk = map(list, zip(*(rates(ROUND_SECONDS) for _ in range(ROUNDS)), strict=True))
    for other, against, target in (("the REST route", rest, 0.5), ("the Python SDK", sdk, times)):
        result = _ratio(own, against)
        yield Figure(f"{call.name} against {other}", result.share, "times", at_least=target, note=str(result))


def standards() -> Iterator[Figure]:
    install()
    yield from _compare(A2A, "a2a_echo.py", 50)
    yield from _compare(MCP_2026, "mcp_echo.py", 15)
    yield from _compare(MCP_2025, "mcp_echo.py", 15)
