"""The official CloudEvents SDK writes every event that is sent here, and reads every one that comes back."""

import json
import queue
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from cloudevents.core.bindings import http
from cloudevents.core.formats.json import JSONFormat
from cloudevents.core.v1.event import CloudEvent
from gateway import TIMEOUT

WRITERS = {"structured": http.to_structured_event, "binary": http.to_binary_event}
READERS = {"structured": http.from_structured_event, "binary": http.from_binary_event}
RESPONSE = "org.apache.eventmesh.a2a.common.response"

# Binary mode must percent-encode all of these characters, once.
AWKWARD = 'Zoë "東京" 100%25 🐝'
EVERY_BYTE = bytes(range(256))
PAYLOADS = [
    ("application/json", {"city": "Zürich", "id": 2**63 + 1, "tags": [None, 1.5]}),
    ("application/vnd.order+json", {"total": 3}),
    ("text/plain; charset=utf-8", 'grüß\n"dich"'),
    ("application/octet-stream", EVERY_BYTE),
    (None, None),
]

in_both_modes = pytest.mark.parametrize("mode", WRITERS)


def event(content_type, data, **attributes):
    attributes = {
        "type": "com.example.größe",
        "source": "/shops/7",
        "id": f"№ {content_type}",
        "time": datetime(2024, 2, 29, 12, 30, 15, 123456, UTC),
        "dataschema": "https://example.com/schemas/a%20b",
        "note": AWKWARD,
        **({"datacontenttype": content_type} if content_type else {}),
        **attributes,
    }
    return CloudEvent(attributes, data)


def contents(event):
    return event.get_attributes(), event.get_data()


def send(gateway, event, mode, path="/a2a/rpc"):
    message = WRITERS[mode](event)
    return gateway.http.post(path, headers=message.headers, content=message.body)


def ask(gateway, event, mode):
    """The response event, which must come in the request's mode."""
    reply = send(gateway, event, mode)
    assert reply.status_code == 200, reply.text
    answer = READERS[mode](http.HTTPMessage(dict(reply.headers), reply.content))
    assert answer.get_type() == RESPONSE
    return answer


def publish_every_payload(gateway, mode):
    events = [event(*payload, subject="läden.東京") for payload in PAYLOADS]
    for each in events:
        reply = send(gateway, each, mode)
        assert reply.status_code == 202, reply.text
    return events


def next_event(frames):
    return JSONFormat().read(None, next(frames)["data"])


@pytest.fixture
def sink():
    """A web service's URL, and a queue of the requests that it gets."""
    received = queue.Queue()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            received.put(http.HTTPMessage(dict(self.headers), body))
            self.send_response(204)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}/events", received
        server.shutdown()


@in_both_modes
def test_an_event_for_an_agent_is_answered_with_an_event(serve, mode):
    gateway = serve()
    for content_type, data in [
        ("text/plain", AWKWARD),
        ("application/json", {"city": "Zürich"}),
        ("image/png", EVERY_BYTE),
    ]:
        request = event(content_type, data, targetagent="echo")
        answer = ask(gateway, request, mode)
        assert answer.get_extension("collaborationid") == request.get_id()
        assert answer.get_extension("taskstate") == "COMPLETED"
        assert (answer.get_datacontenttype(), answer.get_data()) == (content_type, data)


@in_both_modes
def test_an_async_event_gives_a_task_to_wait_for(serve, mode):
    gateway = serve(keys={})
    reply = send(gateway, event("text/plain", AWKWARD, targetagent="echo"), mode, "/a2a/rpc?mode=async")
    assert reply.status_code == 202, reply.text
    assert gateway.http.get(f"/a2a/tasks/{reply.json()['taskId']}/wait").json()["result"] == AWKWARD


@in_both_modes
def test_json_rpc_inside_an_event_is_answered_inside_one(serve, mode):
    params = {"_agentId": "echo", "message": AWKWARD}
    message = {"jsonrpc": "2.0", "id": 7, "method": "message/send", "params": params}
    kind = "org.apache.eventmesh.a2a.message.send.req"
    answer = ask(serve(), event("application/json", message, id="7", type=kind, mcptype="request"), mode)
    assert (answer.get_extension("mcptype"), answer.get_extension("collaborationid")) == ("response", "7")
    assert answer.get_data()["id"] == 7
    assert answer.get_data()["result"]["content"] == [{"type": "text", "text": AWKWARD}]


def test_a_batch_is_answered_with_a_batch(serve):
    requests = [event("text/plain", text, id=text, targetagent="echo") for text in ("één", "twee")]
    body = b"[" + b",".join(map(JSONFormat().write, requests)) + b"]"
    headers = {"Content-Type": "application/cloudevents-batch+json"}
    reply = serve().http.post("/a2a/rpc", headers=headers, content=body).raise_for_status()
    assert reply.headers["content-type"].startswith(headers["Content-Type"])
    answers = [JSONFormat().read(None, json.dumps(member)) for member in reply.json()]
    texts = {each.get_extension("collaborationid"): each.get_data() for each in answers}
    assert texts == {"één": "één", "twee": "twee"}


@in_both_modes
def test_a_subscriber_gets_events_as_they_were_sent(serve, mode):
    gateway = serve()
    with gateway.sse("GET", "/a2a/events", params={"topic": "läden.*"}) as frames:
        for sent in publish_every_payload(gateway, mode):
            assert contents(next_event(frames)) == contents(sent)


def test_extensions_keep_their_json_types(serve):
    gateway = serve()
    sent = event("text/plain", "hello", subject="news", priority=-3, urgent=True, code="12")
    assert send(gateway, sent, "structured").status_code == 202
    with gateway.sse("GET", "/a2a/events?topic=news&from=earliest") as frames:
        assert contents(next_event(frames)) == contents(sent)


def test_published_json_rpc_reads_as_an_event(serve):
    gateway = serve()
    params = {"_topic": "läden.東京", "_seq": 4, "note": AWKWARD}
    message = {"jsonrpc": "2.0", "id": "№ 1", "method": "shop/opened", "params": params}
    assert "result" in gateway.http.post("/a2a/rpc", json=message).json()
    with gateway.sse("GET", "/a2a/events", params={"topic": "läden.>", "from": "earliest"}) as frames:
        attributes, data = contents(next_event(frames))
    assert data == message
    assert attributes["source"].startswith("eventmesh-a2a/")
    expected = {
        "id": "№ 1",
        "type": "org.apache.eventmesh.a2a.shop.opened.req",
        "subject": "läden.東京",
        "protocol": "A2A",
        "protocolversion": "2.0",
        "mcptype": "request",
        "a2amethod": "shop/opened",
        "seq": "4",
    }
    assert {name: attributes.get(name) for name in expected} == expected


@in_both_modes
@pytest.mark.parametrize("sink_mode", READERS)
def test_a_sink_gets_events_as_they_were_sent(serve, sink, mode, sink_mode):
    url, received = sink
    settings = f"[[sinks]]\nname = 'shop'\ntopic = 'läden.>'\nurl = '{url}'\nmode = '{sink_mode}'"
    for sent in publish_every_payload(serve(settings=settings), mode):
        assert contents(READERS[sink_mode](received.get(timeout=TIMEOUT))) == contents(sent)


@in_both_modes
def test_an_event_with_nowhere_to_go_is_told_why(serve, mode):
    reply = send(serve(), event("text/plain", "hello"), mode)
    assert reply.status_code == 400
    assert "targetagent" in reply.json()["error"]
    assert "subject" in reply.json()["error"]
