"""Phone width, and the two themes."""

from gateway import OFFLINE_SINK
from playwright.sync_api import expect

from .agents import FIXTURE, Worker
from .steps import button, command, last_reply, panel, publish, sign_in

PHONE = {"viewport": {"width": 320, "height": 640}, "is_mobile": True, "has_touch": True}
LONG = "w" * 60
# What sticks out of the screen, and what scrolls sideways within it.
TOO_WIDE = """(width) => [...document.querySelectorAll("body, body *")]
  .filter((element) => element.getBoundingClientRect().right > width + 0.5 ||
    (getComputedStyle(element).overflowX === "auto" && element.scrollWidth > element.clientWidth))
  .map((element) => element.outerHTML.slice(0, 100))"""


def expect_to_fit(content):
    expect(content).to_be_visible()
    page, width = content.page, PHONE["viewport"]["width"]
    assert page.evaluate(TOO_WIDE, width) == [], page.url
    assert page.evaluate("document.documentElement.scrollWidth") <= width, page.url


def test_no_view_scrolls_sideways_on_a_phone(serve, visit):
    gateway = serve(files={**FIXTURE, f"agents/{LONG}.wasm": "not wasm"}, keys={LONG: "role = 'admin'"})
    skill = {"id": LONG, "name": LONG, "inputSchema": {"properties": {LONG: {"enum": [LONG]}}}}
    remote = Worker(gateway, [skill], description=LONG).name
    tree = gateway.call("fixture", f"call 2 fixture call 1 fixture fail {LONG}")["taskId"]
    logged = gateway.call("fixture", f"log {LONG}")["taskId"]
    publish(gateway, LONG, LONG)

    page = visit(gateway, **PHONE)
    expect_to_fit(page.get_by_label("Key or token"))
    sign_in(page, LONG)
    views = {
        "agents": page.get_by_text("can't load").first,
        f"agents/{remote}": panel(page, "Skills"),
        f"playground/{remote}": page.get_by_label(LONG),
        "agents/fixture": panel(page, "Grants"),
        "tasks": page.get_by_title(tree),
        f"tasks/{tree}": panel(page, "Task tree"),
        f"tasks/{logged}": panel(page, "Log").get_by_role("listitem"),
        "": page.get_by_role("figure", name="Throughput"),
    }
    for view, content in views.items():
        page.goto(f"/#/{view}")
        expect_to_fit(content)

    page.goto("/#/playground/fixture")
    command(page, f"echo {LONG}")
    expect_to_fit(last_reply(page).get_by_text(LONG))
    page.goto("/#/topics")
    page.get_by_label("Include stored events").check()
    page.locator("summary").tap()
    expect_to_fit(panel(page, "Events").locator("pre"))


def test_brokers_dead_letters_versions_and_waiting_tasks_fit_a_phone(serve, visit):
    files = {**FIXTURE, "agents/fixture.toml": "subscribe = ['orders']"}
    gateway = serve(files=files, settings=f"topics.tries = 1{OFFLINE_SINK}")
    publish(gateway, "orders", f"fail {LONG}", datacontenttype="text/plain")
    gateway.call("fixture", f"confirm {LONG}")

    page = visit(gateway, **PHONE)
    expect_to_fit(panel(page, "Brokers").get_by_text("UNSET"))
    expect_to_fit(panel(page, "Dead letters").get_by_text(LONG))
    page.goto("/#/agents/fixture")
    expect_to_fit(panel(page, "Versions"))
    page.goto("/#/waiting")
    expect_to_fit(panel(page, "Questions").get_by_text(LONG))


def test_the_theme_follows_the_system_until_one_is_chosen(gateway, visit):
    page = visit(gateway, color_scheme="dark")
    root = page.locator("html")
    expect(root).to_have_css("color-scheme", "dark")
    page.emulate_media(color_scheme="light")
    expect(root).to_have_css("color-scheme", "light")
    button(page, "Dark theme").click()
    page.reload()
    expect(root).to_have_css("color-scheme", "dark")
    expect(button(page, "Dark theme")).to_have_attribute("aria-pressed", "true")
