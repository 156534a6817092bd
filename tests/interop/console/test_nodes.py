from playwright.sync_api import expect

from .steps import panel


def test_the_overview_follows_a_clusters_nodes(serve, nats, visit):
    first, second = (serve(flags=["--store", nats]) for _ in range(2))
    rows = panel(visit(first), "Nodes").get_by_role("row")
    expect(rows.filter(has_text="(this one)")).to_contain_text(first.address.split(":")[1])
    other = rows.filter(has_text=f":{second.address.split(':')[1]}")
    expect(other).to_contain_text("up")
    second.kill()
    expect(other).to_have_count(0)
