"""The limits on what an agent does: docs/sandbox.md, capabilities.md and operations.md."""

import pytest
from gateway import until

from .edges import KIB, MIB, accepted, assert_edge, refused, request, text_of

FOREVER = "sleep 600000"
CALLS_ALL = "allow.agents = ['*']\n"


@pytest.mark.parametrize("file", ["fixture.toml", "skep.toml"])
def test_memory(limited, file):
    line = "limits.memory = '32MiB'"
    gateway = limited(fixture=line) if file == "fixture.toml" else limited(line)
    # The guest's stack takes a mebibyte, and its data part of another.
    assert_edge(lambda size: gateway.fixture(f"hold {size} 0"), 30, "memory_limit", "`limits.memory`")


def test_output_over_all_turns(limited):
    gateway = limited(fixture="limits.output = '1KiB'")

    def attempt(size):
        own_words = len("before " + "Which city?" + "You said ")
        gateway.task(taskId=gateway.fixture("ask")["taskId"], message=text_of(size - own_words))

    assert_edge(attempt, KIB, "output_limit", "`limits.output`")


def test_bytes_logged_in_a_turn(limited):
    gateway = limited(fixture="limits.output = '1KiB'")

    def attempt(size):
        gateway.fixture(f"log {text_of(size)}")

    assert_edge(attempt, KIB, "output_limit", "`limits.output`", margin=16)


def test_chunks_in_a_task(limited):
    gateway = limited("store = 'memory'\ntasks.sync_wait = '1m'", fixture="limits.cpu = '1m'")
    assert_edge(lambda count: gateway.fixture(f"stream {count} 0"), 1 << 20, "output_limit", "1048576 chunks")


def test_artifacts_in_a_task(limited):
    gateway = limited("store = 'memory'")
    agent = gateway.register()

    def attempt(count):
        task = gateway.submit(agent)
        id = gateway.get(f"/a2a/inbox/{agent}")["id"]
        answer = {"outcome": "completed", "artifacts": [{"parts": []}] * count}
        gateway.post("/a2a/rpc", {"jsonrpc": "2.0", "id": id, "result": answer})
        return task

    assert gateway.state(assert_edge(attempt, 100_000, 413, "100000")) == "COMPLETED"


def test_random_bytes(gateway):
    reply = assert_edge(lambda size: gateway.fixture(f"random-bytes {size}"), MIB, "trap", str(MIB))
    assert reply["data"] == str(MIB)


def test_a_key_in_the_state(gateway):
    assert_edge(lambda size: gateway.fixture(f"increment {text_of(size)}"), KIB, "agent_error", "1024 bytes")


@pytest.mark.parametrize("store", ["sqlite", "memory"])
def test_bytes_in_the_state(limited, store):
    gateway = limited(f"store = '{store}'", fixture="limits.state = 200")

    def attempt(size):
        entry, value = 32, len("1")
        return gateway.fixture(f"increment {text_of(size - entry - value)}")["data"]

    assert assert_edge(attempt, 200, "agent_error", "`limits.state`") == "1"
    assert attempt(200) == "2", "a full state takes a write that makes it no larger"


def test_children_not_waited_for(limited):
    gateway = limited(fixture=CALLS_ALL + "limits.children = 3")
    assert_edge(lambda count: gateway.fixture(f"call {count} echo hi"), 3, "over-limit", "`limits.children`")


def test_levels_of_children(limited):
    gateway = limited("limits.call_depth = 3", fixture=CALLS_ALL)

    def attempt(levels):
        return gateway.fixture("call 1 fixture " * levels + "echo bottom")["data"]

    assert assert_edge(attempt, 3, "over-limit", "`limits.call_depth`") == "bottom"


def test_the_message_to_a_child(limited):
    gateway = limited(fixture=CALLS_ALL + "limits.output = '4KiB'")

    def attempt(size):
        gateway.fixture(f"start 1 echo {text_of(size)}")

    assert_edge(attempt, 4 * KIB, "over-limit", "`limits.output`", margin=256)


def test_a_published_part(limited):
    gateway = limited(fixture="allow.publish = ['news']\nlimits.output = '1KiB'")

    def attempt(size):
        gateway.fixture(f"publish news {text_of(size)}")

    assert_edge(attempt, KIB, "over-limit", "`limits.output`")


def test_descendants_in_the_details(limited):
    gateway = limited("store = 'memory'", fixture=CALLS_ALL + "limits.children = 501")
    for count, has_more in [(500, False), (501, True)]:
        details = details_of(gateway, f"call {count} echo hi")
        assert (len(details["children"]), details["moreChildren"]) == (500, has_more)


@pytest.fixture
def caller(limited, outside):
    return limited(fixture=f"allow.http = ['{outside.origin}']\nlimits.http_size = '1KiB'")


def test_an_http_response(caller, outside):
    def attempt(size):
        return caller.fixture(f"wasi-http {outside.origin}/{size}")["data"]

    assert assert_edge(attempt, KIB, "error", "body size exceeds") == "200 " + "x" * KIB


def test_an_http_request(caller, outside):
    def attempt(size):
        caller.fixture(f"wasi-http {outside.origin}/ {'x' * size}")

    attempt(KIB)
    assert outside.posts == [b"x" * KIB]
    with refused("error", "`limits.http_size`"):
        attempt(KIB + 1)


@pytest.mark.parametrize(
    ("settings", "fixture", "most"),
    [("", "limits.concurrency = 3", 3), ("limits.running = 64", "", 63)],
    ids=["own", "all"],
)
def test_turns_at_once(limited, settings, fixture, most):
    """One in 64 of the places in `limits.running` is kept for agents with nothing running."""
    gateway = limited(settings, fixture=fixture)
    *running, extra = [gateway.submit("fixture", FOREVER) for _ in range(most + 1)]
    for task in running:
        gateway.wait_for(task, "WORKING")
    gateway.task()
    assert gateway.state(extra) == "SUBMITTED"
    accepted(gateway.http.delete(f"/a2a/tasks/{running[0]}"))
    gateway.wait_for(extra, "WORKING")


def test_turns_of_a_reused_instance(limited):
    gateway = limited("store = 'memory'\nlimits.batch = 1001", fixture="reuse = true")
    in_order = {"_agentId": "fixture", "_streamId": "turns", "message": "count"}
    batch = [request("message/send", {**in_order, "_seq": seq}, seq) for seq in range(1, 1002)]
    counts = [int(reply["result"]["content"][0]["text"]) for reply in gateway.post("/a2a/rpc", batch)]
    assert counts == [*range(1, 1001), 1]


def test_memory_of_a_reused_instance(limited):
    gateway = limited(fixture="reuse = true\nlimits.memory = '32MiB'")
    for mebibytes, next_count in [(23, "1"), (22, "2")]:
        gateway.fixture(f"hold {mebibytes} 0")
        assert gateway.fixture("count")["data"] == next_count


def details_of(gateway, command):
    return gateway.get(f"/a2a/tasks/{gateway.fixture(command)['taskId']}/details")


def error_text(gateway, text):
    return gateway.call("fixture", f"fail {text}")["error"]


def line_in_the_log(gateway, text):
    start = f"task={gateway.fixture(f'log {text}')['taskId']}: "
    # The log is written in the background.
    return until("the line is logged", lambda: gateway.log.partition(start)[2].rpartition("\n")[0]).split()[0]


def line_in_the_details(gateway, text):
    return details_of(gateway, f"log {text}")["logs"][0]["text"]


@pytest.mark.parametrize(
    ("kept", "most"), [(error_text, 8 * KIB), (line_in_the_log, 8 * KIB), (line_in_the_details, 4 * KIB)]
)
def test_a_text_that_is_cut(gateway, kept, most):
    longest = text_of(most)
    assert kept(gateway, longest) == longest
    assert kept(gateway, longest + "x") == longest + "…"


@pytest.mark.parametrize("lines", [["x"] * 100, ["x" * 2 * KIB] * 8], ids=["100 lines", "16KiB"])
def test_lines_in_the_details(gateway, lines):
    for more in [[], ["y"]]:
        details = details_of(gateway, "print " + "\n".join(lines + more))
        assert [line["text"] for line in details["logs"]] == (lines + more)[len(more) :]
        assert details["logsDropped"] == len(more)


@pytest.mark.parametrize("count", [1000, 1001])
def test_lines_logged_in_a_turn(limited, count):
    gateway = limited()
    gateway.fixture("print " + "\n".join(["counted"] * count))
    gateway.fixture("log the end")
    until("all is logged", lambda: "the end" in gateway.log)
    assert gateway.log.count(": counted\n") == 1000
    assert ("1 more lines were dropped" in gateway.log) == (count > 1000)
