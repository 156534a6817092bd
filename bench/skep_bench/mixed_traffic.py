"""The kinds of traffic in `mixed`. Each function is one round, and raises at a wrong answer."""

import hashlib
import json
import socket
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from http.client import HTTPConnection, HTTPResponse
from pathlib import Path
from typing import Any
from uuid import uuid4

from .servers import ECHO, FIXTURE, Server, until
from .standards import A2A, MCP_2025, MCP_2026, Call
from .subscribers import opened

TIMEOUT_SECONDS = 120
# Half of `limits.read_timeout`, after which the gateway closes an idle connection.
IDLE_SECONDS = 5
STREAM, STREAMED = "stream 5 5", "0 1 2 3 4 done"
FILES: dict[str, Path | str] = {
    "skep.toml": '[tasks]\nttl = "10s"\nsweep = "1s"\nsync_wait = "2m"\n[topics]\nretention = "10s"',
    "agents/echo.wasm": ECHO,
    **{f"agents/{name}.wasm": FIXTURE for name in ("fixture", "listener", "changing", "spinner", "greedy")},
    "agents/listener.toml": 'subscribe = ["orders.>"]\n[allow]\npublish = ["receipts.>"]',
    "agents/spinner.toml": '[limits]\ncpu = "100ms"',
    "agents/greedy.toml": '[limits]\nmemory = "16MiB"\noutput = "256KiB"',
}


def _expect(actual: object, expected: object) -> None:
    if actual != expected:
        raise RuntimeError(f"expected {expected!r:.500}, got {actual!r:.500}")


def _expect_result(reply: Any, text: str) -> None:
    if (reply["state"].upper(), reply.get("data", reply.get("result"))) != ("COMPLETED", text):
        raise RuntimeError(f"expected the result {text!r:.500}, got {reply!r:.500}")


def _unique() -> str:
    """Names never repeat, so that anything the gateway keeps by name piles up."""
    return uuid4().hex


def _rpc(method: str, **params: object) -> object:
    return {"jsonrpc": "2.0", "id": _unique(), "method": method, "params": params}


def _frames(response: HTTPResponse) -> Iterator[Any]:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    for line in response:
        if line.startswith(b"data:"):
            yield json.loads(line[5:])
            deadline = time.monotonic() + TIMEOUT_SECONDS
        elif time.monotonic() > deadline:
            # Heartbeats keep the socket from timing out, so a lost event would hang the run.
            raise TimeoutError("a stream has only heartbeats")


class WebSocket:
    TEXT, PING, PONG = 0x81, 0x89, 0x8A

    def __init__(self, connection: socket.socket, host: str) -> None:
        self._socket, self._reader = connection, connection.makefile("rb")
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.sendall(
            f"GET /a2a/ws HTTP/1.1\r\nHost: {host}\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
            "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n".encode()
        )
        _expect(self._reader.readline()[:12], b"HTTP/1.1 101")
        while self._reader.readline().strip():
            pass

    def _write(self, opcode: int, payload: bytes) -> None:
        size = len(payload)
        length = bytes([0x80 | size]) if size < 126 else b"\xfe" + size.to_bytes(2)
        # A mask of zeros leaves the payload as it is.
        self._socket.sendall(bytes([opcode]) + length + bytes(4) + payload)

    def send(self, method: str, **params: object) -> None:
        self._write(self.TEXT, json.dumps(_rpc(method, **params)).encode())

    def receive(self) -> Any:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            opcode, size = self._reader.read(2)
            if size >= 126:
                size = int.from_bytes(self._reader.read(2 if size == 126 else 8))
            payload = self._reader.read(size)
            if opcode != self.PING:
                _expect(opcode, self.TEXT)
                return json.loads(payload)
            self._write(self.PONG, payload)
        raise TimeoutError("a WebSocket has only pings")

    def result(self) -> Any:
        """Of the next response, past any notifications."""
        while "id" not in (message := self.receive()):
            pass
        return message["result"]

    def close(self) -> None:
        self._reader.close()
        self._socket.close()


class Client:
    """One kind's connections. They last for the whole run, so that a leak within one shows."""

    def __init__(self, server: Server, agents: Path) -> None:
        self.server, self.agents = server, agents
        self.host = server.url.removeprefix("http://")
        self._lasting = ExitStack()
        self._connection = self._lasting.enter_context(self._http())
        self._last_used = time.monotonic()

    def close(self) -> None:
        self._lasting.close()

    def _http(self) -> closing[HTTPConnection]:
        return closing(HTTPConnection(self.host, timeout=TIMEOUT_SECONDS))

    def connect(self) -> socket.socket:
        address, port = self.host.split(":")
        return socket.create_connection((address, int(port)), TIMEOUT_SECONDS)

    @staticmethod
    def _send(
        connection: HTTPConnection, route: str, body: object, status: int, headers: Mapping[str, str]
    ) -> HTTPResponse:
        method, path = route.split()
        payload = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        connection.request(method, path, payload, {"Content-Type": "application/json", **headers})
        response = connection.getresponse()
        if response.status != status:
            raise RuntimeError(f"{route} gave {response.status}, not {status}: {response.read(500)!r}")
        return response

    def request(
        self, route: str, body: object = None, status: int = 200, headers: Mapping[str, str] = {}
    ) -> Any:
        if time.monotonic() - self._last_used > IDLE_SECONDS:
            self._connection.close()
        response = self._send(self._connection, route, body, status, headers)
        # A slow MCP reply becomes a stream.
        streamed = response.headers.get_content_type() == "text/event-stream"
        reply = list(_frames(response))[-1] if streamed else json.loads(response.read() or "null")
        self._last_used = time.monotonic()
        return reply

    @contextmanager
    def stream(self, route: str, body: object = None) -> Iterator[Iterator[Any]]:
        with self._http() as connection, self._send(connection, route, body, 200, {}) as response:
            yield _frames(response)

    @cached_property
    def receipts(self) -> Iterator[Any]:
        return self._lasting.enter_context(self.stream("GET /a2a/events?topic=receipts.%3E"))

    @cached_property
    def websocket(self) -> WebSocket:
        return self._lasting.enter_context(closing(WebSocket(self.connect(), self.host)))

    def call(self, agent: str, message: str) -> Any:
        return self.request("POST /a2a/tasks", {"targetAgent": agent, "message": message})

    def start(self, agent: str, message: str) -> str:
        task = {"targetAgent": agent, "message": message}
        return str(self.request("POST /a2a/tasks?mode=async", task, 202)["taskId"])

    def wait(self, task: str) -> Any:
        return self.request(f"GET /a2a/tasks/{task}/wait?timeout={TIMEOUT_SECONDS * 1000}")


def rest_sync(client: Client) -> None:
    text = _unique()
    task = {"targetAgent": "echo", "message": text}
    _expect_result(client.request("POST /a2a/tasks", task, headers={"Idempotency-Key": text}), text)


def rest_async(client: Client) -> None:
    """Its agent is the one that `replacements` changes and breaks meanwhile."""
    text = _unique()
    _expect_result(client.wait(client.start("changing", f"echo {text}")), text)


def rest_streams(client: Client) -> None:
    with client.stream(
        "POST /a2a/tasks?mode=stream", {"targetAgent": "fixture", "message": STREAM}
    ) as frames:
        *earlier, end = frames
    sent = "".join(frame.get("data") or "" for frame in earlier)
    _expect(sent.removesuffix("done"), STREAMED.removesuffix("done"))
    _expect_result(end, STREAMED)


def cancels(client: Client) -> None:
    task = client.start("fixture", "sleep 600000")
    with client.stream(f"GET /a2a/tasks/{task}/stream") as frames:
        next(frames)
        _expect(client.request(f"DELETE /a2a/tasks/{task}")["state"], "CANCELLED")
        _expect(list(frames)[-1]["state"], "cancelled")


def questions(client: Client) -> None:
    asked, city = client.call("fixture", "ask"), _unique()
    _expect((asked["state"], asked["data"]), ("INPUT_REQUIRED", "Which city?"))
    answered = client.request("POST /a2a/tasks", {"taskId": asked["taskId"], "message": city})
    _expect_result(answered, f"before You said {city}")


def rpc_batches(client: Client) -> None:
    texts = [_unique() for _ in range(20)]
    batch = [_rpc("message/send", _agentId="echo", message=text) for text in texts]
    _expect(
        [reply["result"]["content"][0]["text"] for reply in client.request("POST /a2a/rpc", batch)], texts
    )


def cloud_events(client: Client) -> None:
    """An event goes to a subscribed agent, which publishes another to an SSE subscriber."""
    receipts, order = client.receipts, _unique()
    attributes = {"specversion": "1.0", "id": order, "source": "/bench", "type": "order.placed"}
    headers = {f"ce-{name}": value for name, value in attributes.items()}
    headers |= {"ce-subject": f"orders.{order}", "Content-Type": "text/plain"}
    client.request("POST /a2a/rpc", f"publish receipts.{order} paid".encode(), 202, headers)
    receipt = next(receipts)
    _expect((receipt["subject"], receipt["data"]), (f"receipts.{order}", "paid"))


def websocket_calls(client: Client) -> None:
    peer, topic = client.websocket, f"chat.{_unique()}"
    peer.send("message/send", _agentId="fixture", message=STREAM)
    _expect("".join(item["text"] for item in peer.result()["content"]), STREAMED)
    peer.send("topic/subscribe", topic=topic)
    subscription = peer.result()["subscription"]
    offset = client.request("POST /a2a/rpc", _rpc("chat/said", _topic=topic))["result"]["offset"]
    delivery = peer.receive()["params"]
    _expect((delivery["offset"], delivery["event"]["subject"]), (offset, topic))
    peer.send("topic/unsubscribe", subscription=subscription)
    _expect(peer.result(), {"ok": True})


def _echo(client: Client, call: Call) -> None:
    reply = client.request(f"POST {call.path}", call.body, headers=call.headers)
    if "error" in reply or not call.echoed(reply):
        raise RuntimeError(f"{call.name} did not echo: {reply}")


def _a2a_stream() -> object:
    message = {"messageId": _unique(), "role": "ROLE_USER", "parts": [{"text": STREAM}]}
    return _rpc("SendStreamingMessage", message=message)


def a2a_sends(client: Client) -> None:
    _echo(client, A2A)


def a2a_streams(client: Client) -> None:
    with client.stream("POST /agents/fixture/", _a2a_stream()) as frames:
        first, *updates, last = (frame["result"] for frame in frames)
    parts = [part for artifact in first["task"].get("artifacts", []) for part in artifact["parts"]]
    for chunk in (update["artifactUpdate"] for update in updates if "artifactUpdate" in update):
        kept = parts if chunk.get("append") else []
        parts = kept + chunk["artifact"]["parts"]
    _expect("".join(part["text"] for part in parts), STREAMED)
    _expect(last["statusUpdate"]["status"]["state"], "TASK_STATE_COMPLETED")


def mcp_2026(client: Client) -> None:
    _echo(client, MCP_2026)


def mcp_2025(client: Client) -> None:
    version, about = MCP_2025.headers["MCP-Protocol-Version"], {"name": "bench", "version": "1"}
    opening = _rpc("initialize", protocolVersion=version, capabilities={}, clientInfo=about)
    _expect(
        client.request("POST /mcp", opening, headers=MCP_2025.headers)["result"]["protocolVersion"], version
    )
    _echo(client, MCP_2025)


def inbox_polls(client: Client) -> None:
    client.request("POST /a2a/cards/card/default/default/shouter", {"name": "Shouter"}, 204)
    client.request("GET /a2a/inbox/shouter?timeout=10", status=204)
    text = _unique()
    task = client.start("shouter", text)
    work = client.request("GET /a2a/inbox/shouter?timeout=30000")
    answer = {"jsonrpc": "2.0", "id": work["id"], "result": work["params"]["message"].upper()}
    client.request("POST /a2a/rpc", answer, 202)
    _expect_result(client.wait(task), text.upper())


def _new_build(wasm: Path) -> bytes:
    """An empty custom section with a new name makes code that the gateway has never compiled."""
    return wasm.read_bytes() + b"\0\x21\x20" + _unique().encode()


def _soon(holds: Callable[[], bool]) -> None:
    until(holds, TIMEOUT_SECONDS)


def replacements(client: Client) -> None:
    """Breaks each of an agent's files, and then replaces it."""
    code, version = _new_build(FIXTURE), _unique()

    def refused() -> bool:
        return any(error["name"] == "changing" for error in client.request("GET /a2a/load-errors"))

    for name, broken, sound in (
        ("changing.wasm", code[: len(code) // 2], code),
        ("changing.toml", b"[config", f'[config]\nversion = "{version}"'.encode()),
    ):
        (client.agents / name).write_bytes(broken)
        _soon(refused)
        (client.agents / name).write_bytes(sound)
        _soon(lambda: not refused())
    digest = hashlib.sha256(code).hexdigest()
    _soon(lambda: client.request("GET /a2a/agents/changing/settings")["sha256"] == digest)
    _soon(lambda: client.call("changing", "version")["data"] == version)


def _is_listed(client: Client, name: str) -> bool:
    return bool(client.request(f"GET /a2a/agents?agent_id={name}"))


def additions(client: Client) -> None:
    name = _unique()
    files = {f"{name}.toml": b"reuse = true", f"{name}.wasm": _new_build(ECHO)}
    for file, contents in files.items():
        (client.agents / file).write_bytes(contents)
    _soon(lambda: _is_listed(client, name))
    _expect_result(client.call(name, name), name)
    for file in files:
        (client.agents / file).unlink()
    _soon(lambda: not _is_listed(client, name))


def deploys(client: Client) -> None:
    name, code = _unique(), _new_build(ECHO)
    path, headers = f"/a2a/agents/{name}/wasm", {"Content-Type": "application/wasm"}
    client.request(f"PUT {path}", code, 204, headers)
    client.request(f"PUT {path}", code[: len(code) // 2], 400, headers)
    _expect_result(client.call(name, name), name)
    client.request(f"DELETE {path}", status=204)
    _expect(_is_listed(client, name), False)


def spins(client: Client) -> None:
    _expect(client.call("spinner", "spin").get("errorCode"), "cpu_limit")


def memory_hogs(client: Client) -> None:
    _expect(client.call("greedy", "hog").get("errorCode"), "memory_limit")


def traps(client: Client) -> None:
    _expect(client.call("fixture", "trap").get("errorCode"), "trap")


def output_floods(client: Client) -> None:
    _expect(client.call("greedy", "flood").get("errorCode"), "output_limit")


def hang_ups(client: Client) -> None:
    """Each caller leaves at the first frame, and its task must still complete."""
    with client.stream(
        "POST /a2a/tasks?mode=stream", {"targetAgent": "fixture", "message": STREAM}
    ) as frames:
        tasks = [next(frames)["taskId"]]
    with client.stream("POST /agents/fixture/", _a2a_stream()) as frames:
        tasks.append(next(frames)["result"]["task"]["id"])
    with closing(WebSocket(client.connect(), client.host)) as peer:
        peer.send("topic/subscribe", topic="orders.>")
        peer.result()
        peer.send("message/send", _agentId="fixture", message=STREAM)
        while (message := peer.receive()).get("method") == "topic/event":
            pass
        tasks.append((message.get("params") or message["result"])["taskId"])
    for task in tasks:
        _expect_result(client.wait(task), STREAMED)


def stalls(client: Client) -> None:
    """Readers take nothing for as long as the gateway waits for a body that never ends."""
    task = client.start("fixture", "big 1000000")
    paths = [f"/a2a/tasks/{task}/stream", "/a2a/events?topic=%3E&from=earliest"]
    with opened(client.server, paths, stalled=True), client.connect() as writer:
        _expect_result(client.wait(task), "x" * 1_000_000)
        writer.sendall(
            f"POST /a2a/tasks HTTP/1.1\r\nHost: {client.host}\r\nContent-Length: 9\r\n\r\n[".encode()
        )
        _expect(writer.recv(4096)[:12], b"HTTP/1.1 408")


# Seconds from the start of one round to the start of the next.
KINDS: dict[Callable[[Client], None], float] = {
    **dict.fromkeys([rest_sync, rest_async, a2a_sends, mcp_2026, mcp_2025], 0.02),
    **dict.fromkeys([rest_streams, a2a_streams, cancels, questions, rpc_batches], 0.05),
    **dict.fromkeys([cloud_events, websocket_calls, inbox_polls], 0.05),
    **dict.fromkeys([traps, hang_ups], 0.2),
    **dict.fromkeys([spins, memory_hogs, output_floods], 1),
    **dict.fromkeys([replacements, additions, deploys], 5),
    stalls: 10,
}
