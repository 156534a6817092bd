"""Runs the client programs as they are printed, but for the address."""

import subprocess
import sys

import pytest
from gateway import ROOT, TIMEOUT

from . import plan
from .pages import block

INTERPRETERS = {"python": [sys.executable, "-c"], "js": ["node", "--input-type=module", "--eval"]}


@pytest.mark.parametrize("example", [block(*name) for name in plan.CLIENTS], ids=str)
def test_the_client_gets_the_weather(serve, example):
    command = [*INTERPRETERS[example.language], example.text_for(serve(agents=["weather-agent"]))]
    ran = subprocess.run(command, cwd=ROOT / "target/manual", capture_output=True, text=True, timeout=TIMEOUT)
    assert "The weather in Oslo is sunny" in ran.stdout, ran.stderr
