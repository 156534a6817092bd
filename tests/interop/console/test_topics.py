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
    expect(page.locator("time").first).to_have_text("no time")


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
