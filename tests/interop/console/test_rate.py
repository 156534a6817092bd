"""An open page leaves a limited key's rate to its other uses."""

import time

import httpx
from gateway import secret, until
from playwright.sync_api import expect

from .steps import button, panel, sign_in


def call_as(gateway, name):
    body, headers = {"targetAgent": "echo", "message": "hello"}, {"X-API-Key": secret(name)}
    return httpx.post(f"{gateway.url}/a2a/tasks", json=body, headers=headers, trust_env=False)


def test_the_page_refreshes_slowly_and_says_how_fresh_it_is(serve, visit):
    gateway = serve(keys={"ann": "rate = '20/h'"})
    page = visit(gateway, "tasks")
    sign_in(page, "ann")
    expect(panel(page, "Rate limit")).to_contain_text("20 requests in 1 h")
    expect(panel(page, "Tasks")).to_contain_text("As of")

    # These carry no key. In their time, a page with no limit would make about twenty requests.
    for _ in range(4):
        page.wait_for_event("request", lambda request: "authorization" not in request.headers)
    assert [call_as(gateway, "ann").status_code for _ in range(10)] == [200] * 10
    button(page, "Refresh").click()
    expect(page.locator("tbody tr")).to_have_count(10)

    gateway.kill()
    expect(page.get_by_role("alert")).to_contain_text("unreachable")


def test_a_refused_page_waits_for_as_long_as_it_is_told(gateway, visit):
    page = visit(gateway, "tasks")
    expect(panel(page, "Tasks")).to_contain_text("Live")
    times = []

    def refuse_once(route):
        times.append(time.monotonic())
        if len(times) > 1:
            route.fallback()
        else:
            route.fulfill(status=429, headers={"Retry-After": "4"}, json={"error": "too many requests"})

    page.route("**/a2a/tasks?*", refuse_once)
    expect(panel(page, "Rate limit")).to_contain_text("rate is used up")
    expect(panel(page, "Rate limit")).to_be_hidden()
    # Playwright delivers events only during a call.
    until("it asks again", lambda: page.title() and len(times) > 1)
    assert times[1] - times[0] >= 4
