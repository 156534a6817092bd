"""Faults that users report of other gateways. Those of MCP alone are in ../mcp_clients."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest
from gateway import secret, until

from .messages import (
    FOR_EVER,
    assemble,
    message,
    message_0_3,
    result,
    send,
    start,
    state,
    text,
    unique,
    updates,
)
from .peers import Webhooks, Worker
from .wire import Wire


def ended(wire, task):
    def probe():
        found = wire.call("GetTask", id=task)
        return state(found) not in ("SUBMITTED", "WORKING") and found

    return until("the task ends", probe)


def test_a_client_that_hangs_up_mid_stream_leaves_no_task_working(wire):
    with wire.open("SendStreamingMessage", message=message("stream 4 50")) as events:
        task = next(events)["task"]["id"]
        next(event for event in events if "artifactUpdate" in event)
    done = ended(wire, task)
    assert (state(done), text(result(done))) == ("COMPLETED", "0 1 2 3 done")

    # Here the task certainly ends after the hang-up.
    worker = Worker(wire.gateway)
    remote = wire.but(agent=worker.name)
    with remote.open("SendStreamingMessage", message=message("hi")):
        task = worker.take()["taskId"]
    assert (worker.report(chunk="still "), worker.answer("here")) == (202, 202)
    assert text(result(ended(remote, task))) == "still here"


def test_a_late_write_never_replaces_a_final_state(serve):
    gateway = serve(agents=[])
    worker = Worker(gateway)
    wire = Wire(gateway, agent=worker.name)
    task = start(wire, "hi")["id"]
    worker.take()
    cancelled = wire.call("CancelTask", id=task)
    assert state(cancelled) == "CANCELED"
    assert (worker.report(chunk="late"), worker.answer("late")) == (409, 409)
    wire.refuses("UNSUPPORTED_OPERATION", "SendMessage", message=message("late", taskId=task))
    assert wire.call("GetTask", id=task) == cancelled

    gateway.kill()
    gateway.start()
    assert worker.answer("later still") in (404, 409)
    assert wire.call("GetTask", id=task) == cancelled


def test_a_stale_write_never_replaces_a_final_state_in_a_race(gateway):
    worker = Worker(gateway)
    wire = Wire(gateway, agent=worker.name)
    with ThreadPoolExecutor() as background:
        for _ in range(25):
            task = start(wire, "hi")["id"]
            worker.take()
            answer = background.submit(worker.answer, "done")
            cancelled = "result" in wire.attempt("CancelTask", id=task).json()
            outcome = (answer.result(), state(wire.call("GetTask", id=task)))
            assert outcome == ((409, "CANCELED") if cancelled else (202, "COMPLETED"))


def test_a_streamed_chunk_does_not_rewrite_the_whole_task(serve):
    """Counts the bytes that the gateway writes. Rewriting would make them 100 times the answer."""
    gateway = serve(agents=[])
    worker = Worker(gateway)
    chunks = [f"{n:4}" * 1000 for n in range(200)]

    def written():
        return int(re.search(r"wchar: (\d+)", Path(f"/proc/{gateway._process.pid}/io").read_text())[1])

    before = written()
    with Wire(gateway, agent=worker.name).open("SendStreamingMessage", message=message("hi")) as stream:
        worker.take()
        events = []
        for chunk in chunks:
            worker.report(chunk=chunk)
            # Read at once, so that no two are merged.
            events.append(next(stream))
            while "artifactUpdate" not in events[-1]:
                events.append(next(stream))
        worker.answer("!")
        events += stream
    answer = "".join(chunks) + "!"
    assert assemble(events) == {"result": answer}
    # The last chunk repeats the result once, for clients that keep no other.
    *pieces, whole, _ = events
    assert len(json.dumps(pieces)) < 1.1 * len(answer)
    assert len(json.dumps(whole)) < 1.1 * len(answer)
    assert len(answer) < written() - before < 20 * len(answer)


def test_behind_a_proxy_the_card_has_the_public_url_and_its_host_is_accepted(serve):
    public = "https://agents.invalid"
    gateway = serve(settings=f"public_url = '{public}'", flags=["--no-auth"])
    proxied = {"Host": "agents.invalid", "Origin": public}
    for headers in ({}, proxied, {"X-Forwarded-Host": "forged.invalid"}):
        for path in ("/agents/echo/.well-known/agent-card.json", "/.well-known/agent-card.json"):
            card = gateway.http.get(path, headers=headers).raise_for_status()
            urls = [card.json()["url"], *(each["url"] for each in card.json()["supportedInterfaces"])]
            # gRPC's address has no scheme or path.
            assert [url for url in urls if not url.startswith(f"{public}/agents/")] == ["agents.invalid:443"]
            assert gateway.address not in card.text
    for binding in ("JSONRPC", "HTTP+JSON"):
        assert state(send(Wire(gateway, binding, "echo", headers=proxied), "hi")) == "COMPLETED"


def test_a_webhook_never_reaches_a_private_address_directly_or_by_a_redirect(wire, webhooks):
    with Webhooks() as private:
        task = send(wire, "ask")["id"]
        create = "CreateTaskPushNotificationConfig"
        for host in ("127.0.0.1", "2130706433", "[::ffff:127.0.0.1]"):
            url = f"http://{host}:{private.server_port}/"
            assert "allow" in wire.refuses("INVALID_PARAMS", create, taskId=task, url=url)
        inline = {"taskPushNotificationConfig": {"url": private.new_url()}}
        wire.refuses("INVALID_PARAMS", "SendMessage", message=message("echo x"), configuration=inline)
        # A name may be judged only once it is resolved.
        wire.attempt(create, taskId=task, url=f"http://localhost:{private.server_port}/")

        redirecting = webhooks.new_url()
        webhooks.redirects[redirecting] = private.new_url()
        wire.call(create, taskId=task, url=redirecting)
        send(wire, "Oslo", taskId=task)
        until("a redirected post is tried again", lambda: len(webhooks.to(redirecting)) >= 2)
        del webhooks.redirects[redirecting]
        assert private.posts == []


NUMBERS = {"one": 1, "past a double": 2**53 + 1, "lowest": -(2**63), "past 64 bits": 10**30 + 1, "real": 2.0}


def assert_exact(data):
    # As texts, since 1 == 1.0.
    assert json.dumps(data, sort_keys=True) == json.dumps(NUMBERS, sort_keys=True)


def test_an_integer_in_a_data_part_keeps_its_type_and_digits(wire):
    echo, parts = wire.but(agent="echo"), [{"data": NUMBERS}]
    task = send(echo, parts)
    stored = echo.call("GetTask", id=task["id"])
    streamed = updates(echo.stream("SendStreamingMessage", message=message(parts)), "artifactUpdate")
    for holder in (result(task), result(stored), stored["history"][0], streamed[0]["artifact"]):
        assert_exact(holder["parts"][0]["data"])
    assert_exact(wire.gateway.http.get(f"/a2a/tasks/{task['id']}").json()["parts"][0]["data"])


def test_an_integer_in_a_data_part_keeps_its_type_and_digits_in_0_3(gateway, webhooks):
    url, sent = webhooks.new_url(), message_0_3([{"kind": "data", "data": NUMBERS}])
    configuration = {"pushNotificationConfig": {"url": url}}
    task = Wire(gateway, agent="echo", version=None).call(
        "message/send", message=sent, configuration=configuration
    )
    for holder in (task, webhooks.wait_for(url, "completed").body):
        assert_exact(result(holder)["parts"][0]["data"])


@pytest.mark.parametrize("command", ["ask", "echo private"], ids=["waiting", "ended"])
def test_one_caller_cannot_list_or_fetch_anothers_tasks(shared, binding, webhooks, command):
    admin, context = Wire(shared(auth=True), binding), unique()
    alice, bob = (admin.but(headers={"Authorization": f"Bearer {secret(name)}"}) for name in ("alice", "bob"))
    hers, his = send(alice, command, contextId=context), send(bob, command, contextId=context)
    config = {"taskId": hers["id"], "id": "hers"}
    alice.call("CreateTaskPushNotificationConfig", **config, url=webhooks.new_url())

    page = bob.call("ListTasks", contextId=context)
    assert ([task["id"] for task in page["tasks"]], page["totalSize"]) == ([his["id"]], 1)
    assert hers["id"] not in json.dumps(bob.call("ListTasks"))
    assert admin.call("ListTasks", contextId=context)["totalSize"] == 2
    for method, params in [
        ("GetTask", {"id": hers["id"]}),
        ("CancelTask", {"id": hers["id"]}),
        ("SubscribeToTask", {"id": hers["id"]}),
        ("SendMessage", {"message": message("Oslo", taskId=hers["id"])}),
        ("SendMessage", {"message": message("Oslo", taskId=hers["id"], contextId="a guess")}),
        ("CreateTaskPushNotificationConfig", {**config, "url": webhooks.new_url()}),
        ("GetTaskPushNotificationConfig", config),
        ("DeleteTaskPushNotificationConfig", config),
        ("ListTaskPushNotificationConfigs", {"taskId": hers["id"]}),
    ]:
        bob.refuses("TASK_NOT_FOUND", method, **params)
    old = bob.but(binding="JSONRPC", version=None).attempt("tasks/get", id=hers["id"])
    assert old.json()["error"]["code"] == -32001
    assert bob.gateway.http.get(f"/a2a/tasks/{hers['id']}", headers=bob.headers).status_code == 404
    assert alice.call("GetTask", id=hers["id"]) == hers


def test_a_quiet_stream_gets_a_comment_so_that_no_proxy_drops_it(gateway):
    """Every kind of stream is open at once, so that they share one wait."""
    rpc, rest = Wire(gateway), Wire(gateway, "HTTP+JSON")
    task = start(rpc, FOR_EVER)["id"]

    def post(url, method, accept, **params):
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return {"method": "POST", "url": url, "json": body, "headers": {"Accept": accept}}

    worker = Worker(gateway)
    worker.http.get(f"/a2a/inbox/{worker.name}?timeout=0")
    requests = [
        *(each.request("SendStreamingMessage", message=message(FOR_EVER)) for each in (rpc, rest)),
        *(each.request("SubscribeToTask", id=task) for each in (rpc, rest)),
        rpc.but(version=None).request("message/stream", message=message_0_3(FOR_EVER)),
        {"method": "GET", "url": f"/a2a/tasks/{task}/stream"},
        {"method": "GET", "url": "/a2a/events?topic=quiet"},
        post("/a2a/rpc", "task/subscribe", "text/event-stream", taskId=task),
        post(
            f"/agents/{worker.name}/mcp",
            "tools/call",
            "application/json, text/event-stream",
            name="ask",
            arguments={"message": FOR_EVER},
            _meta={"progressToken": 1},
        ),
    ]
    with ExitStack() as stack:
        responses = [stack.enter_context(gateway.http.stream(**request)) for request in requests]
        for request, response in zip(requests, responses, strict=True):
            assert response.headers["content-type"].startswith("text/event-stream"), request
            assert any(line.startswith(":") for line in response.iter_lines()), request
