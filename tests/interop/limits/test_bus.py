"""The limits in docs/bus.md."""

import json

import pytest
from gateway import TIMEOUT, until
from websockets.exceptions import ConnectionClosed

from .edges import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    INVALID_REQUEST,
    KIB,
    MIB,
    TRY_LATER,
    Refused,
    assert_edge,
    event,
    padded,
    receive,
    refused,
    request,
    result,
    text_of,
    unique,
)

TO_ECHO = {"_agentId": "echo"}

# Each has a message of some size, the most, and words from the refusal.
MESSAGES = {
    "method": (lambda size: (text_of(size), TO_ECHO), 256, "method may be 256 bytes"),
    "contextId": (lambda size: ("message/send", {**TO_ECHO, "contextId": text_of(size)}), 256, "256 bytes"),
    "parts": (lambda count: ("message/send", {**TO_ECHO, "parts": [{"text": ""}] * count}), 10_000, "10000"),
    "topic": (lambda size: ("news", {"_topic": text_of(size)}), 255, "255 bytes"),
    "replyTo": (lambda size: ("message/send", {**TO_ECHO, "_replyTo": text_of(size)}), 255, "255 bytes"),
}


@pytest.mark.parametrize(("message", "most", "naming"), MESSAGES.values(), ids=MESSAGES)
def test_a_field_of_a_message(gateway, message, most, naming):
    assert_edge(lambda size: gateway.rpc(*message(size)), most, INVALID_PARAMS, naming)


def test_a_requests_id(gateway):
    assert_edge(
        lambda size: gateway.rpc("message/send", TO_ECHO, id="i" * size), KIB, INVALID_REQUEST, "1KiB"
    )


def test_how_far_ahead_a_message_may_be(gateway):
    def attempt(ahead):
        params = {**TO_ECHO, "_streamId": unique(), "_seq": 1 + ahead}
        gateway.rpc("message/send", params, path="/a2a/rpc?mode=async")

    assert_edge(attempt, 10_000, INVALID_PARAMS, "10000 ahead")


def test_events_in_a_batch(gateway):
    def attempt(count):
        gateway.post("/a2a/rpc", [event(subject="news")] * count)

    assert_edge(attempt, 1000, 400, "`limits.batch`")


def test_a_batch_of_events_that_is_cut_short(gateway):
    with refused(400, "the batch can't be read"):
        gateway.post("/a2a/rpc", content=json.dumps([event(subject="news")] * 2)[:-5])


def test_results_of_a_batch(limited):
    gateway = limited("store = 'memory'", memory_cap=512 * MIB)
    # With the record around it, each result is just under 8 MiB.
    large = request("task/get", {"taskId": gateway.fixture(f"big {8 * MIB - KIB}")["taskId"]})
    small = request("task/get", {"taskId": gateway.fixture(f"big {8 * KIB}")["taskId"]})
    replies = gateway.post("/a2a/rpc", [large] * 8 + [small])
    assert sum("result" in reply for reply in replies) == 8
    with refused(INTERNAL_ERROR, "64MiB"):
        result(next(reply for reply in replies if "error" in reply))


def publish_structured(gateway, attributes):
    gateway.post("/a2a/rpc", attributes)


def publish_binary(gateway, attributes):
    gateway.post("/a2a/rpc", headers={f"ce-{name}": value for name, value in attributes.items()})


@pytest.mark.parametrize("publish", [publish_structured, publish_binary])
def test_an_events_attributes(gateway, publish):
    least = event(subject="news")

    def with_count(count):
        publish(gateway, least | {f"a{number}": "x" for number in range(count - len(least))})

    def with_size(size):
        used = sum(len(name + value) for name, value in least.items()) + len("a")
        publish(gateway, least | {"a": "x" * (size - used)})

    assert_edge(with_count, 64, 400, "64 attributes")
    assert_edge(with_size, 16 * KIB, 400, "16KiB")


@pytest.mark.parametrize(
    ("filters", "most", "naming"),
    [(lambda count: [f"t{n}" for n in range(count)], 64, "64 topic filters"), (text_of, 255, "255 bytes")],
    ids=["count", "length"],
)
def test_a_readers_filters(gateway, filters, most, naming):
    def attempt(size):
        with gateway.http.stream("GET", "/a2a/events", params={"topic": filters(size)}) as response:
            if response.is_error:
                raise Refused(response.status_code, response.read().decode())

    assert_edge(attempt, most, 400, naming)


@pytest.mark.parametrize("store", ["sqlite", "memory"])
def test_bytes_on_all_topics(limited, store):
    gateway = limited(f"store = '{store}'\ntopics.max_size = '1MiB'")

    def oldest_after_publishing(id, size):
        gateway.post("/a2a/rpc", event(id=id, subject=f"news.{id}", data="x" * size))
        with gateway.sse("GET", "/a2a/events", params={"topic": "news.*", "from": "earliest"}) as frames:
            return json.loads(next(frame for frame in frames if "data" in frame)["data"])["id"]

    assert oldest_after_publishing("first", MIB // 2) == "first"
    assert oldest_after_publishing("just-under", MIB // 2 - 2 * KIB) == "first"
    assert oldest_after_publishing("just-over", 2 * KIB) == "just-under"


def test_data_on_the_topic_of_tasks(limited):
    gateway = limited()
    agent = gateway.register()
    with gateway.sse("GET", "/a2a/events", params={"topic": f"skep.tasks.{agent}"}) as frames:

        def data_heard(message):
            gateway.submit(agent, message)
            return json.loads(next(frame for frame in frames if "data" in frame)["data"]).get("data")

        around = len(json.dumps(data_heard("x"), separators=(",", ":"))) - len("x")
        assert data_heard("x" * (64 * KIB - around))
        assert not data_heard("x" * (64 * KIB - around + 1))


def test_topics_that_a_sink_is_sent_at_once(limited, outside):
    gateway = limited(f"[[sinks]]\nname = 'sink'\ntopic = 'news.*'\nurl = '{outside.origin}/'")
    outside.may_answer.clear()
    gateway.post("/a2a/rpc", [event(subject=f"news.{number}") for number in range(33)])
    until("32 posts are open", lambda: len(outside.posts) >= 32)
    # A whole task, in which a 33rd post would have time to come.
    gateway.task()
    assert len(outside.posts) == 32
    outside.may_answer.set()
    until("the last post comes", lambda: len(outside.posts) == 33)


@pytest.fixture
def set_webhook(limited, outside):
    gateway = limited(f"webhooks.allow = ['{outside.origin}']")
    hook = {"taskId": gateway.fixture("ask")["taskId"], "url": f"{outside.origin}/"}
    return lambda **fields: gateway.rpc("notification/config/set", hook | fields)


def test_webhooks_of_a_task(set_webhook):
    for number in range(16):
        set_webhook(id=str(number))
    with refused(INVALID_PARAMS, "16 webhooks"):
        set_webhook(id="16")
    set_webhook(id="0", token="a replacement needs no room")


def test_bytes_in_a_webhook(set_webhook):
    assert_edge(lambda size: set_webhook(id=text_of(size)), 256, INVALID_PARAMS, "256 bytes")
    assert_edge(lambda size: set_webhook(token="t" * size), 8 * KIB, INVALID_PARAMS, "8KiB", margin=128)


def test_a_frame(limited):
    gateway = limited("limits.body = '4KiB'")

    def attempt(size):
        with gateway.socket() as socket:
            socket.send(padded(request("message/send", TO_ECHO), size))
            try:
                result(receive(socket))
            except ConnectionClosed as closed:
                raise Refused(closed.rcvd.code, closed.rcvd.reason) from closed

    assert_edge(attempt, 4 * KIB, 1009, "`limits.body`")


def test_subscriptions_on_a_socket(gateway):
    with gateway.socket() as socket:

        def ask(method, **params):
            socket.send(json.dumps(request(method, params)))
            return result(receive(socket))

        subscriptions = [ask("topic/subscribe", topic="quiet") for _ in range(256)]
        with refused(INVALID_PARAMS, "256 subscriptions"):
            ask("topic/subscribe", topic="quiet")
        ask("topic/unsubscribe", **subscriptions[0])
        ask("topic/subscribe", topic="quiet")


def test_messages_in_flight_on_a_socket(gateway):
    task = gateway.submit(gateway.register())
    with gateway.socket() as socket:
        for number in range(1, 1026):
            socket.send(json.dumps(request("task/subscribe", {"taskId": task}, number)))
        first = receive(socket)
        assert first["id"] == 1025
        with refused(TRY_LATER, "1024 messages"):
            result(first)
        gateway.rpc("task/cancel", {"taskId": task})
        assert {result(receive(socket))["state"] for _ in range(1024)} == {"CANCELLED"}


def test_tasks_that_a_socket_serves_at_once(gateway):
    agent = gateway.register()
    *_, extra = [gateway.submit(agent) for _ in range(65)]
    with gateway.socket() as socket:
        socket.send(json.dumps(request("agent/serve", {"agent": agent})))
        result(receive(socket))
        given = [receive(socket) for _ in range(64)]
        gateway.task()
        assert gateway.state(extra) == "SUBMITTED"
        socket.send(json.dumps({"jsonrpc": "2.0", "id": given[0]["id"], "result": "done"}))
        assert json.loads(socket.recv(TIMEOUT))["params"]["taskId"] == extra


def test_words_in_a_search(gateway):
    agent = gateway.register(["zebra"])

    def found_as_word(number):
        query = "qq " * (number - 1) + "zebra"
        return len(gateway.rpc("methods/list", {"agent": agent, "query": query})["methods"])

    assert [found_as_word(32), found_as_word(33)] == [1, 0]


@pytest.mark.parametrize(("word", "count"), [("walrus", 20), ("penguin", 21)])
def test_skills_in_the_registrys_answer(gateway, word, count):
    agent = gateway.register([f"{word}-{number}" for number in range(count)])
    answer = gateway.task(targetAgent="registry", message=word)["data"]
    assert answer.count(agent) == 20
    assert ("and 1 more" in answer) == (count > 20)
