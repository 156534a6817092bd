import subprocess

import pytest
from gateway import TIMEOUT
from playwright.sync_api import expect

from .agents import ECHO
from .steps import button, go_to, link, open_link, panel


def test_the_list_filters_and_leads_to_skills_grants_and_limits(gateway, visit):
    page = visit(gateway, "agents")
    expect(link(page, "echo")).to_be_visible()
    page.get_by_label("Filter agents").fill("what a TEST tells")
    expect(page.get_by_role("listitem")).to_have_count(1)
    open_link(link(page, "fixture"))

    expect(page.get_by_role("heading", level=1)).to_contain_text("online")
    expect(panel(page, "Skills")).to_contain_text("Adds two integers.")
    expect(panel(page, "Skills")).to_contain_text("a: integer")
    expect(panel(page, "Grants")).to_contain_text("shop.>")
    expect(panel(page, "Limits")).to_contain_text("128")
    expect(panel(page, "Limits").locator("[data-key=tokens_per_day] dd")).to_have_text("none")
    page.get_by_text("Show JSON").click()
    expect(panel(page, "Card").locator("pre")).to_contain_text('"skills": [')


@pytest.mark.parametrize("protocol", ["curl", "A2A", "MCP"])
def test_a_copied_command_calls_the_agent(gateway, visit, protocol):
    page = visit(gateway, "agents/weather-agent", permissions=["clipboard-read", "clipboard-write"])
    button(page, protocol).click()
    copy = panel(page, "Call it").get_by_role("button", name="Copy").first
    copy.click()
    expect(copy).to_have_attribute("data-flash", "Copied")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert gateway.url in copied
    output = subprocess.check_output(["sh", "-c", copied], env={"PATH": "/usr/bin:/bin"}, timeout=TIMEOUT)
    assert b"The weather in Beijing is sunny" in output


def test_a_load_error_shows_until_the_file_is_mended(serve, visit):
    gateway = serve(files={"agents/billing.wasm": "not wasm"})
    [error] = gateway.http.get("/a2a/load-errors").json()
    page = visit(gateway)
    main = page.get_by_role("main")
    expect(main).to_contain_text(error["error"])
    go_to(page, "Agents")
    expect(link(page, "echo")).to_be_visible()
    open_link(link(page, "billing"))
    expect(button(page, "Remove")).to_be_visible()
    expect(main).to_contain_text(error["error"])

    gateway.write("agents/billing.wasm", ECHO)
    expect(link(page, "Try it")).to_be_visible()
    expect(main).not_to_contain_text("can't load")


def test_broken_settings_show_beside_the_version_that_still_serves(serve, visit):
    gateway = serve()
    page = visit(gateway, "agents/echo")
    gateway.write("agents/echo.toml", "[limits]\nmemroy = '1MiB'\n")
    expect(page.get_by_role("main")).to_contain_text("memroy")
    expect(page.get_by_role("main")).to_contain_text("still serving")
    expect(link(page, "Try it")).to_be_visible()


def test_an_unknown_agent_is_said_to_be(gateway, visit):
    expect(visit(gateway, "agents/nobody").get_by_role("main")).to_contain_text("There is no such agent")
