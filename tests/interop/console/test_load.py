"""However busy the gateway is, the page does a bounded amount of work."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from playwright.sync_api import expect

from .steps import button, go_to, last_reply, panel, say

CALL = {"jsonrpc": "2.0", "method": "message/send", "params": {"_agentId": "echo", "message": "hello"}}


@pytest.fixture
def flooded(serve):
    """A gateway that runs tasks as fast as it can."""
    gateway, stop = serve(), Event()

    def flood():
        while not stop.is_set():
            gateway.http.post("/a2a/rpc", json=[{**CALL, "id": n} for n in range(200)]).raise_for_status()

    with ThreadPoolExecutor() as pool:
        flooding = pool.submit(flood)
        yield gateway
        stop.set()
        flooding.result()


def expect_to_be_full(events):
    """It holds 200 rows, and perhaps the mark of a gap before them."""
    rows = events.get_by_role("listitem")
    expect(rows.nth(199)).to_be_attached()
    assert rows.count() <= 201


def test_the_console_works_during_a_flood_of_tasks(flooded, visit):
    page = visit(flooded, "topics?filter=skep.tasks.>")
    events = panel(page, "Events")
    expect(events).to_contain_text("skipped to keep up")
    expect_to_be_full(events)
    button(page, "Pause").click()
    expect(events).to_contain_text("Paused")
    expect_to_be_full(events)

    go_to(page, "Tasks")
    expect(page.locator("tbody tr")).to_have_count(50)
    page.locator("tbody a").first.click()
    expect(panel(page, "Input")).to_contain_text("hello")
    page.goto("/#/playground/echo")
    say(page, "still there?")
    expect(last_reply(page)).to_contain_text("still there?")
