"""The programs that a gateway talks to, played by the test."""

import json
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from gateway import until

from .messages import unique


@dataclass(frozen=True)
class Post:
    path: str
    headers: Message
    body: dict


class Webhooks(ThreadingHTTPServer):
    """Records what is sent to it. A path in `redirects` is answered with a 307."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Recorder)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.posts, self.redirects = [], {}
        Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def new_url(self):
        return f"{self.origin}/{unique()}"

    def to(self, url):
        return [post for post in self.posts if self.origin + post.path == url]

    def wait_for(self, url, state):
        """The first post to `url` that reports the state, in whichever form."""

        def reports(post):
            holder = post.body.get("task") or post.body.get("statusUpdate") or post.body
            return holder.get("status", {}).get("state") == state

        return until(f"{state} is posted", lambda: next(filter(reports, self.to(url)), None))


class _Recorder(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.posts.append(Post(self.path, self.headers, body))
        target = self.server.redirects.get(self.server.origin + self.path)
        self.send_response(307 if target else 200)
        if target:
            self.send_header("Location", target)
        self.end_headers()

    def log_message(self, *_):
        pass


class Worker:
    """A remote agent. A test decides when its task moves, and so needs no clock."""

    def __init__(self, gateway, **card):
        self.http, self.name = gateway.http, f"remote-{unique()}"
        card = {"name": self.name, "description": "Played by a test", "version": "1", **card}
        self.http.post(f"/a2a/cards/card/default/default/{self.name}", json=card).raise_for_status()

    def take(self):
        """Waits for a task, and returns its params."""
        request = self.http.get(f"/a2a/inbox/{self.name}", params={"timeout": 30_000}).json()
        self.id = request["id"]
        return request["params"]

    def report(self, **progress):
        """Returns the HTTP status, as `answer` does."""
        return self._post(method="task/progress", params={"id": self.id, **progress})

    def answer(self, result):
        return self._post(id=self.id, result=result)

    def _post(self, **fields):
        return self.http.post("/a2a/rpc", json={"jsonrpc": "2.0", **fields}).status_code
