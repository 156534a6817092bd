"""The agents that the tests use."""

from itertools import count

from gateway import ROOT, TIMEOUT

ECHO = ROOT / "agents/echo.wasm"
WEATHER = ROOT / "agents/weather-agent.wasm"
CONCIERGE = ROOT / "target/console/concierge.wasm"
FIXTURE = {
    "agents/fixture.wasm": ROOT / "target/guests/out/fixture.wasm",
    "agents/fixture.toml": "[allow]\nagents = ['*']\npublish = ['shop.>']\n",
}

_numbers = count(1)


class Worker:
    """A remote agent that the test plays, so that a task moves on only once the page has been checked."""

    def __init__(self, gateway, skills=(), **card):
        self.name, self._http = f"worker-{next(_numbers)}", gateway.http
        card = {"name": self.name, "skills": skills, **card}
        self._http.post(f"/a2a/cards/card/default/default/{self.name}", json=card).raise_for_status()

    def take(self):
        """Waits for a task, and gives its params."""
        reply = self._http.get(f"/a2a/inbox/{self.name}", params={"timeout": TIMEOUT * 500})
        assert reply.status_code == 200, f"no task came for {self.name}"
        request = reply.json()
        self._id = request["id"]
        return request["params"]

    def progress(self, **params):
        self._post(method="task/progress", params={"id": self._id, **params})

    def complete(self, result):
        self._post(id=self._id, result=result)

    def ask(self, question):
        self.complete({"outcome": "input-required", "parts": [{"text": question}]})

    def fail(self, why):
        self._post(id=self._id, error={"code": -32000, "message": why})

    def _post(self, **message):
        self._http.post("/a2a/rpc", json={"jsonrpc": "2.0", **message}).raise_for_status()
