"""Resources, prompts, tool annotations and input requests."""

import pytest
from skep import Agent, Ask, Part, Task
from skep.testing import Host

agent = Agent("Test", extra={"defaultInputModes": ["text/plain"]})


@agent.resource("app://users/{id}", media_type="text/plain")
def user(id: int) -> str:
    """One user."""
    return f"user {id + 1}"


@agent.resource("app://users/me", name="self", title="You")
def me(task: Task):
    return {"caller": task.caller}


@agent.resource("app://files/{+folder}/{name}.txt")
def file(name: str, folder: str) -> str:
    return f"{folder}|{name}"


@agent.prompt(title="Review")
def review(code: str, depth: int | None = None) -> list[str | Part]:
    """Reviews code.

    Args:
        code: The source.
    """
    return [f"{code!r} {depth!r}", Part.assistant(Part.text("Gladly", extra={"kept": 1}))]


@agent.skill(read_only=True, open_world=False, extra={"annotations": {"title": "Roots"}})
def roots(task: Task):
    if "inputResponses" not in task.extra:
        raise Ask({"inputRequests": {"where": {"method": "roots/list"}}})
    return task.extra["inputResponses"]["where"]


def test_the_card_lists_them_as_mcp_does():
    card = agent.card()
    arguments = [
        {"name": "code", "description": "The source.", "required": True},
        {"name": "depth", "required": False},
    ]
    assert card.extra == {
        "defaultInputModes": ["text/plain"],
        "resources": [{"uri": "app://users/me", "name": "self", "title": "You"}],
        "resourceTemplates": [
            {
                "uriTemplate": "app://users/{id}",
                "name": "user",
                "description": "One user.",
                "mimeType": "text/plain",
            },
            {"uriTemplate": "app://files/{+folder}/{name}.txt", "name": "file"},
        ],
        "prompts": [
            {"name": "review", "title": "Review", "description": "Reviews code.", "arguments": arguments}
        ],
    }
    assert card.skills[0].extra == {
        "annotations": {"title": "Roots", "readOnlyHint": True, "openWorldHint": False}
    }


def test_a_fixed_uri_beats_a_template_whose_variables_are_decoded_and_typed():
    host = Host(agent)
    assert host.read("app://users/me").data == {"caller": "anonymous"}
    assert host.read("app://users/7").result == [Part.text("user 8", media_type="text/plain")]
    assert host.read("app://files/a/é/b%20%C3%A9%.txt.txt").text == "a/é|b é%.txt"
    assert host.read("app://users/ada").rejection.startswith("the argument `id` is invalid")


@pytest.mark.parametrize(
    "uri", ["app://users/", "app://users/7/posts", "app://users/7?x", "app://files/a/bxtxt"]
)
def test_an_unknown_uri_is_rejected_with_the_list(uri):
    known = "app://users/{id}, app://users/me, app://files/{+folder}/{name}.txt"
    assert (
        Host(agent).read(uri).rejection
        == f"there is no resource `{uri}`; this agent's resources are: {known}"
    )


def test_a_prompt_reads_its_arguments_from_text_and_gives_messages_with_roles():
    host = Host(agent)
    reply = Part.text("Gladly", extra={"kept": 1, "role": "assistant"})
    assert host.prompt("review", code="42", depth="2").result == [Part.text("'42' 2"), reply]
    assert host.prompt("review", code="", depth="").result[0] == Part.text("'' None")
    assert host.prompt("review").rejection == "the argument `code` is missing"
    assert host.prompt("x").rejection == "there is no prompt `x`; this agent's prompts are: review"


def test_an_agent_may_have_only_a_prompt_whose_list_of_texts_is_messages():
    alone = Agent("Test")

    @alone.prompt
    def pair() -> list[str]:
        return ["a", "b"]

    assert Host(alone).prompt("pair").result == [Part.text("a"), Part.text("b")]
    assert "use an MCP client" in Host(alone).send("hi").rejection


def test_an_agent_without_resources_leaves_them_to_its_handler():
    by_hand = Agent("Test")
    by_hand.on_message(lambda task: task.method)
    assert Host(by_hand).read("app://x").text == "resources/read"
    assert by_hand.card().extra == {}


def test_an_input_request_gets_its_responses():
    host = Host(agent)
    assert host.send().question == '{"inputRequests":{"where":{"method":"roots/list"}}}'
    assert host.respond({"where": {"roots": []}}).data == {"roots": []}


@pytest.mark.parametrize(
    ("uri", "problem"),
    [
        ("users/{id}", "must start with a scheme"),
        ("a://{id", "must be written"),
        ("a://x{?id}", "must be written"),
        ("a://{name}", r"must be the parameters of `user`, which are \(id\)"),
        ("a://taken", "there are two resources"),
        (user, "takes its URI first"),
    ],
)
def test_a_uri_that_cannot_be_matched_is_told_why(uri, problem):
    broken = Agent("Test")
    broken.resource("a://taken")(me)
    with pytest.raises((TypeError, ValueError), match=problem):
        broken.resource(uri)(user)
        broken.card()
