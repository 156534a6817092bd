import httpx
from gateway import secret, until
from playwright.sync_api import expect

from .agents import FIXTURE
from .steps import answer, button, last_reply, link, panel, sign_in, start, state_of

RULE = 'approvals = [{ skills = ["add"], by = ["key:bob"] }]'
SCHEDULE = 'schedules = [{ name = "new-year", cron = "0 0 1 1 *", timezone = "Europe/Oslo" }]'


def start_adding(gateway, caller):
    body = {"targetAgent": "fixture", "skill": "add", "message": {"a": 4000, "b": 321}}
    headers = {"X-API-Key": secret(caller)}
    url = f"{gateway.url}/a2a/tasks?mode=async"
    return httpx.post(url, json=body, headers=headers, trust_env=False).json()["taskId"]


def test_an_approver_sees_the_arguments_then_approves_or_denies(serve, visit):
    gateway = serve(files={**FIXTURE, "agents/fixture.toml": RULE}, keys={"ann": "", "bob": ""})
    page = visit(gateway, "waiting")
    sign_in(page, "bob")
    approvals = panel(page, "Approvals")

    approved = start_adding(gateway, "ann")
    expect(approvals).to_contain_text("4000")
    expect(approvals).to_contain_text("key:ann")
    button(approvals, "Approve").dblclick()
    expect(approvals).to_contain_text("No task waits for your approval")
    until("it has run", lambda: state_of(gateway, approved) == "COMPLETED")

    denied = start_adding(gateway, "ann")
    approvals.get_by_label("Reason").fill("Too much\nToo late")
    button(approvals, "Deny").click()
    until("it has failed", lambda: state_of(gateway, denied) == "FAILED")
    assert gateway.http.get(f"/a2a/tasks/{denied}").json()["error"] == "key:bob denied it: Too much\nToo late"


def test_a_chat_and_a_tasks_page_say_that_it_needs_approval(serve, visit):
    gateway = serve(files={**FIXTURE, "agents/fixture.toml": "approvals = [{ skills = ['add'] }]"})
    chat = visit(gateway, "playground/fixture?skill=add")
    chat.get_by_label("a", exact=True).fill("4000")
    chat.get_by_label("b", exact=True).fill("321")
    button(chat, "Send").click()
    expect(last_reply(chat)).to_contain_text("Needs approval")

    page = visit(gateway, link(chat, "View task").get_attribute("href").removeprefix("#/"))
    expect(page.get_by_role("heading", level=1)).to_contain_text("Needs approval")
    button(page, "Approve").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Completed")
    expect(last_reply(chat).locator(".output")).to_have_text("4321")
    expect(last_reply(chat)).not_to_contain_text("Needs approval")


def test_a_question_is_answered_and_a_schedule_shows_its_next_run(serve, visit):
    gateway = serve(files={**FIXTURE, "agents/fixture.toml": SCHEDULE}, keys={})
    task = gateway.call("fixture", "confirm Shall I?")["taskId"]
    page = visit(gateway, "waiting")
    sign_in(page, "admin")
    expect(panel(page, "Schedules")).to_contain_text("0 0 1 1 * (Europe/Oslo)")
    expect(panel(page, "Schedules")).to_contain_text("Next run")
    expect(panel(page, "Questions")).to_contain_text("Shall I?")
    answer(page, "Go on")
    expect(panel(page, "Questions")).to_contain_text("No task waits for your answer")

    page.goto(f"/#/tasks/{task}")
    expect(panel(page, "Result")).to_contain_text("Go on")
    expect(panel(page, "Timeline")).to_contain_text("key:admin")


def test_a_tasks_page_shows_its_calls_and_tokens_and_takes_an_answer(serve, visit, model):
    gateway = serve(files={**FIXTURE, "agents/fixture.toml": model.grants}, settings=model.settings)
    task = start(gateway, "fixture", "each chat <b>hi</b>; confirm Sure?")
    page = visit(gateway, f"tasks/{task}")
    expect(panel(page, "About")).to_contain_text("1,200 in, 34 out")
    call = panel(page, "Calls").get_by_role("listitem").first
    expect(call).to_contain_text("llm default", use_inner_text=True)
    call.get_by_text("Request").click()
    expect(call.locator("pre").first).to_contain_text("<b>hi</b>")
    call.get_by_text("Response").click()
    request, response = (text.bounding_box() for text in call.locator("pre").all())
    assert request["width"] == response["width"]
    expect(panel(page, "Waiting for an answer to")).to_contain_text("Sure?")
    answer(page, "yes")
    expect(panel(page, "Result")).to_contain_text("Hello there|yes")


def test_a_task_that_sleeps_is_said_to(gateway, visit):
    page = visit(gateway, f"tasks/{start(gateway, 'fixture', 'pause 3600000')}")
    expect(page.get_by_role("heading", level=1)).to_contain_text("Sleeping")
    expect(panel(page, "About")).to_contain_text("Wakes")
