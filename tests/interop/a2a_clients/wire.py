"""A2A over plain HTTP, for what the official clients would hide or never send."""

import json
from contextlib import contextmanager
from dataclasses import dataclass, replace

from gateway import Gateway, frames

ROUTES = {
    "SendMessage": "POST message:send",
    "SendStreamingMessage": "POST message:stream",
    "GetTask": "GET tasks/{id}",
    "ListTasks": "GET tasks",
    "CancelTask": "POST tasks/{id}:cancel",
    "SubscribeToTask": "POST tasks/{id}:subscribe",
    "GetExtendedAgentCard": "GET extendedAgentCard",
    "CreateTaskPushNotificationConfig": "POST tasks/{taskId}/pushNotificationConfigs",
    "GetTaskPushNotificationConfig": "GET tasks/{taskId}/pushNotificationConfigs/{id}",
    "ListTaskPushNotificationConfigs": "GET tasks/{taskId}/pushNotificationConfigs",
    "DeleteTaskPushNotificationConfig": "DELETE tasks/{taskId}/pushNotificationConfigs/{id}",
}
# Each reason's JSON-RPC code, HTTP status and status name.
ERRORS = {
    "TASK_NOT_FOUND": (-32001, 404, "NOT_FOUND"),
    "TASK_NOT_CANCELABLE": (-32002, 400, "FAILED_PRECONDITION"),
    "UNSUPPORTED_OPERATION": (-32004, 400, "FAILED_PRECONDITION"),
    "CONTENT_TYPE_NOT_SUPPORTED": (-32005, 400, "INVALID_ARGUMENT"),
    "EXTENSION_SUPPORT_REQUIRED": (-32008, 400, "FAILED_PRECONDITION"),
    "VERSION_NOT_SUPPORTED": (-32009, 400, "FAILED_PRECONDITION"),
    "INVALID_PARAMS": (-32602, 400, "INVALID_ARGUMENT"),
}


@dataclass(frozen=True)
class Wire:
    """`call` and `stream` are as in `sdk.Client`."""

    gateway: Gateway
    binding: str = "JSONRPC"
    agent: str = "fixture"
    version: str | None = "1.0"
    headers: dict | None = None

    def but(self, **changes):
        return replace(self, **changes)

    @property
    def base(self):
        return f"/agents/{self.agent}/"

    def request(self, method, **params):
        """The arguments for httpx."""
        headers = {**({} if self.version is None else {"A2A-Version": self.version}), **(self.headers or {})}
        if self.binding == "JSONRPC":
            body = {"jsonrpc": "2.0", "id": 7, "method": method, "params": params}
            return {"method": "POST", "url": self.base, "headers": headers, "json": body}
        verb, path = ROUTES[method].split()
        rest = {name: value for name, value in params.items() if f"{{{name}}}" not in path}
        place = "json" if verb == "POST" else "params"
        url = self.base + path.format(**params)
        return {"method": verb, "url": url, "headers": headers, place: rest or None}

    def attempt(self, method, **params):
        return self.gateway.http.request(**self.request(method, **params))

    def call(self, method, **params):
        response = self.attempt(method, **params)
        assert response.status_code == 200, response.text
        assert response.headers["content-type"].startswith("application/json")
        return self._result(response.json())

    @contextmanager
    def open(self, method, **params):
        with self.gateway.http.stream(**self.request(method, **params)) as response:
            assert response.headers["content-type"].startswith("text/event-stream"), response.read()
            yield (self._result(json.loads(frame["data"])) for frame in frames(response))

    def stream(self, method, **params):
        with self.open(method, **params) as events:
            yield from events

    def refuses(self, reason, method, **params):
        """Checks the whole shape of the error, and returns its message."""
        response = self.attempt(method, **params)
        assert response.headers["content-type"].startswith("application/json"), response.text
        assert "error" in response.json(), response.text
        error, (code, status, name) = response.json()["error"], ERRORS[reason]
        if self.binding == "JSONRPC":
            assert (response.status_code, response.json()["id"], error["code"]) == (200, 7, code), error
            assert error.keys() == {"code", "message", "data"}
        else:
            assert (response.status_code, error["code"], error["status"]) == (status, status, name), error
        info = error["data" if self.binding == "JSONRPC" else "details"][0]
        assert info["@type"] == "type.googleapis.com/google.rpc.ErrorInfo"
        assert (info["reason"], info["domain"]) == (reason, "a2a-protocol.org")
        return error["message"]

    def _result(self, body):
        if self.binding != "JSONRPC":
            return body
        assert body.keys() == {"jsonrpc", "id", "result"}, body
        assert (body["jsonrpc"], body["id"]) == ("2.0", 7)
        return body["result"]
