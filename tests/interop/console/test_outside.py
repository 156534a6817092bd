from brokers.eventmesh import EventMesh
from playwright.sync_api import expect

from .steps import panel


def test_the_overview_says_when_a_broker_is_away(serve, visit):
    with EventMesh() as mesh:
        source = "[[sources]]\nname = 'orders'\nbroker = 'main'\nfrom = 'in'"
        gateway = serve(settings=f"[brokers.main]\neventmesh = '{mesh.url}'\n{source}")
        row = panel(visit(gateway), "Brokers").get_by_role("row").filter(has_text="source from in at main")
        expect(row).to_contain_text("online")
        mesh.is_up = False
        expect(row).to_contain_text("offline")
        expect(row).to_contain_text("error sending request")
        assert row.locator("p.problem").evaluate("(reason) => reason.scrollWidth <= reason.clientWidth")
        mesh.restart()
        expect(row).to_contain_text("online")


def test_an_outside_server_that_is_away_is_listed_with_its_reason(serve, visit):
    page = visit(serve(settings="mcp.away.command = 'no such program'"), "agents")
    expect(page.get_by_role("listitem").filter(has_text="away")).to_contain_text("its command can't start")


def test_an_outside_server_is_not_said_to_have_the_sandboxs_limits(serve, visit):
    page = visit(serve(settings="mcp.away.command = 'no such program'"), "agents/away")
    expect(panel(page, "Limits")).to_contain_text("deadline")
    expect(panel(page, "Limits")).not_to_contain_text("memory")
