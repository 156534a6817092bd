import pytest
from playwright.sync_api import expect

from .steps import answer, button, command, last_reply, leaving, link, open_link, panel, say, state_of


def test_a_newcomer_gets_an_answer_in_two_clicks(serve, visit):
    page = visit(serve(agents=["assistant", "echo", "weather-agent"]))
    open_link(link(page, "Try an agent"))
    button(page, "Send").click()
    expect(last_reply(page)).to_contain_text("The weather in Beijing is sunny")
    expect(page.get_by_label("city")).to_be_empty()


def test_output_shows_while_the_task_is_still_running(gateway, worker, visit):
    agent = worker()
    page = visit(gateway, f"playground/{agent.name}")
    say(page, "Tell me a story")
    assert agent.take()["message"] == "Tell me a story"
    reply = last_reply(page)

    agent.progress(status="Thinking")
    expect(reply).to_contain_text("Thinking")
    agent.progress(chunk="Once upon")
    expect(reply.locator(".output")).to_have_text("Once upon")
    agent.progress(chunk=" a time")
    expect(reply.locator(".output")).to_have_text("Once upon a time")
    expect(reply).to_contain_text("Working")

    agent.complete(", the end.")
    expect(reply).to_contain_text("Completed")
    expect(reply.locator(".output")).to_have_text("Once upon a time, the end.")


def test_a_question_is_answered_within_its_task(gateway, visit):
    page = visit(gateway, "playground/fixture")
    command(page, "ask")
    expect(last_reply(page)).to_contain_text("Which city?")
    expect(last_reply(page)).to_contain_text("Needs input")
    answer(page, "Oslo")
    expect(last_reply(page)).to_contain_text("You said Oslo")

    open_link(link(last_reply(page), "View task"))
    expect(panel(page, "Input").locator("pre")).to_have_text(["ask", "Which city?", "Oslo"])


def test_cancel_stops_a_running_task_and_keeps_its_output(gateway, worker, visit):
    agent = worker()
    page = visit(gateway, f"playground/{agent.name}")
    say(page, "Count")
    task = agent.take()["taskId"]
    agent.progress(chunk="one, two")
    expect(last_reply(page)).to_contain_text("one, two")
    button(page, "Cancel").click()
    expect(last_reply(page)).to_contain_text("Cancelled")
    expect(last_reply(page)).to_contain_text("one, two")
    expect(button(page, "Cancel")).to_be_hidden()
    assert state_of(gateway, task) == "CANCELLED"


def test_cancel_withdraws_from_a_question(gateway, visit):
    page = visit(gateway, "playground/fixture")
    command(page, "ask")
    expect(page.get_by_label("Your answer")).to_be_visible()
    button(page, "Cancel").click()
    expect(last_reply(page)).to_contain_text("Cancelled")
    say(page, "echo once more")
    expect(last_reply(page)).to_contain_text("once more")


def test_a_chat_catches_up_after_a_look_at_its_task(gateway, worker, visit):
    agent = worker()
    page = visit(gateway, f"playground/{agent.name}")
    say(page, "Book a table")
    agent.take()
    agent.progress(chunk="Looking")
    open_link(link(last_reply(page), "View task"))
    agent.progress(chunk=" around")
    agent.ask("For how many?")
    expect(panel(page, "Waiting for an answer to")).to_contain_text("For how many?")

    with leaving(page):
        page.go_back()
    expect(last_reply(page).locator(".question")).to_have_text("For how many?")
    expect(last_reply(page).locator(".output")).to_have_text("Looking around")
    answer(page, "Two")
    assert agent.take()["message"] == "Two"


def test_messages_share_a_context_until_a_new_conversation(gateway, worker, visit):
    agent = worker()
    page = visit(gateway, f"playground/{agent.name}")

    def context_of(text):
        say(page, text)
        context = agent.take()["contextId"]
        agent.complete(f"heard {text}")
        expect(last_reply(page)).to_contain_text(f"heard {text}")
        return context

    first = context_of("one")
    assert context_of("two") == first
    button(page, "New conversation").click()
    expect(last_reply(page)).to_be_hidden()
    assert context_of("three") != first


def test_a_crash_is_explained(gateway, visit):
    page = visit(gateway, "playground/fixture")
    command(page, "panic out of cheese")
    expect(panel(page, "Why it failed")).to_contain_text("The agent crashed")
    open_link(link(last_reply(page), "View task"))
    expect(panel(page, "Log")).to_contain_text("out of cheese")


def test_data_files_and_artifacts_show(gateway, visit):
    page = visit(gateway, "playground/fixture")
    command(page, "parts")
    expect(last_reply(page)).to_contain_text('"n": 9007199254740993')
    expect(last_reply(page)).to_contain_text("three.bin · application/octet-stream · 3 B")
    expect(last_reply(page).get_by_role("link")).to_have_text(["View task"])
    say(page, "artifact")
    page.get_by_text("Artifact: report").click()
    expect(page.get_by_text("contents", exact=True)).to_be_visible()


def test_a_huge_reply_is_cut_and_says_so(gateway, visit):
    page = visit(gateway, "playground/fixture")
    command(page, "big 1000000")
    expect(page.get_by_text("Showing the first 50,000 of 1,000,000 characters.")).to_be_visible()


@pytest.mark.parametrize("height", [720, 480])
def test_in_a_full_chat_the_reply_to_an_answer_is_in_sight(gateway, worker, visit, height):
    fields = {name: {"type": "string"} for name in "abcdefgh"}
    agent = worker({"id": "book", "name": "Book", "inputSchema": {"properties": fields}})
    page = visit(gateway, f"playground/{agent.name}", viewport={"width": 1280, "height": height})
    expect(page.get_by_label("h", exact=True)).to_be_attached()
    button(page, "Send").click()
    agent.take()
    agent.ask("Which of these?" + "\na room" * 60)
    answer(page, "The last")
    agent.take()
    expect(last_reply(page)).to_contain_text("Working")
    agent.complete("Booked" + "\na night" * 10)
    expect(last_reply(page).get_by_text("Completed")).to_be_in_viewport()


def test_a_reader_who_has_scrolled_back_is_left_there(gateway, worker, visit):
    agent = worker()
    page = visit(gateway, f"playground/{agent.name}")
    say(page, "Count")
    agent.take()
    agent.progress(chunk="one\n" * 100)
    expect(last_reply(page)).to_contain_text("one")
    page.get_by_role("log").evaluate("(log) => log.scrollTo(0, 0)")
    agent.complete("two")
    expect(last_reply(page)).to_contain_text("Completed")
    expect(page.locator(".sent")).to_be_in_viewport()
