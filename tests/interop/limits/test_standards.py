"""The limits in docs/a2a.md and mcp.md, and on the tokens of security.md."""

import json
import time

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec

from .edges import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    KIB,
    MIB,
    a2a_message,
    assert_edge,
    padded,
    refused,
    request,
    result,
    skep,
    text_of,
)

A2A_FIELDS = {
    "contextId": (lambda size: {"contextId": text_of(size)}, 256, "256 bytes"),
    "skill": (lambda size: {"metadata": {"skill": text_of(size)}}, 256, "256 bytes"),
    "parts": (lambda count: {"parts": [{"text": "x"}] * count}, 10_000, "10000 parts"),
}


@pytest.mark.parametrize(("fields", "most", "naming"), A2A_FIELDS.values(), ids=A2A_FIELDS)
def test_a_field_of_an_a2a_message(gateway, fields, most, naming):
    def over_json_rpc(size):
        gateway.rpc("SendMessage", a2a_message(**fields(size)), path="/agents/echo/")

    def over_http(size):
        gateway.post("/agents/echo/message:send", a2a_message(**fields(size)))

    assert_edge(over_json_rpc, most, INVALID_PARAMS, naming)
    assert_edge(over_http, most, 400, naming)


def test_a_page_of_a2a_tasks(gateway):
    gateway.post("/a2a/rpc", [request("message/send", {"_agentId": "echo"}, id) for id in range(101)])

    def page_of(size):
        return gateway.get("/agents/echo/tasks", pageSize=size)["tasks"]

    assert len(assert_edge(page_of, 100, 400, "1 to 100")) == 100
    assert len(page_of(1)) == 1
    with refused(400, "1 to 100"):
        page_of(0)


def test_push_configs_of_a_task(limited, outside):
    gateway = limited(f"webhooks.allow = ['{outside.origin}']")
    path = f"/agents/fixture/tasks/{gateway.fixture('ask')['taskId']}/pushNotificationConfigs"
    for _ in range(16):
        gateway.post(path, {"url": outside.origin})
    with refused(400, "16 webhooks"):
        gateway.post(path, {"url": outside.origin})


def tools_of(gateway, agent, **params):
    return gateway.rpc("tools/list", params, path=f"/agents/{agent}/mcp")


def test_a_page_of_tools(gateway):
    full = tools_of(gateway, gateway.register(map(str, range(200))))
    assert (len(full["tools"]), full.get("nextCursor")) == (200, None)

    agent = gateway.register(map(str, range(201)))
    first = tools_of(gateway, agent)
    second = tools_of(gateway, agent, cursor=first["nextCursor"])
    assert [len(first["tools"]), len(second["tools"])] == [200, 1]


def test_a_tools_name(gateway):
    tools = tools_of(gateway, gateway.register(["a" * 52, "b" * 53]))["tools"]
    whole, cut = sorted(tool["name"] for tool in tools)
    assert whole == "a" * 52
    assert len(cut) == 52 and cut.startswith("bbb") and cut != "b" * 52


def test_a_resources_uri(gateway):
    def attempt(size):
        uri = "test://template/{}/data"
        gateway.rpc("resources/read", {"uri": uri.format("1".zfill(size - len(uri.format(""))))}, path="/mcp")

    assert_edge(attempt, 8 * KIB, INVALID_PARAMS, "8KiB")


def test_a_line_on_stdin(limited):
    gateway = limited("limits.body = '4KiB'")

    def attempt(size):
        result(json.loads(skep(gateway.folder, "mcp", stdin=padded(request("ping"), size) + "\n")))

    assert_edge(attempt, 4 * KIB, 1, "4KiB")


def test_a_line_on_a_relays_stdin(gateway, tmp_path):
    def attempt(size):
        line = padded(request("ping"), size) + "\n"
        result(json.loads(skep(tmp_path, "mcp", "--url", gateway.url, stdin=line)))

    assert_edge(attempt, 16 * MIB, 1, "16MiB")


def test_requests_in_flight_on_stdio(limited):
    meta = {
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    }
    # Each stays open until the input ends.
    listen = {"_meta": meta, "notifications": {"toolsListChanged": True}}
    lines = [json.dumps(request("subscriptions/listen", listen, id)) + "\n" for id in range(1, 1026)]
    output = skep(limited().folder, "mcp", stdin="".join(lines))
    [reply] = [reply for reply in map(json.loads, output.splitlines()) if "error" in reply]
    assert reply["id"] == 1025
    with refused(INTERNAL_ERROR, "1024 requests"):
        result(reply)


def test_a_tokens_subject(limited):
    key = ec.generate_private_key(ec.SECP256R1())
    jwks = {"keys": [jwt.algorithms.ECAlgorithm.to_jwk(key.public_key(), as_dict=True)]}
    settings = "[auth.jwt]\nissuer = 'https://id.example.com'\naudience = 'skep'\njwks_file = 'jwks.json'"
    gateway = limited(settings, files={"jwks.json": json.dumps(jwks)}, keys={})

    def attempt(size):
        claims = {"iss": "https://id.example.com", "aud": "skep", "exp": int(time.time()) + 600}
        token = jwt.encode({**claims, "sub": text_of(size)}, key, "ES256")
        gateway.task(headers={"Authorization": f"Bearer {token}"})

    assert_edge(attempt, 256, 401, "1 to 256 bytes")
    attempt(1)
    with refused(401, "1 to 256 bytes"):
        attempt(0)
