"""Makes A2A's messages, and reads its replies."""

from uuid import uuid4

# Keeps the fixture working until it is cancelled.
FOR_EVER = "sleep 600000"


def unique():
    return uuid4().hex


def message(content, **fields):
    """`content` is a text, or a list of parts."""
    parts = [{"text": content}] if isinstance(content, str) else content
    return {"messageId": unique(), "role": "ROLE_USER", "parts": parts, **fields}


def message_0_3(content, **fields):
    parts = [{"kind": "text", "text": content}] if isinstance(content, str) else content
    return {"kind": "message", "messageId": unique(), "role": "user", "parts": parts, **fields}


def send(client, content, configuration=None, **fields):
    options = {"configuration": configuration} if configuration else {}
    return client.call("SendMessage", message=message(content, **fields), **options)["task"]


def start(client, content, **fields):
    return send(client, content, {"returnImmediately": True}, **fields)


def state(holder):
    return holder["status"]["state"].removeprefix("TASK_STATE_")


def text(holder):
    return "".join(part.get("text", "") for part in holder["parts"])


def result(task):
    artifact = task["artifacts"][0]
    assert artifact["name"] == "result"
    return artifact


def dialogue(task):
    return [(each["role"].removeprefix("ROLE_").lower(), text(each)) for each in task.get("history", [])]


def updates(events, kind):
    return [event[kind] for event in events if kind in event]


def assemble(events):
    """The text of each artifact by name, as a client builds it from a whole stream."""
    artifacts = {each["artifactId"]: dict(each) for each in events[0]["task"].get("artifacts", [])}
    for update in updates(events, "artifactUpdate"):
        piece = update["artifact"]
        assert piece["parts"], "an artifact needs at least one part"
        if update.get("append"):
            known = artifacts[piece["artifactId"]]
            known["parts"] = known["parts"] + piece["parts"]
        else:
            artifacts[piece["artifactId"]] = dict(piece)
    return {each["name"]: text(each) for each in artifacts.values()}
