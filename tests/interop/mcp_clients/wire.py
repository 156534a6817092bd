"""MCP over plain HTTP, for what the official clients hide or would never send."""

import http.client
import json
from contextlib import closing

from gateway import TIMEOUT, frames

from .routes import MODERN


def message(revision, method, params=None):
    """The `json` and `headers` of a request."""
    params = dict(params or {})
    headers = {"Accept": "application/json, text/event-stream", "MCP-Protocol-Version": revision}
    if revision == MODERN:
        params["_meta"] = {
            "io.modelcontextprotocol/protocolVersion": revision,
            "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
            **params.get("_meta", {}),
        }
        headers["Mcp-Method"] = method
        if name := params.get("name", params.get("uri")):
            headers["Mcp-Name"] = name
    return {"json": {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}, "headers": headers}


def ask(gateway, revision, method, params=None, *, path="/mcp", key=None):
    """The JSON-RPC response, whether it comes as JSON or ends a stream."""
    request = message(revision, method, params)
    if key:
        request["headers"]["Authorization"] = f"Bearer {key}"
    response = gateway.http.post(path, **request)
    if response.headers["content-type"].startswith("text/event-stream"):
        return json.loads(list(frames(response))[-1]["data"])
    return response.json()


def call(gateway, revision, tool, arguments=None, *, key=None, **params):
    params = {"name": f"fixture__{tool}", "arguments": arguments or {}, **params}
    return ask(gateway, revision, "tools/call", params, key=key)


def abandoned(gateway, request, method="POST"):
    """Sends a request to /mcp, and gives its connection until the `with` block hangs up."""
    connection = http.client.HTTPConnection(gateway.address, timeout=TIMEOUT)
    body = json.dumps(request["json"]) if method == "POST" else None
    connection.request(method, "/mcp", body, {"Content-Type": "application/json", **request["headers"]})
    return closing(connection)


def state(gateway, task):
    return gateway.http.get(f"/a2a/tasks/{task}").json()["state"]
