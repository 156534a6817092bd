"""A2A 1.0 through the Python and JavaScript SDKs, on each binding, with and without auth."""

import json

import pytest
from gateway import secret, until

from .messages import FOR_EVER, assemble, dialogue, message, result, send, start, state, text, unique, updates
from .peers import Worker
from .sdk import SdkError

with_auth = pytest.mark.parametrize("auth", [True], ids=["auth"])
# The SDKs differ in their name for it.
INVALID = "InvalidParams|RequestMalformed"


def test_the_card_describes_the_agent_or_how_to_sign_in(client, auth):
    card = client.but(key=None).call("card")
    assert card["name"] == "fixture"
    assert (card["description"] == "Does what a test tells it to") != auth
    assert [skill["id"] for skill in card["skills"]] == ["sign-in" if auth else "add"]
    assert card["capabilities"]["streaming"] and card["capabilities"]["pushNotifications"]
    assert bool(card.get("securitySchemes")) == bool(card.get("securityRequirements")) == auth


def test_the_extended_card(client):
    assert client.call("card")["capabilities"]["extendedAgentCard"]
    card = client.call("GetExtendedAgentCard")
    assert card["name"] == "fixture"
    assert "add" in [skill["id"] for skill in card["skills"]]


def test_send_then_get(client):
    task = send(client, "echo größer 東京")
    assert (state(task), text(result(task))) == ("COMPLETED", "größer 東京")
    assert task["contextId"]
    assert client.call("GetTask", id=task["id"]) == task


def test_every_kind_of_part_comes_back(client):
    parts = [
        {"text": "# a", "mediaType": "text/markdown", "metadata": {"k": "v"}},
        {"data": {"list": [1, 2.5, None, "x"]}},
        {"data": ["not", "an", "object"]},
        {"raw": "+/8A", "mediaType": "image/png", "filename": "dot.png"},
        {"url": "https://files.invalid/x.pdf", "mediaType": "application/pdf", "filename": "x.pdf"},
    ]
    assert result(send(client.but(agent="echo"), parts))["parts"] == parts


def test_metadata_chooses_a_skill_whose_arguments_are_checked(client):
    [part] = result(send(client, [{"data": {"a": 2, "b": 3}}], metadata={"skill": "add"}))["parts"]
    assert part["data"] == 5
    with pytest.raises(SdkError, match=INVALID):
        send(client, [{"data": {"a": "two", "b": 3}}], metadata={"skill": "add"})


def test_the_agent_sees_the_message_and_its_caller(client, auth):
    task = send(client, "task", messageId="mine", metadata={"colour": "red"})
    seen = result(task)["parts"][0]["data"]
    assert (seen["id"], seen["method"]) == (task["id"], "message/send")
    assert (seen["extra"]["messageId"], seen["extra"]["metadata"]) == ("mine", {"colour": "red"})
    assert seen["extra"]["caller"] == ("key:alice" if auth else "anonymous")


def test_a_named_artifact_follows_the_result(client):
    task = send(client, "artifact")
    artifacts = {"result": "made", "report": "contents"}
    assert [(each["name"], text(each)) for each in task["artifacts"]] == list(artifacts.items())
    assert task["metadata"]["k"] == "v"
    assert assemble(list(client.stream("SendStreamingMessage", message=message("artifact")))) == artifacts


@pytest.mark.parametrize(("command", "ending"), [("fail", "FAILED"), ("reject", "REJECTED")])
def test_a_task_that_ends_badly_says_why(client, command, ending):
    task = send(client, f"{command} no luck")
    assert (state(task), text(task["status"]["message"])) == (ending, "no luck")
    assert not task.get("artifacts")


def test_a_stream_gives_the_task_then_its_chunks_then_its_end(client):
    events = list(client.stream("SendStreamingMessage", message=message("stream 3 5")))
    assert state(events[0]["task"]) in ("SUBMITTED", "WORKING")
    assert assemble(events) == {"result": "0 1 2 done"}
    last_chunks = [bool(update.get("lastChunk")) for update in updates(events, "artifactUpdate")]
    assert last_chunks.index(True) == len(last_chunks) - 1
    assert state(events[-1]["statusUpdate"]) == "COMPLETED"
    assert {update["taskId"] for event in events[1:] for update in event.values()} == {
        events[0]["task"]["id"]
    }


def test_a_dialogue_and_its_history(client):
    task = send(client, "ask", messageId="first")
    assert (state(task), text(task["status"]["message"])) == ("INPUT_REQUIRED", "Which city?")
    assert state(send(client, "again", taskId=task["id"])) == "INPUT_REQUIRED"
    done = send(client, "Oslo", taskId=task["id"], contextId=task["contextId"])
    assert (done["id"], done["contextId"]) == (task["id"], task["contextId"])
    assert (state(done), text(result(done))) == ("COMPLETED", "before You said Oslo")

    question = ("agent", "Which city?")
    history = [("user", "ask"), question, ("user", "again"), question, ("user", "Oslo")]
    whole = client.call("GetTask", id=task["id"])
    assert dialogue(whole) == history
    assert whole["history"][0]["messageId"] == "first"
    assert len({each["messageId"] for each in whole["history"]}) == len(history)
    assert dialogue(client.call("GetTask", id=task["id"], historyLength=2)) == history[-2:]
    assert dialogue(client.call("GetTask", id=task["id"], historyLength=0)) == []


def test_a_streamed_dialogue(client):
    asked = list(client.stream("SendStreamingMessage", message=message("ask")))
    assert state(asked[-1]["statusUpdate"]) == "INPUT_REQUIRED"
    assert text(asked[-1]["statusUpdate"]["status"]["message"]) == "Which city?"
    answer = message("Oslo", taskId=asked[0]["task"]["id"])
    answered = list(client.stream("SendStreamingMessage", message=answer))
    assert assemble(answered) == {"result": "before You said Oslo"}
    assert state(answered[-1]["statusUpdate"]) == "COMPLETED"


def test_a_subscription_lasts_through_questions(client):
    task = send(client, "ask")
    events = client.stream("SubscribeToTask", id=task["id"])
    first = next(events)
    assert state(first["task"]) == "INPUT_REQUIRED"
    send(client, "again", taskId=task["id"])
    send(client, "Oslo", taskId=task["id"])
    events = [first, *events]
    assert assemble(events) == {"result": "before You said Oslo"}
    assert state(events[-1]["statusUpdate"]) == "COMPLETED"


def test_cancelling_ends_the_task_and_its_stream(client):
    events = client.stream("SendStreamingMessage", message=message(FOR_EVER))
    task = next(events)["task"]
    note = next(note for event in events if (note := event["statusUpdate"]["status"].get("message")))
    assert (note["role"], text(note)) == ("ROLE_AGENT", "sleeping")
    assert state(client.call("CancelTask", id=task["id"])) == "CANCELED"
    assert state(list(events)[-1]["statusUpdate"]) == "CANCELED"
    assert state(client.call("GetTask", id=task["id"])) == "CANCELED"


def test_a_list_is_paged_newest_first(client):
    context = unique()
    ids = [send(client, f"echo {n}", contextId=context)["id"] for n in range(5)]
    pages = [client.call("ListTasks", contextId=context, pageSize=2)]
    assert pages[0]["totalSize"] == 5
    # A task that arrives meanwhile must not shift the later pages.
    send(client, "echo late", contextId=context)
    while token := pages[-1].get("nextPageToken"):
        pages.append(client.call("ListTasks", contextId=context, pageSize=2, pageToken=token))
    assert [len(page["tasks"]) for page in pages] == [2, 2, 1]
    assert [task["id"] for page in pages for task in page["tasks"]] == ids[::-1]


def test_a_list_is_filtered(client):
    context = unique()
    tasks = [send(client, command, contextId=context) for command in ("echo a", "ask", "fail x", "reject x")]
    send(client.but(agent="echo"), "another agent's", contextId=context)

    def listed(**filters):
        return client.call("ListTasks", contextId=context, **filters).get("tasks", [])

    for task in tasks:
        assert [each["id"] for each in listed(status=task["status"]["state"])] == [task["id"]]
    assert not any("artifacts" in task for task in listed())
    assert text(result(listed(includeArtifacts=True)[-1])) == "a"
    assert dialogue(listed(historyLength=1)[-1]) == [("user", "echo a")]
    assert tasks[-1]["id"] in [
        each["id"] for each in listed(statusTimestampAfter=tasks[-1]["status"]["timestamp"])
    ]
    assert len(listed(statusTimestampAfter="2001-01-01T00:00:00Z")) == len(tasks)
    assert listed(statusTimestampAfter="2201-01-01T00:00:00Z") == []


def test_push_configs_are_created_read_listed_and_deleted(client, webhooks):
    task = send(client, "ask")["id"]
    mine = {"taskId": task, "id": "mine", "url": webhooks.new_url()}
    assert client.call("CreateTaskPushNotificationConfig", **mine) == mine
    other = client.call("CreateTaskPushNotificationConfig", taskId=task, url=webhooks.new_url())
    assert client.call("GetTaskPushNotificationConfig", taskId=task, id=other["id"]) == other
    assert len(client.call("ListTaskPushNotificationConfigs", taskId=task)["configs"]) == 2

    for _ in range(2):
        client.call("DeleteTaskPushNotificationConfig", taskId=task, id="mine")
    assert client.call("ListTaskPushNotificationConfigs", taskId=task)["configs"] == [other]
    with pytest.raises(SdkError, match="TaskNotFound"):
        client.call("GetTaskPushNotificationConfig", taskId=task, id="mine")


def test_a_push_config_sent_with_a_message_lasts_through_its_turns(client, webhooks):
    url = webhooks.new_url()
    config = {"url": url, "token": "mine", "authentication": {"scheme": "Bearer", "credentials": "open-up"}}
    task = send(client, "ask", {"taskPushNotificationConfig": config})
    webhooks.wait_for(url, "TASK_STATE_INPUT_REQUIRED")
    send(client, "Oslo", taskId=task["id"])
    post = webhooks.wait_for(url, "TASK_STATE_COMPLETED")
    [update] = post.body.values()
    assert update.get("taskId", update.get("id")) == task["id"]
    assert post.headers["Authorization"] == "Bearer open-up"
    assert post.headers["X-A2A-Notification-Token"] == "mine"


def test_errors_arrive_as_the_sdks_own(client):
    done = send(client, "echo x")["id"]
    for error, attempt in [
        ("TaskNotFound", lambda: client.call("GetTask", id="nothing")),
        ("TaskNotFound", lambda: client.call("CancelTask", id="nothing")),
        ("TaskNotFound", lambda: send(client, "more", taskId="nothing")),
        ("TaskNotFound", lambda: next(client.stream("SubscribeToTask", id="nothing"))),
        ("TaskNotCancelable", lambda: client.call("CancelTask", id=done)),
        ("UnsupportedOperation", lambda: send(client, "more", taskId=done)),
        ("UnsupportedOperation", lambda: next(client.stream("SubscribeToTask", id=done))),
        (INVALID, lambda: client.call("ListTasks", pageToken="nonsense")),
    ]:
        with pytest.raises(SdkError, match=error):
            attempt()


def test_a_remote_agent(client):
    worker = Worker(client.gateway)
    remote = client.but(agent=worker.name)
    assert remote.call("GetExtendedAgentCard")["description"] == "Played by a test"
    task = start(remote, "hello")
    assert worker.take()["parts"] == [{"text": "hello"}]
    worker.report(chunk="one ")

    events = remote.stream("SubscribeToTask", id=task["id"])
    first = next(events)
    assert text(result(first["task"])) == "one "
    worker.report(chunk="two ")
    worker.answer("three")
    events = [first, *events]
    assert assemble(events) == {"result": "one two three"}
    assert state(events[-1]["statusUpdate"]) == "COMPLETED"


def test_a_task_from_a2a_is_followed_and_cancelled_over_rest(client):
    task, gateway = start(client, FOR_EVER), client.gateway
    path = f"/a2a/tasks/{task['id']}"
    assert gateway.http.get(path).json()["contextId"] == task["contextId"]
    with gateway.sse("GET", f"{path}/stream") as frames:
        assert json.loads(next(frames)["data"])["kind"] == "snapshot"
        assert gateway.http.delete(path).json()["state"] == "CANCELLED"
        assert json.loads(list(frames)[-1]["data"])["state"] == "cancelled"
    assert state(client.call("GetTask", id=task["id"])) == "CANCELED"


def test_a_task_from_rest_is_followed_and_cancelled_over_a2a(client):
    http, headers = client.gateway.http, {"Authorization": f"Bearer {client.key}"} if client.key else {}
    body = {"targetAgent": "fixture", "message": FOR_EVER}
    task = http.post("/a2a/tasks?mode=async", json=body, headers=headers).json()["taskId"]
    until("it runs", lambda: state(client.call("GetTask", id=task)) == "WORKING")
    events = client.stream("SubscribeToTask", id=task)
    assert dialogue(next(events)["task"]) == [("user", FOR_EVER)]
    client.call("CancelTask", id=task)
    assert state(list(events)[-1]["statusUpdate"]) == "CANCELED"
    assert http.get(f"/a2a/tasks/{task}").json()["state"] == "CANCELLED"


@with_auth
@pytest.mark.parametrize(
    ("key", "why"),
    [
        (None, "401|UNAUTHENTICATED"),
        ("wrong", "401|UNAUTHENTICATED"),
        (secret("narrow"), "403|narrow may not call"),
    ],
)
def test_a_missing_wrong_or_weak_key_is_refused(client, key, why):
    # An SDK that can read the error gives its text in place of the status.
    with pytest.raises(SdkError, match=why):
        send(client.but(key=key), "echo x")
    with pytest.raises(SdkError, match=why):
        client.but(key=key).call("GetExtendedAgentCard")
