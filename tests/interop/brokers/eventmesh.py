"""A stand-in for an EventMesh broker. docs/eventmesh.md names the source whose behaviour it has:

- Subscriptions and buffers are in memory, and a poll by an unknown client is empty, not an error.
- Each subscribe adds a subscription, and each subscription gets its own copy of an event.
- A topic is read from storage only while it has a subscription.
- A delivery that isn't acknowledged is made again.
- Every attribute comes back as a string.
"""

import json
import math
import time
from base64 import b64encode
from collections import defaultdict, deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Condition, Thread
from urllib.parse import parse_qsl, urlsplit
from uuid import uuid4

MAX_MESSAGE = 1 << 20


class EventMesh(ThreadingHTTPServer):
    def __init__(self, token=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.token = token
        self.is_up = True
        self.loses_acks = False
        self.ack_timeout = math.inf
        self.changed = Condition()
        # By topic: every event, and how many of them have been dispatched.
        self.stored, self.dispatched = defaultdict(list), defaultdict(int)
        self.subscriptions = []
        self.buffers = defaultdict(deque)
        self.in_flight = {}
        Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A killed gateway hangs up on its poll."""

    def publish(self, topic, event):
        """As from a producer on any transport that carries CloudEvents."""
        is_data = ("data", "data_base64").__contains__
        with self.changed:
            self.stored[topic].append({k: v if is_data(k) else str(v) for k, v in event.items()})
            self._dispatch()

    def publish_over_tcp(self, topic, seq, body, **properties):
        """What the broker makes of a TCP client's `EventMeshMessage`."""
        event = {"specversion": "1.0", "type": "eventmeshmessage", "source": "/", "id": seq, "subject": topic}
        is_json = "datacontenttype" not in properties
        data = {"data": json.loads(body)} if is_json else {"data_base64": b64encode(body.encode()).decode()}
        self.publish(topic, {**event, "emorigin": "meshmessage", **properties, **data})

    def redeliver(self, older_than=0):
        """As when deliveries time out, or the broker recovers them."""
        with self.changed:
            for delivery, (client, event, since) in list(self.in_flight.items()):
                if time.monotonic() - since >= older_than:
                    del self.in_flight[delivery]
                    self._deliver(client, event)

    def restart(self):
        with self.changed:
            self.subscriptions.clear()
            self.buffers.clear()
            self.redeliver()
            self.is_up = True

    def subscribe(self, client, topic):
        with self.changed:
            self.subscriptions.append((client, topic))
            self._dispatch()

    def _dispatch(self):
        for topic in {topic for _, topic in self.subscriptions}:
            for event in self.stored[topic][self.dispatched[topic] :]:
                for client in [client for client, own in self.subscriptions if own == topic]:
                    self._deliver(client, event)
            self.dispatched[topic] = len(self.stored[topic])

    def _deliver(self, client, event):
        delivery = uuid4().hex
        self.in_flight[delivery] = (client, event, time.monotonic())
        self.buffers[client].append({"deliveryId": delivery, "event": event})
        self.changed.notify_all()

    def poll(self, client, most, seconds):
        with self.changed:
            self.redeliver(self.ack_timeout)
            self.changed.wait_for(lambda: self.buffers[client], seconds)
            buffer = self.buffers[client]
            return [buffer.popleft() for _ in range(min(most, len(buffer)))]


class _Handler(BaseHTTPRequestHandler):
    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not self.server.is_up:
            return
        url = urlsplit(self.path)
        status, reply = self.answer(url.path.removeprefix("/events/"), dict(parse_qsl(url.query)), body)
        text = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    do_GET = do_POST = serve

    def answer(self, route, query, body):
        broker = self.server
        if self.command != ("GET" if route == "poll" else "POST"):
            return 405, {"error": "method not allowed"}
        if broker.token and route != "ack" and self.headers["Authorization"] != f"Bearer {broker.token}":
            return 401, {"error": f"unknown credential {self.headers['Authorization']}"}
        if route == "poll":
            return 200, broker.poll(query["clientId"], int(query["max"]), int(query["timeoutMs"]) / 1000)
        if len(body) > MAX_MESSAGE:
            return 413, {"error": "payload too large"}
        sent = json.loads(body)
        if route == "publish":
            broker.publish(query["topic"], sent)
            return 202, {"status": "accepted"}
        if route == "subscribe":
            assert sent["mode"] == "BROADCAST"
            broker.subscribe(sent["clientId"], sent["topic"])
            return 200, {"subscriptionId": uuid4().hex, "instanceUrl": ""}
        assert route == "ack"
        with broker.changed:
            is_known = broker.loses_acks or broker.in_flight.pop(sent["deliveryId"], None)
        return (200, {"status": "acked"}) if is_known else (404, {"error": "unknown deliveryId"})

    def log_message(self, *_):
        pass
