"""What the tests of both kinds of broker do."""

import json
from itertools import islice

from gateway import until


def event(id, data, **attributes):
    return {"specversion": "1.0", "id": str(id), "source": "/shop", "type": "t", "data": data, **attributes}


def request(id, method, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def publish(gateway, topic, sent):
    gateway.http.post("/a2a/rpc", json={**sent, "subject": topic}).raise_for_status()


def events_on(gateway, topic, count):
    """The topic's first `count` events."""
    with gateway.sse("GET", "/a2a/events", params={"topic": topic, "from": "earliest"}) as frames:
        return [json.loads(frame["data"]) for frame in islice(frames, count)]


def all_events_on(gateway, topic):
    """Every event so far. One of the test's own marks the end."""
    publish(gateway, topic, event("end", None))
    with gateway.sse("GET", "/a2a/events", params={"topic": topic, "from": "earliest"}) as frames:
        events = (json.loads(frame["data"]) for frame in frames)
        return list(iter(lambda: (it := next(events))["id"] != "end" and it, False))


def link(gateway, role="source"):
    return next(it for it in gateway.http.get("/a2a/health").json()["brokers"] if it["role"] == role)


def until_link(gateway, role="source", **fields):
    def matching():
        found = link(gateway, role)
        return fields.items() <= found.items() and found

    return until(f"the {role} has {fields}", matching)


def all_tasks(gateway):
    page = {"hasMore": True}
    while page["hasMore"]:
        cursor = {"cursor": page["nextCursor"]} if "tasks" in page else {}
        page = gateway.http.get("/a2a/tasks", params={"limit": 1000, **cursor}).json()
        yield from page["tasks"]


def task_count(gateway, **filters):
    return gateway.http.get("/a2a/tasks", params={"limit": 1, **filters}).json()["total"]


def metric(gateway, name, role="source"):
    lines = gateway.http.get("/metrics").text.splitlines()
    [line] = [line for line in lines if line.startswith(name + "{") and f'role="{role}"' in line]
    return int(line.split()[-1])
