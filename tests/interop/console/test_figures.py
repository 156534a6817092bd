"""The overview's figures are the true ones, and claim no more than is known."""

import re
import time

from gateway import until
from playwright.sync_api import expect

from .agents import FIXTURE, Worker
from .steps import panel, start, state_of


def legend(page, title):
    return page.get_by_role("figure", name=title).get_by_role("listitem")


def test_a_latency_is_charted_as_long_as_it_was(serve, visit):
    gateway = serve(agents=[], files=FIXTURE)
    began = time.monotonic()
    gateway.call("fixture", "sleep 1150")
    # It lasts until its end is on the disk, which is later than its `updatedAt`.
    total = re.compile(r'skep_task_duration_seconds_sum\{agent="fixture"\} ([1-9].*)')
    took = float(until("it is measured", lambda: total.search(gateway.http.get("/metrics").text))[1])
    assert 1.15 <= took <= time.monotonic() - began
    page = visit(gateway)
    plot = page.get_by_role("figure", name="Latency").get_by_role("img", name="Latency")
    value = legend(page, "Latency").locator("b")
    expect(value).to_be_visible()
    expect(plot.locator(".dots")).to_have_attribute("d", re.compile(r"^M[\d. ]+h0$"))
    # It is read only once, since the chart moves on under the cursor.
    shown = until(
        "the cursor is on the task's step",
        lambda: re.fullmatch(r"(.+) s", value.inner_text()) or plot.press("ArrowLeft"),
    )
    assert abs(float(shown[1]) - took) < 0.02 * took


def test_each_chart_picks_its_own_agents(serve, visit):
    gateway = serve(agents=[], files=FIXTURE)
    for agent in [Worker(gateway) for _ in range(5)]:
        for _ in range(3):
            start(gateway, agent.name, "hello")
            agent.take()
            agent.complete("done")
    gateway.call("fixture", "fail rarely")
    gateway.call("fixture", "sleep 1500")
    page = visit(gateway)
    expect(legend(page, "Errors")).to_have_text([re.compile("^fixture")])
    expect(legend(page, "Latency").filter(has_text="fixture")).to_be_visible()
    expect(legend(page, "Throughput")).to_have_text([re.compile("^worker")] * 5)
    expect(page.get_by_role("figure", name="Throughput")).to_contain_text("Only the 5 busiest")


def test_a_timeout_is_the_latest_failure_although_it_started_first(serve, visit):
    gateway = serve(agents=[], files={**FIXTURE, "agents/fixture.toml": "limits.deadline = '3s'"})
    slow = start(gateway, "fixture", "sleep 60000")
    for number in range(6):
        gateway.call("fixture", f"fail number {number}")
    until("it has timed out", lambda: state_of(gateway, slow) == "FAILED")
    page = visit(gateway)
    expect(panel(page, "Latest failures").locator("tbody tr").first).to_contain_text("deadline")
    page.get_by_text("All failures").click()
    expect(panel(page, "Tasks").locator("tbody tr").first).to_contain_text("deadline")


def test_after_a_restart_the_charts_claim_nothing_about_the_time_before(serve, visit):
    gateway = serve()
    gateway.call("echo", "before")
    gateway.kill()
    gateway.start()
    page = visit(gateway)
    expect(panel(page, "Activity")).to_contain_text(re.compile(r"The charts begin at \d\d:\d\d"))

    gateway.call("echo", "after")
    line = page.get_by_role("figure", name="Throughput").locator(".line")
    expect(line).to_have_attribute("d", re.compile(r"^M[1-9]"))
