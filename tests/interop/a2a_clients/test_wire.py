"""What the specification fixes, and lenient clients would let pass."""

import json
import re

import pytest
from gateway import until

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
from .peers import Worker
from .wire import Wire


def test_a_task_has_only_the_specified_fields(wire):
    task = send(wire, "parts")
    assert task.keys() - {"metadata"} == {"id", "contextId", "status", "artifacts", "history"}
    assert task["status"].keys() == {"state", "timestamp"}
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z", task["status"]["timestamp"])
    assert result(task).keys() == {"artifactId", "name", "parts"}
    assert result(task)["parts"][2] == {
        "raw": "AQID",
        "mediaType": "application/octet-stream",
        "filename": "three.bin",
    }
    assert task["history"][0].keys() <= {"messageId", "role", "parts", "taskId", "contextId"}
    assert "history" not in send(wire, "echo x", {"historyLength": 0})


def test_history_keeps_a_messages_own_fields(wire):
    fields = {"metadata": {"k": "v"}, "referenceTaskIds": ["earlier"], "extensions": ["urn:test:x"]}
    [kept] = wire.call("GetTask", id=send(wire, "echo x", **fields)["id"])["history"]
    assert {name: kept.get(name) for name in fields} == fields


def test_a_result_with_no_parts_has_no_artifact(wire):
    worker = Worker(wire.gateway)
    remote = wire.but(agent=worker.name)
    with remote.open("SendStreamingMessage", message=message("hi")) as events:
        task = worker.take()["taskId"]
        worker.answer({"outcome": "completed", "parts": []})
        assert assemble(list(events)) == {}
    assert not remote.call("GetTask", id=task).get("artifacts")


def test_a_result_made_only_of_chunks_has_a_last_chunk(wire):
    worker = Worker(wire.gateway)
    with wire.but(agent=worker.name).open("SendStreamingMessage", message=message("hi")) as stream:
        worker.take()
        worker.report(chunk="all of it")
        worker.answer({"outcome": "completed", "parts": []})
        events = list(stream)
    assert assemble(events) == {"result": "all of it"}
    assert updates(events, "artifactUpdate")[-1].get("lastChunk")


def test_a_repeated_message_id_is_a_new_message(wire):
    assert send(wire, "echo a", messageId="same")["id"] != send(wire, "echo a", messageId="same")["id"]


def test_a_blocking_send_outlasts_sync_wait(wire):
    assert text(result(send(wire, "sleep 400"))) == "slept"


def test_unknown_fields_are_ignored(wire):
    sent = message([{"text": "echo x", "novel": 1}], novel=1)
    assert (
        state(wire.call("SendMessage", message=sent, novel=1, configuration={"novel": 1})["task"])
        == "COMPLETED"
    )


def test_fields_may_be_in_snake_case(wire):
    context, echo = unique(), wire.but(agent="echo")
    parts = [{"raw": "AQID", "media_type": "image/png"}]
    sent = {"message_id": "m", "context_id": context, "role": "ROLE_USER", "parts": parts}
    task = echo.call("SendMessage", message=sent, configuration={"history_length": 0})["task"]
    assert (task["contextId"], result(task)["parts"][0]["mediaType"]) == (context, "image/png")
    assert "history" not in task
    page = echo.call("ListTasks", context_id=context, page_size=3, include_artifacts=True, history_length=0)
    assert page["tasks"] == [task]


def test_an_empty_page_has_every_field(wire):
    page = wire.call("ListTasks", contextId=unique())
    assert page.keys() == {"tasks", "nextPageToken", "pageSize", "totalSize"}
    assert (page["tasks"], page["nextPageToken"], page["totalSize"]) == ([], "", 0)


def test_a_list_is_ordered_by_the_last_change_of_status(wire):
    context = unique()
    older, newer = send(wire, "ask", contextId=context), send(wire, "echo x", contextId=context)
    stamp = newer["status"]["timestamp"]
    until("the clock moves", lambda: send(wire, "again", taskId=older["id"])["status"]["timestamp"] > stamp)
    assert [task["id"] for task in wire.call("ListTasks", contextId=context)["tasks"]] == [
        older["id"],
        newer["id"],
    ]


@pytest.mark.parametrize(
    "params",
    [
        {"pageSize": 0},
        {"pageSize": 101},
        {"pageToken": "nonsense"},
        {"status": "SLEEPY"},
        {"historyLength": -1},
        {"statusTimestampAfter": "yesterday"},
    ],
    ids=str,
)
def test_a_bad_list_parameter_is_named(wire, params):
    [name] = params
    assert name in wire.refuses("INVALID_PARAMS", "ListTasks", **params)


@pytest.mark.parametrize(
    "fields",
    [
        {"parts": []},
        {"parts": [{}]},
        {"parts": [{"text": "a", "url": "https://files.invalid/b"}]},
        {"parts": [{"raw": "not base64!"}]},
        {"messageId": ""},
        {"role": "ROLE_KING"},
    ],
    ids=str,
)
def test_a_bad_message_is_refused(wire, fields):
    for method in ("SendMessage", "SendStreamingMessage"):
        wire.refuses("INVALID_PARAMS", method, message=message("echo x") | fields)


def test_errors_have_the_specified_shape(wire):
    done, asking = send(wire, "echo x")["id"], send(wire, "ask")["id"]
    wire.refuses("INVALID_PARAMS", "SendMessage", configuration={})
    wire.refuses("INVALID_PARAMS", "SendMessage", message=message("Oslo", taskId=asking, contextId="other"))
    for method in ("GetTask", "CancelTask", "SubscribeToTask"):
        wire.refuses("TASK_NOT_FOUND", method, id="nothing")
    wire.refuses("TASK_NOT_FOUND", "ListTaskPushNotificationConfigs", taskId="nothing")
    wire.refuses("TASK_NOT_CANCELABLE", "CancelTask", id=done)
    wire.refuses("UNSUPPORTED_OPERATION", "SubscribeToTask", id=done)
    wire.refuses("UNSUPPORTED_OPERATION", "SendStreamingMessage", message=message("more", taskId=done))


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("{", -32700),
        ('{"id": 1, "method": "GetTask", "params": {"id": "x"}}', -32600),
        ('{"jsonrpc": "2.0", "id": 1}', -32600),
        ('{"jsonrpc": "2.0", "id": 1, "method": "Dance"}', -32601),
        ('{"jsonrpc": "2.0", "id": 1, "method": "GetTask"}', -32602),
    ],
)
def test_bad_json_rpc_gets_its_code(gateway, body, code):
    reply = gateway.http.post("/agents/echo/", content=body, headers={"Content-Type": "application/json"})
    assert reply.json()["error"]["code"] == code


def test_a_body_must_be_json_by_its_type(gateway):
    def post(path, media_type, body):
        return gateway.http.post(f"/agents/echo{path}", content=body, headers={"Content-Type": media_type})

    body = json.dumps({"message": message("hi")})
    assert state(post("/message:send", "application/a2a+json", body).json()["task"]) == "COMPLETED"
    assert post("/message:send", "text/plain", body).status_code == 415
    assert post("/", "text/plain", "hello").json()["error"]["code"] == -32005


def test_versions_are_negotiated(wire):
    for version in ("1.0", "1.0.7", "", None):
        assert state(send(wire.but(version=version), "echo x")) == "COMPLETED"
    for version in ("99.0", "0.2", "latest"):
        assert "1.0" in wire.but(version=version).refuses("VERSION_NOT_SUPPORTED", "GetTask", id="x")


@pytest.mark.parametrize("version", [None, "", "0.3"])
def test_a_task_is_the_same_in_both_versions(gateway, version):
    task = Wire(gateway, version=version).call("message/send", message=message_0_3("ask"))
    assert (task["kind"], state(task)) == ("task", "input-required")
    assert state(send(Wire(gateway), "Oslo", taskId=task["id"])) == "COMPLETED"


def test_json_rpc_needs_no_trailing_slash(gateway):
    request = Wire(gateway).request("SendMessage", message=message("hi")) | {"url": "/agents/echo"}
    assert text(result(gateway.http.request(**request).json()["result"]["task"])) == "hi"


def test_subscribe_is_also_a_get(gateway):
    task = start(Wire(gateway), FOR_EVER)["id"]
    with gateway.sse("GET", f"/agents/fixture/tasks/{task}:subscribe") as frames:
        assert json.loads(next(frames)["data"])["task"]["id"] == task
        Wire(gateway).call("CancelTask", id=task)
        assert state(json.loads(list(frames)[-1]["data"])["statusUpdate"]) == "CANCELED"


def test_subscribers_get_equal_events_even_if_one_leaves(wire):
    task = send(wire, "ask")["id"]
    with wire.open("SubscribeToTask", id=task) as one, wire.open("SubscribeToTask", id=task) as other:
        with wire.open("SubscribeToTask", id=task) as leaver:
            assert next(one) == next(other) == next(leaver)
        send(wire, "Oslo", taskId=task)
        events = list(one)
        assert events == list(other)
    assert events[-1]["statusUpdate"]["status"] == wire.call("GetTask", id=task)["status"]


def test_an_ended_task_takes_a_push_config(wire, webhooks):
    config = {"taskId": send(wire, "echo x")["id"], "id": "mine", "url": webhooks.new_url()}
    wire.call("CreateTaskPushNotificationConfig", **config)
    assert wire.call("GetTaskPushNotificationConfig", taskId=config["taskId"], id="mine") == config


def test_a_deleted_push_config_gets_nothing_more(wire, webhooks):
    task, urls = send(wire, "ask")["id"], {name: webhooks.new_url() for name in ("deleted", "kept")}
    for name, url in urls.items():
        wire.call("CreateTaskPushNotificationConfig", taskId=task, id=name, url=url)
    assert wire.attempt("DeleteTaskPushNotificationConfig", taskId=task, id="deleted").is_success
    send(wire, "Oslo", taskId=task)
    webhooks.wait_for(urls["kept"], "TASK_STATE_COMPLETED")
    assert not any("COMPLETED" in str(post.body) for post in webhooks.to(urls["deleted"]))


def test_a_stranger_is_challenged(shared, binding):
    wire = Wire(shared(auth=True), binding, headers={"Authorization": "Bearer wrong"})
    response = wire.attempt("ListTasks")
    assert response.status_code == 401
    assert response.headers["www-authenticate"].startswith("Bearer")
