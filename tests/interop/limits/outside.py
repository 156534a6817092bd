"""A server on loopback, for agents, sinks and webhooks to call."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from gateway import TIMEOUT


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        """`/N` gives N bytes."""
        self.reply(b"x" * int(self.path[1:]))

    def do_POST(self):
        self.server.posts.append(self.read_body())
        self.server.may_answer.wait(TIMEOUT)
        self.reply(b"")

    def read_body(self):
        if length := self.headers["Content-Length"]:
            return self.rfile.read(int(length))
        body = b""
        while length := int(self.rfile.readline() or b"0", 16):
            body += self.rfile.read(length)
            self.rfile.readline()
        self.rfile.readline()
        return body

    def reply(self, body):
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Outside(ThreadingHTTPServer):
    """`posts` has the bodies that came. Their replies wait while `may_answer` is clear."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.posts = []
        self.may_answer = threading.Event()
        self.may_answer.set()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02]).start()
        return self

    def __exit__(self, *_):
        self.may_answer.set()
        self.shutdown()
        self.server_close()
