"""The address says what is shown, and a task can be found by what the list shows of it."""

from itertools import pairwise

import pytest
from playwright.sync_api import expect

from .steps import button, go_to, link, panel, start


def expect_listed(page, tasks):
    expect(page.locator("tbody a")).to_have_text([task[:18] for task in tasks])


@pytest.fixture
def busy(gateway, worker):
    """An agent's name, and its tasks from the newest."""
    name = worker().name
    return name, [start(gateway, name, "hello") for _ in range(101)][::-1]


def test_a_page_survives_a_reload_a_link_and_back(gateway, busy, visit):
    name, tasks = busy
    page = visit(gateway, f"tasks?agent={name}")
    for shown in (tasks[:50], tasks[50:100]):
        expect_listed(page, shown)
        button(page, "Older").click()
    expect_listed(page, tasks[100:])
    expect_listed(visit(gateway, page.url.partition("#/")[2]), tasks[100:])

    page.reload()
    page.get_by_title(tasks[100]).click()
    expect(panel(page, "Input")).to_be_visible()
    page.go_back()
    expect_listed(page, tasks[100:])
    button(page, "Newer").click()
    expect_listed(page, tasks[50:100])
    button(page, "Newest").click()
    expect_listed(page, tasks[:50])
    page.go_back()
    expect_listed(page, tasks[50:100])


def test_an_older_page_stays_put_while_tasks_arrive(gateway, busy, visit):
    name, tasks = busy
    page = visit(gateway, f"tasks?agent={name}")
    expect_listed(page, tasks[:50])
    button(page, "Older").click()
    expect_listed(page, tasks[50:100])
    for _ in range(60):
        start(gateway, name, "later")
    expect(panel(page, "Tasks")).to_contain_text("161 tasks")
    expect_listed(page, tasks[50:100])
    button(page, "Older").click()
    expect_listed(page, tasks[100:])


def test_a_short_id_can_be_looked_up_or_linked_to(gateway, visit):
    task = gateway.call("echo", "find me")["taskId"]
    page = visit(gateway, "tasks")
    short = page.get_by_title(task).inner_text()
    assert short != task
    page.get_by_label("Task id").fill(short)
    button(page, "Open").click()
    expect(panel(page, "Input")).to_contain_text("find me")
    page.go_back()
    expect(page.get_by_label("Task id")).to_be_visible()
    expect(panel(visit(gateway, f"tasks/{short}"), "Input")).to_contain_text("find me")


def test_the_start_of_several_ids_lists_them_and_that_of_none_says_so(gateway, busy, visit):
    _, tasks = busy
    one, other = next((a, b) for a, b in pairwise(tasks) if a[:8] == b[:8])
    page = visit(gateway, f"tasks/{one[:8]}")
    expect(page.get_by_title(one)).to_be_visible()
    expect(page.get_by_title(other)).to_be_visible()
    page.goto("/#/tasks/00000000-0000")
    expect(page.get_by_role("alert")).to_contain_text("There is no such task")


def test_the_filter_of_agents_survives_back(gateway, visit):
    page = visit(gateway, "agents")
    page.get_by_label("Filter agents").fill("weather")
    go_to(page, "Tasks")
    page.go_back()
    expect(link(page, "weather-agent")).to_be_visible()
    expect(link(page, "echo")).to_be_hidden()
