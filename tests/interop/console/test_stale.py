"""What the console says stops being said once it is no longer true."""

import shutil

import pytest
from playwright.sync_api import expect

from .agents import ECHO, WEATHER, Worker
from .steps import command, drop, last_reply, link, panel, say, start


def test_a_deployed_file_is_live_only_until_it_is_replaced_or_removed(serve, visit):
    gateway = serve(agents=[])
    page = visit(gateway)
    tray = panel(page, "Deployments")
    drop(page, ECHO)
    drop(page, WEATHER)
    expect(tray.locator("strong")).to_have_text(["echo is live", "weather-agent is live"])
    gateway.http.put("/a2a/agents/echo/wasm", content=WEATHER.read_bytes()).raise_for_status()
    gateway.http.delete("/a2a/agents/weather-agent/wasm").raise_for_status()
    expect(tray.locator("strong")).to_contain_text(["replaced later", "removed later"])
    expect(link(tray, "Try it")).to_have_count(0)


def test_a_failed_deployment_outlasts_any_number_of_good_ones(serve, visit, tmp_path):
    page = visit(serve())
    (tmp_path / "broken.wasm").write_text("not wasm")
    drop(page, tmp_path / "broken.wasm")
    for number in range(6):
        drop(page, shutil.copy(ECHO, tmp_path / f"copy-{number}.wasm"))
    expect(page.get_by_text("copy-5 is live")).to_be_visible()
    expect(page.get_by_text("copy-0 is live")).to_be_hidden()
    expect(page.get_by_text("Deploying broken.wasm failed")).to_be_in_viewport()


def test_nothing_is_live_while_the_gateway_is_down(serve, visit):
    gateway = serve(agents=[])
    tasks, topics = visit(gateway, "tasks"), visit(gateway, "topics")
    drop(tasks, ECHO)
    claims = [
        tasks.get_by_text("echo is live"),
        tasks.get_by_text("Live ·"),
        topics.get_by_text("Live", exact=True),
    ]
    for claim in claims:
        expect(claim).to_be_visible()
    gateway.kill()
    for claim in claims:
        expect(claim).to_be_hidden()
    expect(panel(tasks, "Tasks")).to_contain_text("As of")
    gateway.start()
    for claim in claims:
        expect(claim).to_be_visible()


def test_a_list_is_not_live_while_its_request_hangs(gateway, visit):
    page = visit(gateway, "tasks")
    expect(panel(page, "Tasks")).to_contain_text("Live")
    page.route("**/a2a/tasks?*", lambda route: None)
    expect(panel(page, "Tasks")).to_contain_text("As of")


def test_a_question_closes_when_its_task_is_cancelled_elsewhere(gateway, worker, visit):
    agent = worker()
    page = visit(gateway, f"playground/{agent.name}")
    say(page, "Book a table")
    task = agent.take()["taskId"]
    agent.ask("For how many?")
    page.get_by_label("Your answer").fill("Seven, I think")
    gateway.http.delete(f"/a2a/tasks/{task}").raise_for_status()
    expect(last_reply(page)).to_contain_text("Cancelled")
    expect(page.get_by_label("Your answer")).to_be_hidden()
    expect(last_reply(page).locator(".unsent")).to_contain_text("Seven, I think")


@pytest.mark.parametrize("view", ["waiting", "tasks/{task}"])
def test_a_cancelled_question_closes_in_the_other_views_too(serve, visit, view):
    gateway = serve(agents=[])
    agent = Worker(gateway)
    task = start(gateway, agent.name, "Book a table")
    agent.take()
    agent.ask("For how many?")
    page = visit(gateway, view.format(task=task))
    page.get_by_label("Your answer").fill("Seven, I think")
    gateway.http.delete(f"/a2a/tasks/{task}").raise_for_status()
    expect(page.get_by_label("Your answer")).to_be_hidden()


def test_a_question_that_is_answered_elsewhere_leads_on_to_the_result(gateway, visit):
    page = visit(gateway, "playground/fixture")
    command(page, "ask")
    expect(page.get_by_label("Your answer")).to_be_visible()
    task = link(page, "View task").get_attribute("href").rpartition("/")[2]
    gateway.http.post("/a2a/tasks", json={"taskId": task, "message": "Quito"}).raise_for_status()
    expect(last_reply(page)).to_contain_text("You said Quito")
    expect(page.get_by_role("log")).not_to_contain_text("Needs input")
