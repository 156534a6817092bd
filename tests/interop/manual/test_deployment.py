"""The systemd unit and the nginx settings of docs/deployment.md, but for their paths and ports."""

import json
import re
import shlex
import socket
import ssl
import subprocess
import tomllib

import httpx
import pytest
from gateway import ROOT, SKEP, TIMEOUT, frames, until
from websockets.sync.client import connect

from . import plan
from .pages import ADDRESS, block

HOST = "agents.example.com"
UNIT = (ROOT / "packaging/skep.service").read_text().replace("/usr/bin/skep", str(SKEP))


def test_systemd_accepts_the_unit(tmp_path):
    unit = tmp_path / "skep.service"
    unit.write_text(UNIT + block(*plan.UNIT).text)
    ran = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True, timeout=TIMEOUT)
    # A misspelt setting is only a warning.
    assert ran.returncode == 0 and unit.name not in ran.stderr, ran.stderr


def test_the_units_command_serves_the_starters_once_it_has_a_key_and_stops_cleanly(tmp_path):
    def moved(text):
        text = re.sub(r"/(etc|var/lib)/skep", str(tmp_path), text)
        return ADDRESS.sub("127.0.0.1:0", text)

    (tmp_path / "skep.toml").write_text(moved(block("deployment.md", "/var/lib/skep/data").text))
    serve = shlex.split(moved(re.search(r"ExecStart=(.*)", UNIT)[1]))
    create = shlex.split(
        moved(re.search(r"sudo skep (key .*)", block("deployment.md", "enable --now").text)[1])
    )
    options = {"cwd": tmp_path, "env": {}, "text": True, "stdout": subprocess.PIPE}
    assert subprocess.run(serve, **options, timeout=TIMEOUT).returncode != 0
    key = subprocess.run([SKEP, *create], **options, check=True).stdout.strip()

    with subprocess.Popen(serve, **options) as service:
        try:
            url = service.stdout.readline().split()[-1]
            task = {"targetAgent": "echo", "message": "hello"}
            client = httpx.Client(base_url=url, headers={"X-API-Key": key}, timeout=TIMEOUT, trust_env=False)
            assert client.post("/a2a/tasks", json=task).json()["data"] == "hello"
            service.terminate()
            assert service.wait(TIMEOUT) == 0
        finally:
            service.kill()


class Proxy:
    """nginx on loopback, with the printed settings. `http` is an admin's client that goes through it."""

    def __init__(self, folder, gateway, prefix):
        self.gateway, self.prefix = gateway, prefix
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        certify = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test"
        subject = ["-addext", "subjectAltName=IP:127.0.0.1"]
        subprocess.run([*certify.split(), *subject], cwd=folder, check=True, capture_output=True)
        self.tls = ssl.create_default_context(cafile=folder / "cert.pem")

        printed = block(*plan.NGINX).text_for(gateway)
        for old, new in [
            ("listen 443", f"listen 127.0.0.1:{self.port}"),
            ("/etc/ssl/skep", str(folder)),
            ("location / ", f"location {prefix}/ "),
        ]:
            assert old in printed
            printed = printed.replace(old, new)
        spools = "".join(
            f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        )
        # As one process, so that ending it leaves no worker behind.
        main = "daemon off; master_process off; pid nginx.pid; error_log stderr; events {}"
        (folder / "nginx.conf").write_text(f"{main} http {{ access_log off; {spools}\n{printed} }}")
        self.process = subprocess.Popen(["/usr/sbin/nginx", "-e", "stderr", "-p", folder, "-c", "nginx.conf"])
        # It writes this once it listens.
        until("nginx has started", lambda: (folder / "nginx.pid").exists() or self.process.poll() is not None)
        self.http = httpx.Client(
            base_url=f"https://127.0.0.1:{self.port}{prefix}",
            headers={"Host": HOST, "Origin": f"https://{HOST}", "X-API-Key": gateway.key},
            verify=self.tls,
            timeout=TIMEOUT,
            trust_env=False,
        )


@pytest.fixture(params=["", "/skep"], ids=["at-the-root", "under-a-path"])
def proxy(request, serve, tmp_path):
    prefix = request.param
    public_url = tomllib.loads(block("deployment.md", f'"https://{HOST}{prefix}"').text)["public_url"]
    proxy = Proxy(tmp_path, serve(settings=f"public_url = '{public_url}'", keys={}), prefix)
    yield proxy
    proxy.process.kill()
    proxy.process.wait()


def test_a_card_has_the_public_url_and_its_agent_answers_there(proxy):
    card = proxy.http.get("/agents/echo/.well-known/agent-card.json").json()
    assert card["url"] == f"https://{HOST}{proxy.prefix}/agents/echo/"
    message = {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": "hello"}]}
    task = proxy.http.post("/agents/echo/message:send", json={"message": message}).json()["task"]
    assert task["artifacts"][0]["parts"] == [{"text": "hello"}]


def test_the_console_finds_its_files_through_the_proxy(proxy):
    page = proxy.http.get("/")
    links = re.findall(r'(?:src|href)="([^"]*console/[^"]+)"', page.text)
    assert links
    for link in links:
        url = page.url.join(link)
        assert url.port == proxy.port
        proxy.http.get(url).raise_for_status()


def test_an_event_arrives_while_its_stream_is_open(proxy):
    with proxy.http.stream("GET", "/a2a/events?topic=news") as stream:
        proxy.http.post("/a2a/rpc", json={"jsonrpc": "2.0", "method": "tell", "params": {"_topic": "news"}})
        assert json.loads(next(frames(stream))["data"])["subject"] == "news"


def test_a_browsers_websocket_gets_through(proxy):
    with connect(
        f"wss://127.0.0.1:{proxy.port}{proxy.prefix}/a2a/ws",
        ssl=proxy.tls,
        proxy=None,
        origin=f"https://{HOST}",
        subprotocols=["skep", f"bearer.{proxy.gateway.key}"],
    ) as websocket:
        request = {"jsonrpc": "2.0", "id": 1, "method": "topic/subscribe", "params": {"topic": "market.>"}}
        websocket.send(json.dumps(request))
        assert "subscription" in json.loads(websocket.recv(TIMEOUT))["result"]


def test_an_agent_as_large_as_a_python_one_can_be_deployed(proxy):
    # A custom section of 2^24 bytes, which is past both nginx's default and `limits.body`.
    padding = b"\x00\x80\x80\x80\x08" + b"\x03pad".ljust(1 << 24, b"\0")
    wasm = (ROOT / "agents/echo.wasm").read_bytes() + padding
    reply = proxy.http.put(
        "/a2a/agents/large/wasm", content=wasm, headers={"Content-Type": "application/wasm"}
    )
    assert reply.status_code == 204, reply.text
    assert proxy.gateway.call("large", "hello")["data"] == "hello"
