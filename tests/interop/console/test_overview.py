import re

from playwright.sync_api import expect

from .agents import FIXTURE
from .steps import link, panel


def test_the_charts_and_totals_lead_to_an_agents_failures(serve, visit):
    # A chart shows only five agents, so no other test may have called any.
    gateway = serve(files=FIXTURE)
    gateway.call("echo", "hello")
    gateway.call("fixture", "fail the shop is shut")
    page = visit(gateway)
    expect(panel(page, "Latest failures")).to_contain_text("the shop is shut")
    for title in ("Throughput", "Latency", "Errors"):
        chart = page.get_by_role("figure", name=title)
        expect(chart).to_contain_text("fixture")
        expect(chart.locator(".line").first).to_have_attribute("d", re.compile(r"^M[\d. MLh]+$"))

    totals = panel(page, "Activity").get_by_role("row").filter(has=link(page, "fixture"))
    totals.get_by_role("link").last.click()
    expect(page.get_by_label("Agent", exact=True)).to_have_value("fixture")
    expect(page.get_by_label("State")).to_have_value("FAILED")


def test_without_metrics_it_says_why_there_are_no_charts(serve, visit):
    page = visit(serve(agents=[], settings="metrics = false"))
    expect(panel(page, "Activity")).to_contain_text("metrics = false")


def test_an_outage_is_announced_until_it_ends(serve, visit):
    gateway = serve(agents=[])
    page = visit(gateway)
    expect(panel(page, "Latest failures")).to_contain_text("No task has failed")
    gateway.kill()
    expect(page.get_by_role("alert")).to_contain_text("unreachable")
    gateway.start()
    expect(page.get_by_role("alert")).to_be_hidden()


def test_settings_that_were_not_applied_show_on_every_page_until_they_are(serve, visit):
    gateway = serve()
    page = visit(gateway, "tasks")
    notice = page.get_by_role("region", name="Files that were not applied")
    gateway.write("skep.toml", "[limts]\n")
    expect(notice).to_contain_text("skep.toml is not applied")
    expect(notice).to_contain_text("unknown key `limts`")
    gateway.write("skep.toml", "# Mended.\n")
    expect(page.get_by_text("limts")).to_have_count(0)
