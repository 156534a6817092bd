from gateway import secret
from playwright.sync_api import expect

from .agents import FIXTURE
from .steps import button, last_reply, leaving, link, panel

MOST_STOPS = 40


def tab_to(target):
    expect(target).to_be_visible()
    for _ in range(MOST_STOPS):
        if target.evaluate("(element) => element === document.activeElement"):
            expect(target).to_have_css("outline-style", "solid")
            return
        target.page.keyboard.press("Tab")
    raise AssertionError(f"Tab never reaches {target}")


def press(target):
    tab_to(target)
    target.page.keyboard.press("Enter")


def press_link(target):
    tab_to(target)
    with leaving(target.page):
        target.page.keyboard.press("Enter")


def test_from_signing_in_to_an_answered_task_without_a_pointer(serve, visit):
    page = visit(serve(agents=[], files=FIXTURE, keys={}))
    expect(page.get_by_label("Key or token")).to_be_focused()
    page.keyboard.type(f"{secret('admin')}\n")
    press_link(link(page, "Agents"))
    expect(page.get_by_role("main")).to_be_focused()
    press_link(link(page, "fixture"))
    press_link(link(page, "Try it"))

    tab_to(page.get_by_label("Skill"))
    page.keyboard.press("ArrowUp")
    tab_to(page.get_by_label("Message"))
    page.keyboard.type("ask\n")
    expect(page.get_by_label("Your answer")).to_be_focused()
    page.keyboard.type("Oslo\n")
    expect(last_reply(page)).to_contain_text("You said Oslo")
    expect(page.get_by_label("Message")).to_be_focused()

    press_link(link(last_reply(page), "View task"))
    expect(panel(page, "Result")).to_contain_text("You said Oslo")


def test_the_first_stop_skips_the_navigation(gateway, visit):
    page = visit(gateway)
    expect(link(page, "Try an agent")).to_be_visible()
    page.keyboard.press("Tab")
    expect(button(page, "Skip to content")).to_be_in_viewport()
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    expect(link(page, "Try an agent")).to_be_focused()


def test_escape_declines_a_removal_and_gives_the_focus_back(gateway, visit):
    page = visit(gateway, "agents/echo")
    press(button(page, "Remove"))
    expect(button(page, "Keep it")).to_be_focused()
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(button(page, "Remove")).to_be_focused()
    assert (gateway.folder / "agents/echo.wasm").exists()


def test_the_task_list_holds_still_under_the_focus(gateway, visit):
    row = gateway.call("echo", "one")["taskId"][:18]
    page = visit(gateway, "tasks?agent=echo")
    tab_to(link(page, row))
    newer = gateway.call("echo", "two")["taskId"]
    expect(panel(page, "Tasks")).to_contain_text("Held still")
    expect(link(page, row)).to_be_focused()
    page.get_by_label("State").focus()
    expect(page.get_by_title(newer)).to_be_visible()


def test_the_arrow_keys_read_a_chart(gateway, visit):
    gateway.call("echo", "hello")
    page = visit(gateway)
    chart = page.get_by_role("figure", name="Throughput")
    tab_to(chart.get_by_role("img", name="Throughput"))
    page.keyboard.press("ArrowLeft")
    expect(chart.locator("figcaption")).to_contain_text("at ")
