import pytest
from gateway import key_entry, secret
from playwright.sync_api import expect

from .agents import WEATHER
from .steps import button, drop, go_to, last_reply, link, open_link, panel, say, sign_in


@pytest.fixture
def guarded(serve):
    return serve(keys={"ann": "agents = ['echo']"})


def test_a_key_opens_the_console_until_signing_out(guarded, visit):
    page = visit(guarded, "agents")
    addresses = []
    page.on("request", lambda request: addresses.append(request.url))
    page.get_by_label("Key or token").fill("wrong")
    button(page, "Sign in").click()
    expect(page.get_by_role("alert")).to_have_text("The gateway doesn't accept that key.")
    expect(page.get_by_role("navigation")).to_be_hidden()

    sign_in(page, "admin")
    expect(link(page, "echo")).to_be_visible()
    page.reload()
    drop(page, WEATHER)
    expect(panel(page, "Deployments")).to_contain_text("weather-agent is live")
    go_to(page, "Playground")
    page.get_by_label("city").fill("a draft")
    page.reload()
    go_to(page, "Topics")
    expect(panel(page, "Events")).to_contain_text("Live")
    assert secret("admin") not in f"{addresses} {page.context.storage_state()}"

    button(page, "Sign out").click()
    expect(page.get_by_label("Key or token")).to_be_focused()
    assert page.evaluate("sessionStorage.length") == 0


def test_a_caller_is_offered_only_what_its_key_allows(guarded, visit):
    guarded.call("echo", "the admin's task")
    page = visit(guarded, "agents/echo")
    sign_in(page, "ann")
    expect(panel(page, "Call it")).to_contain_text("Bearer $SKEP_KEY")
    expect(panel(page, "Grants")).to_be_hidden()
    expect(button(page, "Remove")).to_be_hidden()

    open_link(link(page, "Try it"))
    say(page, "hello")
    open_link(link(last_reply(page), "View task"))
    expect(panel(page, "About")).to_contain_text("key:ann")
    expect(panel(page, "Log")).to_contain_text("shows to admins")
    go_to(page, "Tasks")
    expect(page.locator("tbody tr")).to_have_count(1)
    go_to(page, "Topics")
    expect(page.get_by_role("main")).to_contain_text("Your key may read no topics")
    drop(page, WEATHER)
    expect(panel(page, "Deployments")).to_contain_text("key:ann may not deploy")


def test_a_revoked_key_leaves_nothing_for_the_next_person(guarded, visit):
    page = visit(guarded, "playground/echo")
    sign_in(page, "ann")
    say(page, "a private matter")
    expect(last_reply(page)).to_contain_text("Completed")
    page.reload()
    drop(page, WEATHER)
    expect(panel(page, "Deployments")).to_contain_text("key:ann")

    guarded.write("skep.toml", key_entry("admin", "role = 'admin'"))
    expect(page.get_by_role("alert")).to_have_text("Your key is no longer accepted.")
    assert "key:ann" not in page.locator("body").inner_text()
    assert page.evaluate("sessionStorage.length") == 0
    sign_in(page, "admin")
    expect(page.get_by_role("log")).to_have_text("Send echo a message.")
