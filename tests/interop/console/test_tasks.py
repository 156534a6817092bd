from playwright.sync_api import expect

from .steps import answer, button, link, open_link, panel, start, state_of


def test_the_list_is_live_and_its_filters_survive_a_reload(gateway, worker, visit):
    agent = worker()
    gateway.call("echo", "another agent's")
    page = visit(gateway, "tasks")
    page.get_by_label("Agent", exact=True).select_option(agent.name)
    rows = page.locator("tbody tr")
    expect(panel(page, "Tasks")).to_contain_text("No task matches")

    start(gateway, agent.name, "first")
    agent.take()
    expect(rows).to_contain_text(["Working"])
    agent.fail("out of stock")
    start(gateway, agent.name, "second")
    expect(rows).to_contain_text(["Submitted", "out of stock"])

    page.get_by_label("State").select_option(label="Failed")
    page.reload()
    expect(rows).to_have_count(1)
    rows.get_by_text("out of stock").click()
    expect(panel(page, "Why it failed")).to_contain_text("out of stock")


def test_a_tree_is_drawn_as_a_waterfall_and_leads_to_the_child_that_failed(gateway, visit):
    root = gateway.call("fixture", "call 2 fixture call 1 fixture fail no stock")["taskId"]
    page = visit(gateway, "tasks")
    page.get_by_label("Task id").fill(root)
    button(page, "Open").click()

    rows = panel(page, "Task tree").get_by_role("listitem")
    expect(rows).to_contain_text(["Completed", "Completed", "no stock", "Completed", "no stock"])
    assert [row.get_attribute("aria-level") for row in rows.all()] == ["1", "2", "3", "2", "3"]
    outer, *inner = [row.locator(".track i").bounding_box() for row in rows.all()]
    for bar in inner:
        assert outer["x"] <= bar["x"] < bar["x"] + bar["width"] <= outer["x"] + outer["width"] + 1

    rows.nth(2).get_by_role("link").click()
    expect(panel(page, "Why it failed")).to_contain_text("no stock")
    expect(panel(page, "Timeline").locator("strong")).to_have_text(["submitted", "started", "failed"])
    panel(page, "About").locator("[data-key=Parent] a").click()
    expect(rows).to_have_count(2)


def test_a_running_task_shows_its_log_as_it_grows_and_can_be_cancelled(gateway, visit):
    task = start(gateway, "fixture", "tick 200")
    page = visit(gateway, f"tasks/{task}")
    lines = panel(page, "Log").get_by_role("listitem")
    expect(lines.first).to_contain_text("tick")
    expect(lines.nth(lines.count())).to_contain_text("tick")
    button(page, "Cancel task").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Cancelled")
    assert state_of(gateway, task) == "CANCELLED"
    open_link(link(panel(page, "About"), "fixture"))
    expect(panel(page, "Skills")).to_be_visible()


def test_an_unknown_task_is_said_to_be(gateway, visit):
    expect(visit(gateway, "tasks/nothing").get_by_role("alert")).to_contain_text("There is no such task")


def test_a_tasks_output_shows_as_it_comes_and_its_end_stays_in_sight(gateway, worker, visit):
    agent = worker()
    task = start(gateway, agent.name, "Tell me a story")
    agent.take()
    agent.progress(chunk="Once upon")
    page = visit(gateway, f"tasks/{task}")
    output = panel(page, "Output so far").locator("pre")
    expect(output).to_have_text("Once upon")
    agent.progress(chunk="\n" * 100 + "a time")
    expect(output).to_have_text("Once upon a time")
    assert output.evaluate("(text) => text.scrollHeight - text.scrollTop - text.clientHeight") < 2

    agent.ask("Go on?")
    answer(page, "Yes")
    agent.take()
    agent.progress(chunk="there was")
    expect(output).to_contain_text("there was")
    agent.complete(" a bee.")
    expect(panel(page, "Result")).to_contain_text("there was a bee.")
    expect(output).to_be_hidden()
