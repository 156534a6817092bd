"""Versions, what a deployed file inherits, and erasing an agent."""

import shutil

import pytest
from playwright.sync_api import expect

from .agents import ECHO, FIXTURE, WEATHER
from .steps import button, drop, link, panel, sign_in, start


def confirm(page, verb):
    button(page.get_by_role("dialog"), verb).click()


def state_keys(gateway):
    return gateway.http.get("/a2a/agents/fixture/inheritance").json()["stateKeys"]


@pytest.fixture
def stateful(serve):
    """A gateway whose `fixture` has stored one key."""
    gateway = serve(files=FIXTURE)
    gateway.call("fixture", "increment visits")
    assert state_keys(gateway) == 1
    return gateway


def test_an_agent_is_rolled_back_from_its_page(serve, visit):
    gateway = serve(keys={})
    gateway.http.put("/a2a/agents/echo/wasm", content=WEATHER.read_bytes()).raise_for_status()
    page = visit(gateway, "agents/echo")
    sign_in(page, "admin")
    versions = panel(page, "Versions").get_by_role("listitem")
    expect(versions).to_contain_text(["Deployed by key:admin", "Copied into the folder"])
    expect(versions.first).to_contain_text("Current")

    button(versions.last, "Roll back").click()
    confirm(page, "Roll back")
    expect(versions.last).to_contain_text("Current")
    expect(versions.last).to_contain_text("Restored by key:admin")
    assert "sunny" not in gateway.call("echo", "Oslo")["data"]


def test_a_removed_agent_can_be_brought_back_or_erased(stateful, visit):
    page = visit(stateful, "agents/fixture")
    button(page, "Remove").click()
    expect(page.get_by_label("Also erase")).not_to_be_checked()
    confirm(page, "Remove")
    expect(link(page, "echo")).to_be_visible()
    assert state_keys(stateful) == 1

    page.go_back()
    expect(page.get_by_role("main")).to_contain_text("It has been removed")
    button(page, "Roll back").click()
    confirm(page, "Roll back")
    expect(link(page, "Try it")).to_be_visible()

    stateful.http.delete("/a2a/agents/fixture/wasm").raise_for_status()
    button(page, "Erase").click()
    confirm(page, "Erase")
    expect(link(page, "echo")).to_be_visible()
    assert state_keys(stateful) == 0


def test_removing_erases_the_state_if_asked_once_no_task_is_unfinished(stateful, visit):
    def purge():
        button(page, "Remove").click()
        page.get_by_label("Also erase").check()
        confirm(page, "Remove")

    task = start(stateful, "fixture", "sleep 60000")
    page = visit(stateful, "agents/fixture")
    purge()
    expect(page.get_by_role("alert")).to_contain_text("task")
    assert state_keys(stateful) == 1
    stateful.http.delete(f"/a2a/tasks/{task}").raise_for_status()
    purge()
    expect(link(page, "echo")).to_be_visible()
    assert state_keys(stateful) == 0


def test_what_a_file_would_inherit_shows_before_it_is_uploaded(stateful, visit, tmp_path):
    stateful.http.delete("/a2a/agents/fixture/wasm").raise_for_status()
    file = shutil.copy(ECHO, tmp_path / "fixture.wasm")
    page = visit(stateful)
    methods = []
    page.on("request", lambda request: methods.append(request.method))
    drop(page, file)
    expect(page.get_by_role("dialog")).to_contain_text("shop.>")
    expect(page.get_by_role("dialog")).to_contain_text("1 key")
    confirm(page, "Don't deploy")
    expect(page.get_by_role("dialog")).to_be_hidden()

    drop(page, file)
    confirm(page, "Deploy")
    expect(panel(page, "Deployments")).to_contain_text("fixture is live")
    assert methods.count("PUT") == 1
