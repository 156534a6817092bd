"""Whatever agents and callers write stays text."""

import pytest
from playwright.sync_api import expect

from .agents import Worker
from .steps import answer, button, go_to, last_reply, link, open_link, panel, publish

HTML = """<img class=injected src=x onerror=alert(1)><b class=injected>it's "bold"</b>"""
SKILL = {
    "id": HTML,
    "name": HTML,
    "description": HTML,
    "tags": [HTML],
    "inputSchema": {"type": "object", "properties": {HTML: {"type": "string", "description": HTML}}},
}


@pytest.fixture
def agent(gateway):
    return Worker(gateway, [SKILL], description=HTML, version=HTML)


def expect_as_text(*places):
    for place in places:
        expect(place).to_contain_text(HTML)
    assert places[0].page.locator(".injected").count() == 0


def test_a_skill_whose_name_and_output_are_html(gateway, agent, visit):
    page = visit(gateway, "agents")
    expect_as_text(page.get_by_role("listitem").filter(has=link(page, agent.name)).locator("code"))
    open_link(link(page, agent.name))
    expect_as_text(panel(page, "Skills").get_by_role("heading", level=3), panel(page, "About"))

    open_link(link(page, f"Try {HTML}"))
    page.get_by_label(HTML).fill(HTML)
    expect_as_text(page.get_by_label("Skill"))
    button(page, "Send").click()
    assert agent.take()["skill"] == HTML
    agent.progress(status=HTML)
    agent.progress(chunk=HTML)
    reply = last_reply(page)
    expect_as_text(page.locator(".sent dt"), page.locator(".sent dd"))
    expect_as_text(reply.locator(".notes"), reply.locator(".output"))
    agent.ask(HTML)
    expect_as_text(reply.locator(".question"))
    answer(page, HTML)
    agent.take()
    agent.complete({"outcome": "completed", "parts": [{"text": HTML, "mediaType": "text/html"}]})
    expect(reply).to_contain_text("Completed")
    expect_as_text(reply.locator(".output"))

    open_link(link(reply, "View task"))
    expect_as_text(*(panel(page, name) for name in ("Input", "Result", "About", "Timeline")))


def test_a_wasm_agents_html_in_a_result_a_log_and_an_error(gateway, visit):
    echoed, logged, parent = (
        gateway.call("fixture", f"{word} {HTML}")["taskId"] for word in ("echo", "log", "call 1 fixture fail")
    )
    page = visit(gateway)
    expect_as_text(panel(page, "Latest failures"))
    go_to(page, "Tasks")
    expect_as_text(panel(page, "Tasks"))
    for task, name in ((echoed, "Result"), (logged, "Log"), (parent, "Task tree")):
        page.goto(f"/#/tasks/{task}")
        expect_as_text(panel(page, name))


def test_html_in_an_event_and_in_the_address(gateway, visit):
    publish(gateway, "markup", HTML)
    page = visit(gateway, "topics?filter=markup")
    page.get_by_label("Include stored events").check()
    expect_as_text(panel(page, "Events"))
    page.goto(f"/#/agents/{HTML}")
    expect_as_text(page.get_by_role("heading", level=1))


def test_the_policy_stops_a_string_from_becoming_markup(gateway, visit, tabs):
    page = visit(gateway)
    attempt = "(html) => { try { document.body.innerHTML = html } catch (error) { return error.name } }"
    assert page.evaluate(attempt, HTML) == "TypeError"
    [fault] = tabs.pop().close()
    assert "require-trusted-types-for" in fault
