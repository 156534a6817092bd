"""Holds the OpenAPI description against a real gateway.

Every reply here must be one that it describes, and every operation, parameter and field that it describes
must come up. A path that it lacks can't be found from outside: `tests/deploy.rs` checks the table of routes.
"""

import json
import re
import subprocess

import httpx
import pytest
from gateway import OFFLINE_SINK, ROOT, frames, secret, until
from jsonschema import Draft202012Validator, validators
from openapi_spec_validator import OpenAPIV31SpecValidator

DOCUMENT = json.loads((ROOT / "host/src/api/operate/openapi.json").read_text())
FIXTURE = ROOT / "target/guests/out/fixture.wasm"
ECHO = ROOT / "agents/echo.wasm"
# The other tags only list their routes. Those protocols have their own specifications and suites.
DESCRIBED_TAGS = {"Tasks", "Agents", "Operating"}
UNKNOWN_TASK = "0" * 32

SETTINGS = """
[limits]
body = "64KiB"
wasm = "2MiB"
"""
FIXTURE_SETTINGS = """
subscribe = ["quiet.>"]
allow.agents = ["echo"]
allow.publish = ["alerts.>"]
allow.http = ["http://127.0.0.1:9"]
allow.llm = ["default"]
allow.dirs = [{ host = "../papers", guest = "/papers" }]
config.greeting = "hello"
limits.tokens_per_day = 1000
approvals = [{ skills = ["guarded"], by = ["key:ann"] }]
schedules = [{ name = "yearly", cron = "0 0 1 1 *" }]
secrets = [{ origin = "http://127.0.0.1:9", header = "Authorization", env = "UNSET" }]
"""


def closed(node):
    """The document leaves room for later fields. This copy refuses any that it doesn't list."""
    if isinstance(node, list):
        return [closed(item) for item in node]
    if not isinstance(node, dict):
        return node
    strictness = {"additionalProperties": False} if "properties" in node else {}
    return strictness | {key: closed(value) for key, value in node.items()}


def operations(document):
    for path, item in document["paths"].items():
        yield from ((method, path, operation) for method, operation in item.items() if method != "parameters")


def fields(node, path=""):
    """Each field of each schema in `node`, with its place."""
    if isinstance(node, list):
        node = dict(enumerate(node))
    if isinstance(node, dict):
        yield from ((f"{path}/{name}", schema) for name, schema in node.get("properties", {}).items())
        for key, value in node.items():
            yield from fields(value, f"{path}/{key}")


def filled(path):
    return re.sub(r"\{\w+}", "x", path)


class Api:
    """Calls operations by their ids, and checks each reply against the document."""

    def __init__(self, gateway):
        self.gateway, self.document = gateway, closed(DOCUMENT)
        self.operations = {
            operation["operationId"]: (method, path, operation)
            for method, path, operation in operations(self.document)
            if DESCRIBED_TAGS.issuperset(operation["tags"])
        }
        # The `id` of each operation, parameter and field that has come up.
        self.used = set()
        self.validator = validators.extend(Draft202012Validator, {"properties": self.check_fields})

    def unused(self):
        described = dict(fields(self.document))
        for name, (_, _, operation) in self.operations.items():
            described[name] = operation
            described |= {f"{name}?{key}": each for key, each in self.parameters(operation).items()}
        return [name for name, node in described.items() if id(node) not in self.used]

    def call(self, name, status, *path_values, key=..., **options):
        """Gives the reply's JSON, its frames or its text. `key` replaces the admin's, and may be None."""
        method, template, operation = self.operations[name]
        request = self.gateway.http.build_request(
            method, re.sub(r"\{\w+}", "{}", template).format(*path_values), **options
        )
        # The gateway hangs up after it refuses a body that it has not read.
        request.headers["Connection"] = "close"
        if key is not ...:
            request.headers.pop("Authorization", None)
            request.headers.update({"X-API-Key": key} if key else {})
        reply = self.gateway.http.send(request)
        assert reply.status_code == status, f"{name}: {reply.text}"
        if not reply.is_error:
            self.check_request(operation, options)
            self.used.add(id(operation))
        return self.check_reply(name, reply)

    def parameters(self, operation):
        return {each["name"]: each for each in map(self.resolve, operation.get("parameters", []))}

    def check_fields(self, validator, properties, value, schema):
        if isinstance(value, dict):
            self.used.update(id(properties[name]) for name in value if name in properties)
        return Draft202012Validator.VALIDATORS["properties"](validator, properties, value, schema)

    def check_request(self, operation, options):
        parameters = self.parameters(operation)
        for name, value in {**options.get("params", {}), **options.get("headers", {})}.items():
            if name != "Content-Type":
                self.validate(value, parameters[name]["schema"])
                self.used.add(id(parameters[name]))
        if "json" in options:
            self.validate(options["json"], operation["requestBody"]["content"]["application/json"]["schema"])

    def check_reply(self, name, reply):
        responses = self.operations[name][2]["responses"]
        assert str(reply.status_code) in responses, f"{name} has no status {reply.status_code}"
        response = self.resolve(responses[str(reply.status_code)])
        for header in response.get("headers", {}):
            assert header in reply.headers, f"{name} did not send {header}"
        if "content" not in response:
            assert not reply.content, f"{name} has no body for {reply.status_code}"
            return None

        media_type = reply.headers["content-type"].partition(";")[0]
        content = response["content"].get(media_type, response["content"].get("*/*"))
        assert content is not None, f"{name} has no {media_type} for {reply.status_code}"
        if media_type == "text/event-stream":
            return [
                self.validate(json.loads(each["data"]), content["x-event-data"]) for each in frames(reply)
            ]
        body = reply.json() if media_type == "application/json" else reply.text
        return self.validate(body, content.get("schema", {}))

    def resolve(self, node):
        if "$ref" not in node:
            return node
        _, _, kind, name = node["$ref"].split("/")
        return self.document["components"][kind][name]

    def validate(self, value, schema):
        self.validator({**schema, "components": self.document["components"]}).validate(value)
        return value

    def send(self, status, message, agent="fixture", **options):
        return self.call("sendTask", status, json={"targetAgent": agent, "message": message}, **options)

    def start(self, message):
        return self.send(202, message, params={"mode": "async"})["taskId"]

    def probe(self, name, status, **options):
        """Calls any operation, for a refusal that comes before its path and its body are read."""
        return self.call(name, status, "a", "b", "c", **options)


@pytest.fixture(scope="module")
def fixture_agent():
    if not FIXTURE.exists():
        subprocess.run([ROOT / "scripts/build-guests", "fixture"], check=True)
    return {
        "agents/fixture.wasm": FIXTURE,
        "agents/fixture.toml": FIXTURE_SETTINGS,
        "papers/empty": "",
    }


def tasks_that_end(api):
    for message in ("echo hello", "parts", "artifact", "fail why", "reject why", "trap", "unfinished"):
        task = api.send(200, message)["taskId"]
        api.send(200, message, params={"mode": "stream"})
        for name in ("getTask", "waitForTask", "streamTask", "getTaskDetails"):
            api.call(name, 200, task)
        api.call("cancelTask", 404, task)

    kinds = {frame["kind"] for frame in api.send(200, "stream 3 10", params={"mode": "stream"})}
    assert kinds == {"snapshot", "status", "chunk", "end"}
    everything = {
        "targetAgent": "echo",
        "parts": [{"raw": "aGk=", "mediaType": "text/plain", "filename": "a", "metadata": {"b": 1}}],
        "skill": None,
        "contextId": "talk",
        "parentTaskId": "elsewhere",
        "metadata": {"c": 2},
    }
    trace = {"traceparent": f"00-{'a' * 32}-{'b' * 16}-01", "tracestate": "vendor=1"}
    task = api.call("sendTask", 200, json=everything, headers=trace)["taskId"]
    assert api.call("getTaskDetails", 200, task)["traceId"] == "a" * 32


def tasks_that_go_on(api):
    task = api.start("sleep 600000")
    assert "error" in api.call("waitForTask", 200, task, params={"timeout": 1})
    api.call("getTaskDetails", 200, task)
    api.call("sendTask", 409, json={"taskId": task, "message": "unasked"})
    api.call("cancelTask", 200, task)
    api.call("streamTask", 200, task)
    api.call("getTaskDetails", 200, task)

    task = api.send(200, "ask")["taskId"]
    assert api.call("streamTask", 200, task)[-1]["state"] == "input_required"
    api.call("sendTask", 200, json={"taskId": task, "message": "Oslo"})
    api.call("getTaskDetails", 200, task)


def logs_and_children(api):
    assert api.call("getTaskDetails", 200, api.send(200, "log hello")["taskId"])["logs"]
    assert api.call("getTaskDetails", 200, api.send(200, "call 1 echo hello")["taskId"])["children"]


def waits(api):
    body = {"targetAgent": "fixture", "skill": "guarded", "message": "echo hi", "metadata": {"a": 1}}
    for approve in (True, False):
        task = api.call("sendTask", 202, json=body, params={"mode": "async"})["taskId"]
        assert api.call("listApprovals", 200)["approvals"][0]["taskId"] == task
        api.call("decideApproval", 400, task, json={"approve": "perhaps"})
        api.call("decideApproval", 200, task, json={"approve": approve, "reason": "why not"})
        api.call("decideApproval", 409, task, json={"approve": approve})
        api.call("getTaskDetails", 200, task)
    api.call("decideApproval", 404, UNKNOWN_TASK, json={"approve": True})

    task = api.start("pause 600000")
    until("it sleeps", lambda: "sleepsUntil" in api.call("getTask", 200, task))
    api.call("getTaskDetails", 200, task)
    api.call("cancelTask", 200, task)
    assert api.call("listSchedules", 200)["schedules"]


def calls_to_a_model(api, origin):
    task = api.send(200, f"each chat hello; fetch POST {origin}")["taskId"]
    assert len(api.call("getTaskDetails", 200, task)["calls"]) == 2


def a_task_that_outlasts_its_caller(api):
    task = api.send(202, "sleep 600000")
    assert task["state"] == "TIMEOUT"
    api.call("cancelTask", 200, task["taskId"])


def lists_of_tasks(api):
    assert api.call("listTasks", 200, params={"state": "FAILED", "agent": "fixture"})["tasks"]
    assert api.call("listTasks", 200, params={"limit": 1, "offset": 1})["hasMore"]
    cursor = api.call("listTasks", 200, params={"limit": 1, "order": "ended"})["nextCursor"]
    assert api.call("listTasks", 200, params={"order": "ended", "cursor": cursor})["tasks"]
    assert not api.call("listTasks", 200, params={"id": "00000000"})["tasks"]
    api.call("listTasks", 400, params={"state": "asleep"})


def refused_tasks(api):
    api.call("sendTask", 400, content="{")
    api.send(400, "hello", agent="nobody")
    api.send(400, "hello", params={"mode": "later"})
    api.send(413, "x" * 100_000)
    api.send(200, "echo one", headers={"Idempotency-Key": "once"})
    api.send(409, "echo two", headers={"Idempotency-Key": "once"})
    api.call("sendTask", 404, json={"taskId": UNKNOWN_TASK})
    api.call("waitForTask", 400, UNKNOWN_TASK, params={"timeout": "soon"})
    for name in ("getTask", "cancelTask", "waitForTask", "streamTask", "getTaskDetails"):
        api.call(name, 404, UNKNOWN_TASK)
        api.call(name, 400, "%FF")


def cards(api):
    pager, identity = ("acme", "ops", "pager"), {"orgId": "acme", "unitId": "ops", "agentId": "pager"}
    assert not api.call("sendHeartbeat", 200, json=identity)["ok"]
    card = {"name": "Pager", "version": None, "skills": [{"id": "page", "tags": None}], "iconUrl": "a.png"}
    api.call("registerCard", 204, *pager, json=card)
    assert api.call("sendHeartbeat", 200, json=identity)["ok"]
    api.call("getCard", 200, *pager)
    assert len(api.call("listAgents", 200)) > 1
    assert api.call("listCards", 200, params={"org_id": "acme", "unit_id": "ops", "agent_id": "pager"})
    assert api.call("getAgentSettings", 200, "pager")["kind"] == "remote"
    api.call("deployAgent", 409, "pager", content=ECHO.read_bytes())
    api.call("deleteCard", 204, *pager)

    api.call("getCard", 404, *pager)
    api.call("deleteCard", 404, *pager)
    api.call("deleteCard", 409, "default", "default", "echo")
    api.call("registerCard", 409, "acme", "ops", "echo", json=card)
    api.call("registerCard", 400, *pager, json={})
    api.call("registerCard", 413, *pager, json={"name": "x" * 100_000})
    api.call("getCard", 400, "acme", "ops", "a b")
    api.call("sendHeartbeat", 400, json={})


def deploying(api):
    wasm = {"Content-Type": "application/wasm"}
    api.call("deployAgent", 204, "twin", content=ECHO.read_bytes(), headers=wasm)
    api.call("getInheritance", 200, "fixture")
    api.call("rollBack", 409, "twin")
    api.call("rollBack", 200, "twin", json={"version": 1})
    api.call("listVersions", 200, "twin")
    api.call("removeAgent", 204, "twin", params={"purge": True})
    api.call("listVersions", 404, "twin")
    api.call("removeAgent", 404, "twin")
    api.call("deployAgent", 400, "twin", content=b"not wasm", headers=wasm)
    api.call("deployAgent", 400, "a__b", content=ECHO.read_bytes(), headers=wasm)
    api.call("removeAgent", 400, "a__b")
    api.call("deployAgent", 413, "twin", content=bytes((2 << 20) + 1), headers=wasm)

    api.gateway.write("agents/broken.wasm", "not wasm")
    until("the broken file is listed", lambda: api.call("listLoadErrors", 200))


def monitoring(api):
    assert api.call("getAgentSettings", 200, "fixture")["allow"]["dirs"]
    api.call("getAgentSettings", 200, "registry")
    api.call("getAgentSettings", 404, "nobody")
    until("a step has ended", lambda: any(agent["points"] for agent in api.call("getStats", 200)["agents"]))
    api.call("getStats", 200, params={"agent": "echo"})
    for name in ("getHealth", "getLiveness", "getReadiness", "whoAmI", "getMetrics", "getOpenApi"):
        api.call(name, 200)


def dead_letters(api):
    params = {"_topic": "quiet.please", "message": "reject why"}
    api.gateway.http.post("/a2a/rpc", json={"jsonrpc": "2.0", "method": "message/send", "params": params})
    until("it is a dead letter", lambda: api.call("listDeadLetters", 200)["deadLetters"])
    assert api.call("redeliver", 200, "fixture")["redelivered"] == 1
    api.call("redeliver", 404, "nobody")


def console(api):
    page = api.call("getConsole", 200)
    file = re.search(r'"[./]*console/([^"]+)"', page)[1]
    api.call("getConsoleFile", 200, file)
    tag = api.gateway.http.get(f"/console/{file}").headers["ETag"]
    api.call("getConsoleFile", 304, file, headers={"If-None-Match": tag})
    api.call("getConsoleFile", 404, "missing.js")


TOURS = [
    tasks_that_end,
    tasks_that_go_on,
    logs_and_children,
    waits,
    lists_of_tasks,
    refused_tasks,
    cards,
    deploying,
    monitoring,
    dead_letters,
    console,
]


def test_the_gateway_serves_the_document_and_it_is_valid_openapi(serve):
    assert serve().http.get("/openapi.json").json() == DOCUMENT
    OpenAPIV31SpecValidator(DOCUMENT).validate()


def test_each_path_takes_the_described_methods_and_no_other(serve):
    gateway = serve()
    for path, item in DOCUMENT["paths"].items():
        reply = gateway.http.patch(filled(path))
        assert reply.status_code == 405, path
        assert set(reply.headers["Allow"].lower().split(",")) - {"head"} == set(item) - {"parameters"}, path


@pytest.mark.parametrize("keys", [None, {}], ids=["without-auth", "with-auth"])
def test_every_operation_answers_as_described(serve, nats, model, fixture_agent, keys):
    api = Api(serve(files=fixture_agent, settings=SETTINGS, keys=keys))
    for tour in TOURS:
        tour(api)
    api.gateway = serve(files=fixture_agent, settings="tasks.sync_wait = '1ms'", keys=keys)
    a_task_that_outlasts_its_caller(api)
    api.gateway = serve(files={**fixture_agent, "agents/fixture.toml": model.grants}, settings=model.settings)
    calls_to_a_model(api, model.origin)
    api.gateway = serve(settings=f"mcp.away.command = 'no such program'{OFFLINE_SINK}")
    api.call("listAgents", 200)
    until("the sink is offline", lambda: {"reason", "lag"} <= api.call("getHealth", 200)["brokers"][0].keys())
    api.gateway = serve(flags=["--store", nats])
    api.call("listNodes", 200)
    api.gateway = serve(keys={"slow": "rate = '5/min'"})
    assert api.call("whoAmI", 200, key=secret("slow"))["rate"] == {"count": 5, "periodMillis": 60_000}
    assert not api.unused(), f"the gateway lacks these, or the tours need to bring them up: {api.unused()}"


def test_only_the_operations_marked_as_public_answer_a_stranger(serve):
    api = Api(serve(keys={}))
    for name, (_, _, operation) in api.operations.items():
        if "security" in operation:
            api.probe(name, 404 if name == "getConsoleFile" else 200, key=None)
        else:
            api.probe(name, 401, key=None)
            api.probe(name, 401, key="wrong")
    for method, path, operation in operations(DOCUMENT):
        reply = api.gateway.http.request(method, filled(path), headers={"Authorization": ""})
        assert (reply.status_code != 401) == ("security" in operation), (method, path)


def test_every_operation_describes_a_foreign_origin_and_a_spent_rate(serve):
    api = Api(serve(keys={"slow": "rate = '1/h'"}))
    api.call("whoAmI", 200, key=secret("slow"))
    for name, (_, _, operation) in api.operations.items():
        api.probe(name, 403, headers={"Origin": "https://elsewhere.example"})
        if "security" not in operation:
            api.probe(name, 429, key=secret("slow"))


def test_a_callers_narrower_replies_are_described(serve):
    api = Api(serve(agents=["echo", "weather-agent"], keys={"alice": "agents = ['echo']"}))
    alice = {"key": secret("alice")}
    api.call("getTaskDetails", 200, api.send(200, "hello", agent="echo", **alice)["taskId"], **alice)
    api.call("getTask", 404, api.send(200, "hello", agent="echo")["taskId"], **alice)
    for name in ("whoAmI", "getStats", "getHealth", "listAgents", "listLoadErrors"):
        api.call(name, 200, **alice)

    api.send(403, "Oslo", agent="weather-agent", **alice)
    api.call("registerCard", 403, "acme", "ops", "pager", json={"name": "Pager"}, **alice)
    api.call("deployAgent", 403, "echo", content=b"", **alice)
    for name in ("removeAgent", "getAgentSettings", "getMetrics"):
        api.call(name, 403, "echo", **alice)


def test_a_slow_task_a_full_queue_and_absent_metrics_are_described(serve):
    files = {"agents/pager.toml": "limits.queued = 1"}
    api = Api(serve(files=files, settings="metrics = false\ntasks.sync_wait = '1ms'"))
    api.call("registerCard", 204, "acme", "ops", "pager", json={"name": "Pager"})
    assert api.send(202, "nobody polls", agent="pager")["state"] == "TIMEOUT"
    api.send(503, "there is no room", agent="pager")
    api.call("getMetrics", 404)
    assert not api.call("getStats", 200)["enabled"]


def test_an_undescribed_field_status_or_content_type_is_caught(serve):
    api = Api(serve())
    for reply, complaint in [
        (httpx.Response(200, json={"status": "UP", "mood": "fine"}), "'mood' was unexpected"),
        (httpx.Response(418, json={"error": "teapot"}), "has no status 418"),
        (httpx.Response(200, text="UP"), "has no text/plain"),
    ]:
        with pytest.raises(Exception, match=complaint):
            api.check_reply("getHealth", reply)
