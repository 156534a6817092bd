"""What a person does in the console, and what happens behind it meanwhile."""

from contextlib import contextmanager

from gateway import secret
from playwright.sync_api import expect


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


def link(scope, name):
    return scope.get_by_role("link", name=name, exact=True)


def panel(page, name):
    return page.get_by_role("region", name=name, exact=True)


@contextmanager
def leaving(page):
    """Waits until the view has been replaced, so that the next step can't find what was in the old one."""
    view = page.locator("#view > *").element_handle()
    yield
    view.wait_for_element_state("hidden")


def open_link(target):
    expect(target).to_be_visible()
    with leaving(target.page):
        target.click()


def go_to(page, section):
    open_link(link(page.get_by_role("navigation"), section))


def last_reply(page):
    return page.get_by_role("log").locator(".reply").last


def say(page, text):
    """Sends a plain message from the playground."""
    page.get_by_label("Message", exact=True).fill(text)
    button(page, "Send").click()


def command(page, text):
    """The same, to an agent that has skills too."""
    page.get_by_label("Skill").select_option("")
    say(page, text)


def answer(page, text):
    page.get_by_label("Your answer").fill(text)
    button(page, "Answer").click()


def sign_in(page, name):
    page.get_by_label("Key or token").fill(secret(name))
    button(page, "Sign in").click()
    expect(page.get_by_role("banner")).to_contain_text(f"key:{name}")


def drop(page, path, meanwhile=lambda: None):
    """Drags a file in from outside the browser. `meanwhile` runs just before it is let go."""
    expect(page.get_by_role("navigation")).to_be_visible()
    devtools = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": kind, "x": 200, "y": 200, "data": data})
        if kind == "dragOver":
            meanwhile()
    expect(page.locator("#drop-target")).to_be_hidden()


def start(gateway, agent, message):
    """Starts a task, and gives its id."""
    body = {"targetAgent": agent, "message": message}
    return gateway.http.post("/a2a/tasks?mode=async", json=body).json()["taskId"]


def state_of(gateway, task):
    return gateway.http.get(f"/a2a/tasks/{task}").json()["state"]


def publish(gateway, topic, *payloads, **attributes):
    event = {"specversion": "1.0", "source": "/tests", "type": "test", "subject": topic, **attributes}
    events = [{**event, "id": str(index), "data": data} for index, data in enumerate(payloads)]
    gateway.http.post("/a2a/rpc", json=events).raise_for_status()
