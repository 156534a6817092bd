"""The watch that every other test relies on."""

from gateway import until
from playwright.sync_api import expect


def test_a_violation_a_page_error_and_a_foreign_request_are_each_noted(gateway, serve, visit, tabs):
    other = serve(agents=[])
    page, [tab] = visit(gateway), tabs
    expect(page.get_by_role("navigation")).to_be_visible()
    page.evaluate("document.body.setAttribute('style', 'color: red')")
    page.evaluate("void Promise.reject(new Error('unhandled'))")

    def kinds():
        # Playwright delivers events only during a call.
        page.title()
        return {fault.partition(":")[0] for fault in tab.faults}

    until("both are noted", lambda: kinds() == {"violation", "error"})
    page.goto(f"{other.url}/a2a/health")
    assert "foreign request" in kinds()
    tab.faults.clear()
