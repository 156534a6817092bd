"""Every TOML block loads, as `skep.toml` or as an agent's `NAME.toml`."""

import re
import shutil
import subprocess

import pytest
from gateway import ROOT, SKEP, TIMEOUT

from . import plan
from .pages import BLOCKS, block

LISTED = {block(*name) for name in [*plan.PROJECT_FILES, *plan.BLOCKS_NOT_RUN]}


@pytest.fixture(scope="module")
def code_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("data")


@pytest.mark.parametrize(
    "example", [each for each in BLOCKS if each.language == "toml" and each not in LISTED], ids=str
)
def test_the_settings_load(example, tmp_path, code_cache):
    agents = tmp_path / "agents"
    agents.mkdir()
    shutil.copy(ROOT / "agents/echo.wasm", agents)
    text = example.text.replace('sha256 = "…"', f'sha256 = "{"0" * 64}"').replace(
        '"/var/', f'"{tmp_path}/var/'
    )
    for granted in re.findall(r'host = "([^"]+)"', text):
        assert (agents / granted).resolve().is_relative_to(tmp_path)
        (agents / granted).mkdir(parents=True)

    def complaint(file):
        # Unlike `serve`, `inspect` reads both files without calling the hosts that they name.
        file.write_text(text)
        command = [SKEP, "inspect", "agents/echo.wasm", "--data", code_cache]
        ran = subprocess.run(command, cwd=tmp_path, env={}, capture_output=True, text=True, timeout=TIMEOUT)
        file.unlink()
        return ran.returncode and ran.stderr

    if as_gateways := complaint(tmp_path / "skep.toml"):
        as_agents = complaint(agents / "echo.toml")
        assert not as_agents, as_gateways + as_agents
