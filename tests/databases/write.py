"""Has a released gateway write the data that tests/upgrade.rs opens.

    tests/databases/write.py SKEP sqlite|nats CONFORMANCE_AGENT.wasm OUT

It writes OUT.tar.gz, with the store's files, and OUT.json, with what the gateway told its callers.
The gateway is killed in the middle of its work, with deliveries of every kind still to make.
"""

import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# Nothing listens there now. The test does, so each store has an address of its own.
RECEIVERS = {"sqlite": "127.0.15.1:18615", "nats": "127.0.15.2:18615"}
NATS_PORT = 18616
HTTP = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Node:
    def __init__(self, stack, skep, folder, flags):
        command = [skep, "serve", "--listen", "127.0.0.1:0", *flags]
        self.process = subprocess.Popen(command, cwd=folder, env={}, stdout=subprocess.PIPE, text=True)
        stack.callback(self.process.kill)
        self.url = self.process.stdout.readline().split()[-1]
        self.request("/a2a/health")

    def request(self, path, body=None):
        data = None if body is None else json.dumps(body).encode()
        with HTTP.open(self.url + path, data, timeout=120) as reply:
            return json.loads(reply.read() or "null")

    def call(self, agent, message, **more):
        return self.request("/a2a/tasks", {"targetAgent": agent, "message": message, **more})

    def rpc(self, method, params, query=""):
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return self.request(f"/a2a/rpc{query}", request)["result"]


def home(folder, agent, receiver):
    (folder / "agents").mkdir(parents=True)
    shutil.copy(ROOT / "target/guests/out/fixture.wasm", folder / "agents")
    shutil.copy(agent, folder / "agents/it.wasm")
    (folder / "skep.toml").write_text(
        "tasks = { ttl = '100y', input_wait = '100y' }\n"
        "topics = { retention = '100y', max_size = '64MiB' }\n"
        f"webhooks.allow = ['http://{receiver}']\n"
        f"sinks = [{{ name = 'pager', topic = 'alerts', url = 'http://{receiver}/pager' }}]\n"
    )
    return folder


def race(nodes):
    """Has the nodes set each key at the same moment. Gives the value that won."""
    winners = {}
    with ThreadPoolExecutor(len(nodes)) as pool:
        for key in (f"key{number}" for number in range(40)):
            calls = [pool.submit(it.call, "it", f"swap {key} - node{n}") for n, it in enumerate(nodes)]
            winners[key] = f"node{[call.result()['data'] for call in calls].index('true')}"
    return winners


def kill_while_replying(nodes):
    """Some tasks have then ended, and their responses are not published yet."""
    done = threading.Semaphore(0)

    def send():
        with suppress(OSError):
            for _ in range(50):
                nodes[0].rpc(
                    "message/send", {"_agentId": "fixture", "_replyTo": "replies", "message": "echo re"}
                )
                done.release()

    with ThreadPoolExecutor(16) as pool:
        for _ in range(16):
            pool.submit(send)
        for _ in range(20):
            done.acquire()
        for node in nodes:
            node.process.kill()


def work(nodes, receiver):
    node = nodes[0]
    ended = [node.call("fixture", it)["taskId"] for it in ("parts", "artifact", "fail oh", "big 3000000")]
    asking = node.call("fixture", "ask " + "x" * 10_000)["taskId"]
    node.request("/a2a/tasks", {"taskId": asking, "message": "again"})
    hook = {"taskId": asking, "id": "é/1", "url": f"http://{receiver}/hook", "token": "secret"}
    node.rpc("notification/config/set", hook)
    node.rpc("notification/config/set", {"taskId": ended[0], "url": f"http://{receiver}/late-hook"})
    node.request("/a2a/cards/card/acme/ops/pager", {"name": "Pager", "version": "2"})
    alert = node.rpc("message/send", {"_topic": "alerts", "message": "undelivered"})
    told = {
        "tasks": {id: node.request(f"/agents/fixture/tasks/{id}") for id in [*ended[:3], asking]},
        "ended": ended[0],
        "large": ended[3],
        "asking": asking,
        "webhooks": node.rpc("notification/config/list", {"taskId": asking}),
        "offset": alert["offset"],
        "state": race(nodes),
    }
    kill_while_replying(nodes)
    return told


def main(skep, store, agent, out):
    receiver = RECEIVERS[store]
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if store == "nats":
            program = subprocess.check_output([ROOT / "scripts/nats-server"], text=True).strip()
            options = ["-js", "-a", "127.0.0.1", "-p", str(NATS_PORT), "-sd", scratch / "nats"]
            server = subprocess.Popen([program, *options], stderr=subprocess.PIPE, text=True)
            stack.callback(server.kill)
            next(line for line in server.stderr if "Server is ready" in line)
            flags = ["--store", f"nats://127.0.0.1:{NATS_PORT}"]
            nodes = [Node(stack, skep, home(scratch / name, agent, receiver), flags) for name in "ab"]
            while any(len(node.request("/a2a/nodes")) < 2 for node in nodes):
                time.sleep(0.1)
            told = work(nodes, receiver)
            server.terminate()
            server.wait()
            files = [scratch / "nats/jetstream"]
        else:
            node = Node(stack, skep, home(scratch / "a", agent, receiver), [])
            told = work([node], receiver)
            node.process.wait()
            files = [scratch / "a/.skep/skep.db", scratch / "a/.skep/skep.db-wal"]
        with tarfile.open(f"{out}.tar.gz", "w:gz") as archive:
            for file in files:
                archive.add(file, file.name)
    Path(f"{out}.json").write_text(json.dumps(told) + "\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
