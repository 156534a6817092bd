import json
from datetime import datetime

from playwright.sync_api import expect

from .steps import button, link, open_link, panel, publish


def follow(page, topics):
    page.get_by_label("Filter").fill(topics)
    button(page, "Follow").click()


def wait_until_live(page):
    expect(panel(page, "Events").get_by_text("Live", exact=True)).to_be_visible()


def payloads(page):
    return panel(page, "Events").locator("summary > span")


def test_matching_events_show_as_they_come_and_open_in_full(gateway, visit):
    publish(gateway, "shop.orders", "too early")
    page = visit(gateway, "topics")
    follow(page, "shop.*")
    wait_until_live(page)
    publish(gateway, "farm.eggs", "elsewhere")
    publish(gateway, "shop.orders", {"jars": 3})
    expect(payloads(page)).to_have_text(['{"jars":3}'])
    gateway.call("fixture", "publish shop.stock running low")
    expect(payloads(page)).to_have_text(["running low", '{"jars":3}'])

    payloads(page).last.click()
    expect(panel(page, "Events").locator("pre")).to_contain_text('"source": "/tests"')


def test_stored_events_can_be_included_and_a_burst_shows_whole(gateway, visit):
    burst = [f"number {number}" for number in range(150)]
    publish(gateway, "archive.old", *burst)
    page = visit(gateway, "topics?filter=archive.>")
    page.get_by_label("Include stored events").check()
    expect(payloads(page)).to_have_text(burst[::-1])
    page.reload()
    expect(payloads(page)).to_have_count(150)


def test_nothing_is_lost_over_a_pause_or_a_restart(serve, visit):
    gateway = serve(agents=[])
    page = visit(gateway, "topics")
    wait_until_live(page)
    button(page, "Pause").click()
    publish(gateway, "news", "during the pause")
    button(page, "Resume").click()
    expect(payloads(page)).to_have_text(["during the pause"])

    gateway.kill()
    gateway.start()
    publish(gateway, "news", "after the restart")
    expect(payloads(page)).to_have_text(["after the restart", "during the pause"])


def test_a_tasks_event_leads_to_the_task(gateway, visit):
    page = visit(gateway, "topics?filter=skep.tasks.weather-agent")
    wait_until_live(page)
    gateway.call("weather-agent", "Lima")
    expect(payloads(page)).to_have_count(2)
    payloads(page).first.click()
    open_link(link(page, "View task"))
    expect(panel(page, "Result")).to_contain_text("The weather in Lima")


def test_a_bad_filter_is_explained(gateway, visit):
    why = gateway.http.get("/a2a/events", params={"topic": "a.>.b"}).json()["error"]
    page = visit(gateway, "topics")
    follow(page, "a.>.b")
    expect(page.get_by_role("alert")).to_have_text(why)


def test_a_row_shows_when_its_event_was_stored(gateway, visit):
    publish(gateway, "timed", "with no time of its own")
    with gateway.sse("GET", "/a2a/events?topic=timed&from=earliest") as frames:
        stored = datetime.fromisoformat(json.loads(next(frames)["data"])["time"])
    page = visit(gateway, "topics?filter=timed&from=earliest", timezone_id="UTC")
    expect(page.locator("time")).to_contain_text(stored.time().isoformat("milliseconds"))


def test_a_pause_keeps_events_that_are_not_stored_and_marks_what_it_cannot(gateway, visit):
    page = visit(gateway, "topics?filter=skep.tasks.echo")
    events = panel(page, "Events")
    wait_until_live(page)
    button(page, "Pause").click()
    for number in range(103):
        gateway.call("echo", f"number {number}")
    expect(events).to_contain_text("206 events")
    expect(payloads(page)).to_have_count(0)
    button(page, "Resume").click()
    expect(payloads(page)).to_have_count(200)
    expect(events.get_by_role("listitem").last).to_have_text("6 events skipped here.")


def test_a_break_in_events_that_are_not_stored_is_marked(serve, visit):
    gateway = serve()
    page = visit(gateway, "topics?filter=skep.tasks.>")
    wait_until_live(page)
    gateway.kill()
    gateway.start()
    expect(panel(page, "Events").get_by_role("listitem")).to_contain_text(["disconnected here"])
