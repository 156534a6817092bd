from playwright.sync_api import expect

from .agents import ECHO, FIXTURE
from .steps import button, link, open_link, panel, publish


def test_dead_letters_are_listed_read_and_resent(serve, visit):
    files = {**FIXTURE, "agents/fixture.toml": "subscribe = ['orders']"}
    gateway = serve(files=files, settings="topics.tries = 1")
    page = visit(gateway)
    expect(panel(page, "Latest failures")).to_contain_text("No task has failed")
    publish(
        gateway, "orders", "fail out of <b>jars</b>", "fail out of <b>lids</b>", datacontenttype="text/plain"
    )
    letters = panel(page, "Dead letters")
    expect(letters).to_contain_text("2 events")
    expect(letters).to_contain_text("out of <b>lids</b>")

    open_link(link(letters, "skep.dead.fixture"))
    expect(panel(page, "Events").locator("summary > span")).to_contain_text(["lids", "jars"])
    page.go_back()

    gateway.http.put("/a2a/agents/fixture/wasm", content=ECHO.read_bytes()).raise_for_status()
    button(letters, "Resend").dblclick()
    expect(letters.get_by_role("status")).to_contain_text("Resent 2 events to fixture")
    expect(letters.get_by_role("listitem")).to_have_count(0)
    page.goto("/#/tasks?agent=fixture&state=COMPLETED")
    expect(page.locator("tbody tr")).to_have_count(2)
