import shutil

import pytest
from gateway import TIMEOUT
from playwright.sync_api import expect

from .agents import CONCIERGE, ECHO, WEATHER
from .steps import answer, button, drop, last_reply, link, open_link, panel

# A debug gateway compiles all of CPython, perhaps on a busy machine.
COMPILE_PATIENCE = 300


@pytest.mark.timeout(COMPILE_PATIENCE + TIMEOUT)
def test_a_dropped_python_agent_goes_live_and_holds_a_conversation(serve, visit):
    gateway = serve()
    page = visit(gateway, "agents")
    drop(page, CONCIERGE)
    tray = panel(page, "Deployments")
    expect(tray).to_contain_text("Compiling concierge")
    expect(button(tray, "Dismiss")).to_be_visible(timeout=COMPILE_PATIENCE * 1000)
    expect(tray).to_contain_text("concierge is live")
    expect(page.get_by_role("main")).to_contain_text("Books hotel rooms")

    open_link(link(tray, "Try it"))
    page.get_by_label("city").fill("Oslo")
    page.get_by_label("nights").fill("3")
    page.get_by_label("room").select_option(label="double")
    button(page, "Send").click()
    expect(last_reply(page)).to_contain_text("From which day?")
    answer(page, "Monday")
    expect(last_reply(page)).to_contain_text("Booked a double room in Oslo for 3 nights from Monday.")
    expect(last_reply(page)).to_contain_text("Completed")


def test_a_file_can_be_picked_instead(serve, visit):
    gateway = serve(agents=[])
    page = visit(gateway)
    with page.expect_file_chooser() as picker:
        button(page, "Deploy a .wasm file").click()
    picker.value.set_files(ECHO)
    expect(panel(page, "Deployments")).to_contain_text("echo is live")
    assert gateway.call("echo", "hello")["state"] == "COMPLETED"


def test_a_drop_lands_although_the_page_was_redrawn_under_it(serve, visit):
    page = visit(serve(agents=[]))
    expect(panel(page, "Latest failures")).to_contain_text("No task has failed")

    def redraw():
        page.goto("/#/tasks")
        expect(panel(page, "Tasks")).to_contain_text("No task matches")

    drop(page, ECHO, meanwhile=redraw)
    expect(panel(page, "Deployments")).to_contain_text("echo is live")


def test_replacing_an_agent_asks_first(serve, visit, tmp_path):
    gateway = serve()
    page = visit(gateway)
    other = shutil.copy(WEATHER, tmp_path / "echo.wasm")

    drop(page, other)
    button(page.get_by_role("dialog"), "Keep it").click()
    expect(page.get_by_role("dialog")).to_be_hidden()
    assert "sunny" not in gateway.call("echo", "Oslo")["data"]

    drop(page, other)
    button(page.get_by_role("dialog"), "Replace").click()
    expect(panel(page, "Deployments")).to_contain_text("echo is live")
    assert "sunny" in gateway.call("echo", "Oslo")["data"]


@pytest.mark.parametrize(
    ("name", "reason"), [("notes.txt", "must be called NAME.wasm"), ("notes.wasm", "WebAssembly")]
)
def test_a_file_that_is_no_agent_is_refused_with_the_reason(gateway, visit, tmp_path, name, reason):
    (tmp_path / name).write_text("a shopping list")
    page = visit(gateway)
    drop(page, tmp_path / name)
    expect(panel(page, "Deployments")).to_contain_text(f"Deploying {name} failed")
    expect(panel(page, "Deployments")).to_contain_text(reason)
    assert not (gateway.folder / "agents" / name).exists()


def test_an_agent_can_be_removed(serve, visit):
    gateway = serve(agents=["echo", "weather-agent"])
    page = visit(gateway, "agents/echo")
    button(page, "Remove").click()
    button(page.get_by_role("dialog"), "Remove").click()
    expect(link(page, "weather-agent")).to_be_visible()
    expect(link(page, "echo")).to_be_hidden()
    assert not (gateway.folder / "agents/echo.wasm").exists()
