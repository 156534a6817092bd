"""Runs the examples of docs/a2a.md as they are printed, but for the address."""

import re
import subprocess

import pytest
from gateway import ROOT, TIMEOUT

from . import sdk


def shell():
    subprocess.run([ROOT / "scripts/need", "curl"], check=True)
    return ["sh"]


@pytest.mark.parametrize(
    ("heading", "install", "options"),
    [
        ("Python, `a2a-sdk` 1.x", sdk.python_1, ["-c"]),
        ("Python, `a2a-sdk` 0.3", sdk.python_0_3, ["-c"]),
        ("JavaScript", sdk.node, ["--input-type=module", "--eval"]),
        ("curl", shell, ["-c"]),
    ],
    ids=["python-1", "python-0.3", "node", "curl"],
)
def test_the_example_gets_the_weather(gateway, heading, install, options):
    page = (ROOT / "docs/a2a.md").read_text()
    example = re.search(rf"### {re.escape(heading)}.*?```\w+\n(.*?)```", page, re.DOTALL)[1]
    command = [install()[0], *options, example.replace("http://localhost:10105", gateway.url)]
    sdk.NODE.mkdir(parents=True, exist_ok=True)
    ran = subprocess.run(command, cwd=sdk.NODE, capture_output=True, text=True, timeout=TIMEOUT)
    assert "The weather in Oslo is sunny" in ran.stdout, ran.stderr
