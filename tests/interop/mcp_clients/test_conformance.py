"""The official conformance suite, against the fixture agent."""

import itertools
import json
import re
import subprocess
from http.server import BaseHTTPRequestHandler

from .local_server import local_server
from .routes import FIXTURE, LEGACY, MODERN, TOOLS, one_agent, spares

SUITE = TOOLS / "node_modules/@modelcontextprotocol/conformance"
NEED_SESSIONS = {
    LEGACY: {
        "tools-call-elicitation",
        "elicitation-sep1034-defaults",
        "elicitation-sep1330-enums",
        "tools-call-sampling",
        "tools-call-with-logging",
    },
    MODERN: set(),
}


def required(revision):
    requirements = (SUITE / f"requirements/{revision}.yaml").read_text()
    return set(re.search(r"^server:\n((?:  - .*\n)+)", requirements, re.MULTILINE)[1].split()) - {"-"}


def test_every_required_scenario_passes(serve, revision, tmp_path):
    gateway = serve(agents=[], files=FIXTURE)
    counts = itertools.count(1)

    def change_card():
        grant = f"operator = '{operator}'\n[allow]\nhttp = ['{operator}']\n"
        gateway.write("agents/fixture.toml", spares(next(counts)) + grant)

    class Operator(BaseHTTPRequestHandler):
        def do_POST(self):
            change_card()
            self.send_response(204)
            self.end_headers()

    with local_server(Operator) as operator:
        gateway.kill()
        change_card()
        gateway.start()
        flags = ["--url", one_agent(gateway).url, "--requirements", revision, "--output-dir", tmp_path]
        # Its exit code would count the scenarios that need sessions, and no warnings.
        subprocess.run([TOOLS / "node", SUITE / "dist/index.js", "server", *flags], stdout=subprocess.DEVNULL)

    scenarios = required(revision)
    assert NEED_SESSIONS[revision] < scenarios
    for scenario in scenarios - NEED_SESSIONS[revision]:
        (report,) = tmp_path.glob(f"server-{scenario}-2*/checks.json")
        checks = json.loads(report.read_text())
        assert [check for check in checks if check["status"] not in ("SUCCESS", "INFO")] == [], scenario
        assert any(check["status"] == "SUCCESS" for check in checks), scenario
