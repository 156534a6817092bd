"""Run these with `pytest`. They need no wasm and no gateway."""

from agent import agent
from skep.testing import Host


def test_greets_by_name():
    assert Host(agent).call("greet", name="Ada").text == "Hello, Ada!"
