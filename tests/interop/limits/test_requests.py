"""The limits on requests, queues, cards and files: docs/rest.md, settings.md and operations.md."""

import http.client
import json
import socket
from contextlib import ExitStack, closing

import pytest
from gateway import ROOT, TIMEOUT, until

from .edges import (
    KIB,
    MIB,
    a2a_message,
    accepted,
    assert_edge,
    card,
    event,
    padded,
    refused,
    request,
    skep,
    text_of,
    unique,
)

ECHO = (ROOT / "agents/echo.wasm").read_bytes()
FOREVER = "sleep 600000"
IN_MEMORY = "store = 'memory'\n"


@pytest.mark.parametrize("field", ["skill", "contextId", "parentTaskId"])
def test_a_name_in_a_task(gateway, field):
    def attempt(size):
        gateway.post("/a2a/tasks", {"targetAgent": "echo", field: text_of(size)})

    assert_edge(attempt, 256, 400, f"{field} may be 256 bytes")


def test_an_idempotency_key(gateway):
    def attempt(size):
        gateway.task(headers={"Idempotency-Key": "k" * size})

    assert_edge(attempt, 256, 400, "Idempotency-Key may be 256 bytes")


def test_parts_in_a_message(gateway):
    reply = assert_edge(lambda count: gateway.task(parts=[{"text": "x"}] * count), 10_000, 400, "10000 parts")
    assert reply["data"].count("x") == 10_000


BODIES = {
    "/a2a/tasks": {"targetAgent": "echo"},
    "/a2a/rpc": event(subject="news"),
    "/a2a/cards/card/a/b/c": card([]),
    "/a2a/heartbeat": {"orgId": "a", "unitId": "b", "agentId": "c"},
    "/agents/echo/": request("SendMessage", a2a_message()),
    "/agents/echo/message:send": a2a_message(),
    "/mcp": request("ping"),
}


@pytest.mark.parametrize("chunked", [False, True], ids=["announced", "chunked"])
def test_a_body_on_every_route(limited, subtests, chunked):
    gateway = limited("limits.body = '4KiB'")
    for path, value in BODIES.items():

        def attempt(size, path=path, value=value):
            body = padded(value, size).encode()
            content = iter([body[:KIB], body[KIB:]]) if chunked else body
            return gateway.post(path, content=content, headers={"Content-Type": "application/json"})

        with subtests.test(path):
            assert "error" not in (assert_edge(attempt, 4 * KIB, 413, "`limits.body`") or {})


def test_a_refusal_says_whether_the_connection_goes_on(limited):
    gateway = limited()
    unread = [("/nowhere", {}), ("/a2a/health", {}), ("/a2a/tasks", {"Origin": "https://elsewhere.example"})]
    for path, headers in unread:
        response = gateway.http.post(path, json={}, headers=headers)
        assert (response.is_error, response.headers.get("Connection")) == (True, "close"), path
    for content in [b"", b"{}", iter([b"{", b"}"])]:
        response = gateway.http.post("/a2a/tasks", content=content)
        assert (response.status_code, response.headers.get("Connection")) == (400, None)


def test_the_default_body(gateway):
    def attempt(size):
        gateway.post("/a2a/tasks", content=padded({"targetAgent": "echo"}, size))

    assert_edge(attempt, 16 * MIB, 413, "16MiB")


def test_messages_in_a_history(limited):
    gateway = limited(IN_MEMORY)
    task = gateway.fixture("ask")["taskId"]
    # Each turn adds a message and a question.
    for _ in range(499):
        gateway.task(taskId=task, message="again")
    with refused(413, "1000 messages"):
        gateway.task(taskId=task, message="again")
    assert len(gateway.get(f"/a2a/tasks/{task}/details")["messages"]) == 1000


def test_bytes_in_a_history(limited):
    gateway = limited(IN_MEMORY, memory_cap=512 * MIB)
    task = gateway.fixture("ask")["taskId"]

    def answer(size):
        gateway.task(taskId=task, message="again", metadata={"padding": "x" * size})

    for size in [15 * MIB] * 4:
        answer(size)
    assert_edge(answer, 4 * MIB, 413, "64MiB", margin=8 * KIB)


def test_a_page_of_tasks(limited):
    gateway = limited(IN_MEMORY)
    gateway.post("/a2a/rpc", [request("message/send", {"_agentId": "echo"}, id) for id in range(1000)])
    gateway.task()
    for asked in [1000, 1001]:
        page = gateway.get("/a2a/tasks", limit=asked)
        assert (len(page["tasks"]), page["limit"], page["hasMore"]) == (1000, 1000, True)


@pytest.mark.parametrize("store", ["sqlite", "memory"])
def test_finished_tasks_that_are_kept(limited, store):
    gateway = limited(f"store = '{store}'\ntasks.max_finished = 3\ntasks.sweep = '10ms'")
    oldest, *kept = [gateway.task()["taskId"] for _ in range(4)]
    until("the oldest is swept", lambda: gateway.http.get(f"/a2a/tasks/{oldest}").status_code == 404)
    assert [gateway.state(task) for task in kept] == ["COMPLETED"] * 3


def test_bytes_of_finished_tasks_in_memory(limited):
    gateway = limited(IN_MEMORY + "tasks.max_size = '1MiB'\ntasks.sweep = '10ms'")

    def finish(size):
        return gateway.fixture(f"big {size}")["taskId"]

    oldest, *kept = [finish(MIB // 4 - 2 * KIB) for _ in range(4)]
    assert gateway.state(oldest) == "COMPLETED"
    kept.append(finish(8 * KIB))
    until("the oldest is swept", lambda: gateway.http.get(f"/a2a/tasks/{oldest}").status_code == 404)
    assert [gateway.state(task) for task in kept] == ["COMPLETED"] * 4


def limited_in(limited, file, line):
    """A gateway that runs one of the fixture's tasks at a time, with `line` in that settings file."""
    own, common = (line, "") if file == "fixture.toml" else ("", line)
    gateway = limited(common, fixture=f"limits.concurrency = 1\n{own}")
    gateway.wait_for(gateway.submit("fixture", FOREVER), "WORKING")
    return gateway


@pytest.mark.parametrize("file", ["fixture.toml", "skep.toml"])
def test_tasks_in_a_queue(limited, file):
    gateway = limited_in(limited, file, "limits.queued = 3")
    queued = [gateway.submit("fixture", FOREVER) for _ in range(3)]
    with refused(503, "`limits.queued`"):
        gateway.submit("fixture", FOREVER)
    accepted(gateway.http.delete(f"/a2a/tasks/{queued[0]}"))
    gateway.submit("fixture", FOREVER)


@pytest.mark.parametrize("file", ["fixture.toml", "skep.toml"])
def test_bytes_in_a_queue(limited, file):
    gateway = limited_in(limited, file, "limits.queued_size = '64KiB'")

    def attempt(size):
        gateway.submit("fixture", "x" * size)

    assert_edge(attempt, 64 * KIB, 503, "`limits.queued_size`", margin=2 * KIB)


@pytest.mark.parametrize("level", range(3))
def test_a_level_of_an_agents_id(gateway, level):
    def attempt(size):
        levels = ["org", "unit", unique()]
        levels[level] = "x" * size
        gateway.post(f"/a2a/cards/card/{'/'.join(levels)}", card([]))

    assert_edge(attempt, 128, 400, "128")


def test_bytes_in_a_card(gateway):
    def attempt(size):
        gateway.post(f"/a2a/cards/card/a/b/{unique()}", content=padded(card([]), size))

    assert_edge(attempt, MIB, 400, "1MiB")


def test_skills_in_a_card(gateway):
    def attempt(count):
        gateway.post(f"/a2a/cards/card/a/b/{unique()}", card(map(str, range(count))))

    assert_edge(attempt, 1000, 400, "1,000 skills")


def test_bytes_in_all_cards(limited):
    gateway = limited(IN_MEMORY)

    def register(size):
        start = '{"name":"Card","padding":"'
        gateway.post(f"/a2a/cards/card/a/b/{unique()}", content=start.ljust(size - 2, "x") + '"}')

    for size in [MIB] * 63 + [MIB - KIB]:
        register(size)
    assert_edge(register, KIB, 503, "64MiB")


def deploy(gateway, name, wasm):
    accepted(gateway.http.put(f"/a2a/agents/{name}/wasm", content=wasm))
    assert gateway.call(name, "hi")["data"] == "hi"


def test_an_agents_name(gateway):
    assert_edge(lambda size: deploy(gateway, "n" * size, ECHO), 64, 400, "up to 64")


def echo_of(size):
    """The echo agent, grown by a custom section whose length takes five bytes."""
    length = size - len(ECHO) - 6
    leb128 = [length >> shift & 0x7F | 0x80 for shift in range(0, 28, 7)] + [0]
    return ECHO + bytes([0, *leb128]) + b"\x01x".ljust(length, b"\0")


def test_an_uploaded_file(limited):
    gateway = limited("limits.wasm = '1MiB'")
    assert_edge(lambda size: deploy(gateway, "large", echo_of(size)), MIB, 413, "`limits.wasm`")


def test_a_file_in_the_folder(tmp_path):
    (tmp_path / "skep.toml").write_text("limits.wasm = '1MiB'")

    def attempt(size):
        (tmp_path / "large.wasm").write_bytes(echo_of(size))
        skep(tmp_path, "inspect", "large.wasm")

    assert_edge(attempt, MIB, 1, "`limits.wasm`")


def test_uploads_at_once(limited):
    gateway = limited("limits.read_timeout = '1m'")
    host, port = gateway.address.split(":")

    def begin_upload(number):
        upload = socket.create_connection((host, port), TIMEOUT)
        head = f"Host: localhost\r\nContent-Length: {len(ECHO)}\r\nExpect: 100-continue"
        upload.sendall(f"PUT /a2a/agents/upload-{number}/wasm HTTP/1.1\r\n{head}\r\n\r\n".encode())
        return upload

    with ExitStack() as uploads:
        for number in range(8):
            # The gateway asks for the body once the upload has its place.
            assert uploads.enter_context(begin_upload(number)).recv(KIB).startswith(b"HTTP/1.1 100")
        with closing(http.client.HTTPResponse(uploads.enter_context(begin_upload(8)))) as ninth:
            ninth.begin()
            assert ninth.status == 503
            assert "8 agents are being deployed" in json.load(ninth)["error"]


@pytest.mark.parametrize("file", ["skep.toml", "agents/echo.toml"])
def test_a_settings_file(limited, file):
    gateway = limited()

    def attempt(size):
        gateway.write(file, "#" * size)
        skep(gateway.folder, "inspect", "agents/echo.wasm")

    assert_edge(attempt, 4 * MIB, 1, "4MiB")
