"""A2A 0.3 through the Python SDK of that version, with and without auth."""

import pytest

from .messages import FOR_EVER, dialogue, message_0_3, result, state, text
from .peers import Worker
from .sdk import SdkError
from .wire import Wire


@pytest.fixture
def client(client_0_3):
    return client_0_3


def send(client, content, configuration=None, **fields):
    return client.call("message/send", message=message_0_3(content, **fields), configuration=configuration)


def test_the_cards(client, auth):
    card = client.call("card")
    assert (card["name"], card["url"]) == ("fixture", f"{client.gateway.url}/agents/fixture/")
    assert card["preferredTransport"] == "JSONRPC"
    assert card["protocolVersion"].startswith("0.3")
    assert bool(card.get("security")) == auth
    assert card["supportsAuthenticatedExtendedCard"]
    skills = client.call("agent/getAuthenticatedExtendedCard")["skills"]
    assert "add" in [skill["id"] for skill in skills]
    assert [skill["id"] for skill in card["skills"]] == ["sign-in"] if auth else card["skills"] == skills


def test_send_then_get(client):
    task = send(client, "artifact")
    assert state(task) == "completed"
    assert [(each["name"], text(each)) for each in task["artifacts"]] == [
        ("result", "made"),
        ("report", "contents"),
    ]
    assert client.call("tasks/get", id=task["id"]) == task


def test_every_kind_of_part_comes_back(client):
    parts = [
        {"kind": "text", "text": "a", "metadata": {"k": "v"}},
        {"kind": "data", "data": {"list": [1, 2.5, "x"]}},
        {"kind": "file", "file": {"bytes": "+/8A", "mimeType": "image/png", "name": "dot.png"}},
        {"kind": "file", "file": {"uri": "https://files.invalid/x.pdf", "mimeType": "application/pdf"}},
    ]
    assert result(send(client.but(agent="echo"), parts))["parts"] == parts


def test_data_that_is_no_object_is_wrapped(client):
    task = send(client, [{"kind": "data", "data": {"a": 2, "b": 3}}], metadata={"skill": "add"})
    assert result(task)["parts"] == [{"kind": "data", "data": {"value": 5}}]


@pytest.mark.parametrize(("command", "ending"), [("fail", "failed"), ("reject", "rejected")])
def test_a_task_that_ends_badly_says_why(client, command, ending):
    task = send(client, f"{command} no luck")
    assert (state(task), text(task["status"]["message"])) == (ending, "no luck")


def test_the_sdk_builds_the_result_from_a_stream(client):
    events = list(client.stream("message/stream", message=message_0_3("stream 3 5")))
    assert events[0]["update"] is None
    assert [event for event in events[1:] if event["update"].get("final")] == [events[-1]]
    assert (state(events[-1]["task"]), text(result(events[-1]["task"]))) == ("completed", "0 1 2 done")


def test_a_dialogue_and_its_history(client):
    *_, asked = client.stream("message/stream", message=message_0_3("ask"))
    assert (state(asked["task"]), asked["update"]["final"]) == ("input-required", True)
    task = asked["task"]["id"]
    *_, done = client.stream("message/stream", message=message_0_3("Oslo", taskId=task))
    assert text(result(done["task"])) == "before You said Oslo"
    history = [("user", "ask"), ("agent", "Which city?"), ("user", "Oslo")]
    assert dialogue(client.call("tasks/get", id=task)) == history
    assert dialogue(client.call("tasks/get", id=task, historyLength=1)) == history[-1:]


def test_a_task_is_started_followed_and_cancelled(client):
    task = send(client, FOR_EVER, {"blocking": False})["id"]
    events = client.stream("tasks/resubscribe", id=task)
    assert state(next(events)["task"]) in ("submitted", "working")
    assert state(client.call("tasks/cancel", id=task)) == "canceled"
    assert state(list(events)[-1]["task"]) == "canceled"
    assert client.gateway.http.get(f"/a2a/tasks/{task}").json()["state"] == "CANCELLED"


def test_push_notifications_are_whole_tasks(client, webhooks):
    inline, later = webhooks.new_url(), webhooks.new_url()
    task = send(client, "ask", {"pushNotificationConfig": {"url": inline}})["id"]
    authentication = {"schemes": ["Bearer"], "credentials": "open-up"}
    config = {"id": "mine", "url": later, "token": "t", "authentication": authentication}
    made = client.call("tasks/pushNotificationConfig/set", taskId=task, pushNotificationConfig=config)
    assert (made["taskId"], made["pushNotificationConfig"]["url"]) == (task, later)
    assert client.call("tasks/pushNotificationConfig/get", id=task, pushNotificationConfigId="mine") == made

    send(client, "Oslo", taskId=task)
    assert webhooks.wait_for(inline, "completed").body["id"] == task
    post = webhooks.wait_for(later, "completed")
    assert (post.body["kind"], text(result(post.body))) == ("task", "before You said Oslo")
    assert (post.headers["Authorization"], post.headers["X-A2A-Notification-Token"]) == (
        "Bearer open-up",
        "t",
    )


def test_push_configs_are_listed_and_deleted(gateway, webhooks):
    """Over plain HTTP, since the SDK's client has no call for either."""
    wire = Wire(gateway, version=None)
    task = send(wire, "ask", {})["id"]
    config = {"id": "mine", "url": webhooks.new_url()}
    made = wire.call("tasks/pushNotificationConfig/set", taskId=task, pushNotificationConfig=config)
    assert wire.call("tasks/pushNotificationConfig/list", id=task) == [made]
    assert wire.call("tasks/pushNotificationConfig/get", id=task) == made
    assert wire.call("tasks/pushNotificationConfig/delete", id=task, pushNotificationConfigId="mine") is None
    assert wire.call("tasks/pushNotificationConfig/list", id=task) == []


def test_errors_keep_their_codes(client):
    done = send(client, "echo x")["id"]
    for code, attempt in [
        (-32001, lambda: client.call("tasks/get", id="nothing")),
        (-32001, lambda: next(client.stream("message/stream", message=message_0_3("x", taskId="nothing")))),
        (-32002, lambda: client.call("tasks/cancel", id=done)),
        (-32004, lambda: send(client, "more", taskId=done)),
    ]:
        with pytest.raises(SdkError, match=f"A2AClientJSONRPCError.*code={code}"):
            attempt()


def test_a_remote_agent(client):
    worker = Worker(client.gateway)
    events = client.but(agent=worker.name).stream("message/stream", message=message_0_3("hello"))
    next(events)
    assert worker.take()["parts"] == [{"text": "hello"}]
    worker.report(chunk="one ")
    worker.answer("two")
    assert text(result(list(events)[-1]["task"])) == "one two"


@pytest.mark.parametrize("auth", [True], ids=["auth"])
@pytest.mark.parametrize("key", [None, "wrong"])
def test_a_missing_or_wrong_key_is_refused(client, key):
    with pytest.raises(SdkError, match="401"):
        send(client.but(key=key), "echo x")
