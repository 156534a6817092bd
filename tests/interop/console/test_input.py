"""What is typed is neither lost, nor altered, nor sent twice."""

import pytest
from playwright.sync_api import expect

from .steps import answer, button, go_to, last_reply, leaving, link, open_link, say, start

NOTE = {"required": ["text"], "properties": {"text": {"type": "string"}, "copies": {"type": "integer"}}}
SKILLS = [
    {"id": "note", "name": "Note", "inputSchema": NOTE},
    {"id": "count", "name": "Count", "inputSchema": {"properties": {"limit": {"type": "integer"}}}},
]


@pytest.fixture
def agent(worker):
    return worker(*SKILLS)


@pytest.fixture
def page(gateway, agent, visit):
    return visit(gateway, f"playground/{agent.name}", permissions=["clipboard-read", "clipboard-write"])


def argument(page, name):
    return page.get_by_label(name, exact=True)


def test_pasted_line_breaks_reach_the_agent(page, agent):
    argument(page, "text").focus()
    page.evaluate("navigator.clipboard.writeText('one\\n  two\\n')")
    page.keyboard.press("Control+V")
    page.keyboard.press("Enter")
    assert agent.take()["parts"][0]["data"] == {"text": "one\n  two\n"}


def test_a_look_at_the_json_keeps_even_what_is_not_valid(page):
    argument(page, "text").fill("hello")
    argument(page, "copies").fill("two")
    page.get_by_label("Raw JSON").check()
    page.get_by_label("Raw JSON").uncheck()
    expect(argument(page, "text")).to_have_value("hello")
    expect(argument(page, "copies")).to_have_value("two")


@pytest.mark.parametrize("json", ['{"text": "half', '{"text": "a", "extra": 1}', '{"text": 5}', "[1]"])
def test_json_that_the_form_cannot_hold_stays_json(page, json):
    page.get_by_label("Raw JSON").check()
    area = page.get_by_label("Message as JSON")
    area.fill(json)
    page.get_by_label("Raw JSON").click()
    expect(page.get_by_label("Raw JSON")).to_be_checked()
    expect(area).to_have_value(json)
    assert area.evaluate("(area) => area.validationMessage")


def test_each_skill_keeps_what_was_typed_for_it_and_a_text_carries_over(page):
    skill = page.get_by_label("Skill")
    skill.select_option("")
    argument(page, "Message").fill("a long letter")
    skill.select_option("note")
    expect(argument(page, "text")).to_have_value("a long letter")
    argument(page, "copies").fill("3")
    skill.select_option("count")
    argument(page, "limit").fill("7")
    skill.select_option("note")
    expect(argument(page, "copies")).to_have_value("3")
    page.reload()
    expect(argument(page, "copies")).to_have_value("3")
    skill.select_option("count")
    expect(argument(page, "limit")).to_have_value("7")


def test_a_form_and_an_answer_survive_a_look_at_the_task(page, agent):
    def look_at_the_task():
        open_link(link(last_reply(page), "View task"))
        with leaving(page):
            page.go_back()

    argument(page, "text").fill("first")
    button(page, "Send").click()
    agent.take()
    argument(page, "text").fill("second")
    look_at_the_task()
    expect(argument(page, "text")).to_have_value("second")
    agent.ask("To whom?")
    page.get_by_label("Your answer").fill("To Ad")
    look_at_the_task()
    expect(page.get_by_label("Your answer")).to_have_value("To Ad")


def test_an_answer_among_the_waiting_survives_a_look_at_its_task(gateway, visit):
    task = gateway.call("fixture", "confirm Shall I?")["taskId"]
    page = visit(gateway, "waiting")
    card = page.get_by_role("article").filter(has=page.get_by_title(task))
    card.get_by_label("Your answer").fill("Only if")
    open_link(card.get_by_title(task))
    expect(page.get_by_label("Your answer")).to_have_value("Only if")
    go_to(page, "Waiting")
    expect(card.get_by_label("Your answer")).to_have_value("Only if")


def test_a_chat_goes_on_after_a_reload(gateway, worker, visit):
    agent = worker()
    page = visit(gateway, f"playground/{agent.name}")
    say(page, "one")
    context = agent.take()["contextId"]
    agent.complete("heard one")
    expect(last_reply(page)).to_contain_text("Completed")
    say(page, "two")
    assert agent.take()["contextId"] == context
    agent.progress(chunk="so far")
    expect(last_reply(page)).to_contain_text("so far")

    page.reload()
    agent.ask("Which?")
    expect(page.get_by_role("log").locator("pre")).to_have_text(
        ["one", "heard one", "two", "so far", "Which?"]
    )
    page.reload()
    answer(page, "That")
    assert agent.take()["message"] == "That"
    agent.complete("done")
    expect(last_reply(page)).to_contain_text("Completed")
    say(page, "three")
    assert agent.take()["contextId"] == context


def test_a_double_click_sends_one_task_however_fast_it_ends(page, agent):
    argument(page, "text").fill("first")
    button(page, "Send").click()
    agent.take()
    agent.complete("done")
    expect(last_reply(page)).to_contain_text("Completed")
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)

    argument(page, "text").fill("second")
    button(page, "Send").click()
    assert agent.take()["parts"][0]["data"] == {"text": "second"}


@pytest.mark.parametrize("view", ["chat", "task"])
def test_a_double_click_cancels_once(gateway, worker, visit, view):
    agent = worker()
    if view == "chat":
        page, label = visit(gateway, f"playground/{agent.name}"), "Cancel"
        say(page, "hello")
    else:
        page, label = visit(gateway, f"tasks/{start(gateway, agent.name, 'hello')}"), "Cancel task"
    agent.take()
    agent.ask("Sure?")
    expect(page.get_by_label("Your answer")).to_be_visible()
    methods = []
    page.on("request", lambda request: methods.append(request.method))
    button(page, label).dblclick()
    expect(page.locator(".badge", has_text="Cancelled")).to_be_visible()
    expect(page.locator(".notice")).to_have_count(0)
    assert methods.count("DELETE") == 1
