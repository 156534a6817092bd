"""Holds the manual's reference tables against the binary."""

import json
import re
import subprocess
import threading
import tomllib
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import pytest
from gateway import OFFLINE_SINK, SKEP, TIMEOUT, until

from .pages import PAGES, block, codes

OPERATIONS, SETTINGS = PAGES["operations.md"], PAGES["settings.md"]


def names(rows):
    return {name for row in rows for name in codes(row[0])}


def defaults(heading):
    """The keys whose default is a TOML value, with that value."""
    rows = [(codes(key), re.match(r" `([^`]+)`", value)) for key, value, _ in SETTINGS.table(heading, "Key")]
    return "".join(f"{key} = {value[1]}\n" for keys, value in rows if value for key in keys)


def helps(*command):
    """The help of `command` and of each command under it."""
    options = {"env": {}, "capture_output": True, "text": True, "check": True, "timeout": TIMEOUT}
    text = subprocess.run([SKEP, *command, "--help"], **options).stdout
    listed = re.search(r"(?ms)^Commands:\n(.*?)^$", text)
    if not listed:
        yield " ".join(["skep", *command]), text
    for name in re.findall(r"(?m)^  (?!help )(\S+)", listed[1]) if listed else []:
        yield from helps(*command, name)


def test_the_pages_have_every_command_flag_and_variable_and_no_other():
    commands = dict(helps())
    headings = re.findall(r"(?m)^## .*", SETTINGS.prose)
    assert {name for heading in headings for name in codes(heading) if " " in name} == set(commands)

    written = SETTINGS.prose + PAGES["client.md"].section("The commands")
    real = "".join(commands.values())
    for pattern, unlisted in [(r"--[a-z][a-z-]*", {"--help", "--version"}), (r"SKEP_[A-Z_]+", {"SKEP_LOG"})]:
        in_code = " ".join(codes(written))
        assert set(re.findall(pattern, in_code)) - unlisted == set(re.findall(pattern, real)) - unlisted


def test_the_defaults_load_and_an_agents_are_the_real_ones(serve):
    settings = re.sub(r"(?m)^llm\..*", "", defaults("`skep.toml`"))
    files = {"agents/weather-agent.toml": defaults("`NAME.toml`")}
    gateway = serve(agents=["echo", "weather-agent"], files=files, settings=settings)
    unset, written = (
        gateway.http.get(f"/a2a/agents/{name}/settings").json() for name in ("echo", "weather-agent")
    )
    for key, value in tomllib.loads(defaults("`NAME.toml`")).items():
        assert unset[key] == written[key]
        if isinstance(value, dict):
            without_default = {name for name, default in unset[key].items() if default is None}
            assert set(value) == set(unset[key]) - without_default
            assert {f"{key}.{name}" for name in without_default} <= names(
                SETTINGS.table("`NAME.toml`", "Key")
            )


def test_the_table_of_metrics_has_every_metric_with_its_type_and_labels(serve, model):
    gateway = serve(
        agents=["assistant", "weather-agent"],
        settings=OFFLINE_SINK + model.settings,
        files={"agents/assistant.toml": model.grants},
    )
    gateway.call("assistant", "uses tokens")
    gateway.call("weather-agent", "")
    gateway.call("nobody", "is refused")
    gateway.http.post("/a2a/cards/card/acme/ops/pager", json={"name": "Pager"}).raise_for_status()
    gateway.http.post("/a2a/tasks?mode=async", json={"targetAgent": "pager"}).raise_for_status()
    until("the sink has a lag", lambda: "skep_broker_lag{" in gateway.http.get("/metrics").text)
    text = gateway.http.get("/metrics").text

    def labels(name):
        series = re.search(rf"(?m)^{name}(?:_count)?(\{{.*\}})? ", text)
        return set(re.findall(r'(\w+)="', series[1] or ""))

    real = {name: (kind, labels(name)) for name, kind in re.findall(r"(?m)^# TYPE (\S+) (\S+)", text)}
    rows = OPERATIONS.table("Metrics", "Metric")
    assert {codes(name)[0]: (kind.strip(), set(codes(keys))) for name, kind, keys, _ in rows} == real
    queried = re.findall(r"(skep_\w+?)(?:_bucket)?\b", str(OPERATIONS.table("Metrics", "To watch")))
    assert queried and set(queried) <= set(real)


def test_the_table_of_details_has_every_field(serve):
    gateway = serve()
    details = gateway.http.get(f"/a2a/tasks/{gateway.call('echo', 'hi')['taskId']}/details").json()
    assert names(OPERATIONS.table("Why a task failed", "Field")) == set(details)


def test_a_failed_tasks_log_line_has_the_fields_that_are_shown(serve):
    gateway = serve(agents=["assistant"], flags=["--log-format", "json"])
    task = gateway.call("assistant", "fails without a model")["taskId"]
    line = json.loads(until("the failure is logged", lambda: re.search(rf".*{task}.*\n", gateway.log))[0])
    shown = json.loads(block("operations.md", '"timestamp"').text)
    assert list(line) == list(shown)
    assert [line[key] for key in ("level", "code", "target")] == [
        shown[key] for key in ("level", "code", "target")
    ]


@pytest.fixture
def export(tmp_path):
    """Gives the path, headers and body that a collector gets for one task, under these variables."""
    posts = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append((self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    def run(**variables):
        posts.clear()
        variables["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://127.0.0.1:{collector.server_port}"
        variables["OTEL_BSP_SCHEDULE_DELAY"] = "10"
        options = {"cwd": tmp_path, "env": variables, "text": True, "stdout": subprocess.PIPE}
        with subprocess.Popen([SKEP, "serve", "--listen", "127.0.0.1:0"], **options) as gateway:
            try:
                url = gateway.stdout.readline().split()[-1]
                task = {"targetAgent": "assistant", "skill": "chat", "message": "fails unless it has a model"}
                httpx.post(f"{url}/a2a/tasks", json=task, timeout=TIMEOUT, trust_env=False)
                return until("a span has come", lambda: posts)[0]
            finally:
                gateway.kill()

    with HTTPServer(("127.0.0.1", 0), Collector) as collector:
        threading.Thread(target=collector.serve_forever).start()
        yield run
        collector.shutdown()


def test_spans_are_protobuf_by_default_and_carry_the_given_headers(export):
    path, headers, _ = export(OTEL_EXPORTER_OTLP_HEADERS="x-team=bees")
    assert (path, headers["Content-Type"], headers["x-team"]) == (
        "/v1/traces",
        "application/x-protobuf",
        "bees",
    )


def test_the_table_of_attributes_has_every_one_of_a_span(export, model, tmp_path):
    def attributes_of_first_spans():
        _, _, body = export(OTEL_EXPORTER_OTLP_PROTOCOL="http/json")
        spans = json.loads(body)["resourceSpans"][0]["scopeSpans"][0]["spans"]
        return {attribute["key"] for span in spans for attribute in span["attributes"]}

    of_failed_task = attributes_of_first_spans()
    (tmp_path / "skep.toml").write_text(model.settings)
    of_model_call = attributes_of_first_spans()
    assert names(OPERATIONS.table("Exporting spans", "Attribute")) == of_failed_task | of_model_call
