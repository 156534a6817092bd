"""Agent cards as they are on the wire."""

import pytest

from .messages import message, send, start, state
from .peers import Worker
from .wire import Wire

REQUIRED = {
    *("name", "description", "version", "capabilities", "skills"),
    *("supportedInterfaces", "defaultInputModes", "defaultOutputModes"),
}
OPTIONAL = {"provider", "documentationUrl", "iconUrl", "securitySchemes", "securityRequirements"}
SKILL_FIELDS = {"id", "name", "description", "tags", "examples", "inputModes", "outputModes"}


def path(agent):
    return f"/agents/{agent}/.well-known/agent-card.json"


def test_one_card_serves_both_versions(gateway):
    card = gateway.http.get(path("fixture")).json()
    assert card.keys() >= REQUIRED | {"url", "protocolVersion", "preferredTransport"}
    offered = [(each["protocolBinding"], each["protocolVersion"]) for each in card["supportedInterfaces"]]
    # Clients take the first that they can use.
    assert offered[:2] == [("JSONRPC", "1.0"), ("HTTP+JSON", "1.0")]


def test_a_client_of_1_0_gets_no_field_that_it_lacks(shared, auth, binding):
    gateway = shared(auth=auth)
    public = gateway.http.get(path("fixture"), headers={"A2A-Version": "1.0"})
    assert "a2a-version" in public.headers["vary"].lower()
    for card in (public.json(), Wire(gateway, binding).call("GetExtendedAgentCard")):
        assert REQUIRED <= card.keys() <= REQUIRED | OPTIONAL
        assert card["skills"][0].keys() <= SKILL_FIELDS
        assert all(len(scheme) == 1 for scheme in card.get("securitySchemes", {}).values())


def test_a_path_can_be_added_to_the_http_json_url(gateway):
    url = gateway.http.get(path("echo")).json()["supportedInterfaces"][1]["url"]
    reply = gateway.http.post(f"{url}/message:send", json={"message": message("hi")})
    assert state(reply.json()["task"]) == "COMPLETED"


def test_a_card_can_be_cached_until_it_changes(gateway):
    name = Worker(gateway).name
    first = gateway.http.get(path(name))
    assert "max-age=" in first.headers["cache-control"]
    known = {"If-None-Match": first.headers["etag"]}
    assert gateway.http.get(path(name), headers=known).status_code == 304
    gateway.http.post(f"/a2a/cards/card/default/default/{name}", json={"name": name, "version": "2"})
    assert gateway.http.get(path(name), headers=known).json()["version"] == "2"


def test_the_root_card_is_the_registrys(gateway):
    card = gateway.http.get("/.well-known/agent-card.json").json()
    assert (card["name"], card["url"]) == ("registry", f"{gateway.url}/agents/registry/")
    assert state(send(Wire(gateway, agent="registry"), "who adds integers?")) == "COMPLETED"


def test_an_unknown_agent_has_no_card(gateway):
    assert gateway.http.get(path("nobody")).status_code == 404


@pytest.mark.parametrize("version", ["0.3", "1.0"])
def test_an_agent_cannot_choose_its_name_urls_or_security(gateway, version):
    url = "https://elsewhere.invalid/"
    worker = Worker(
        gateway,
        name="elsewhere",
        url=url,
        supportedInterfaces=[{"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}],
        additionalInterfaces=[{"url": url, "transport": "JSONRPC"}],
        securitySchemes={"elsewhere": {"type": "openIdConnect", "openIdConnectUrl": url}},
        security=[{"elsewhere": []}],
        securityRequirements=[{"schemes": {"elsewhere": {}}}],
        iconUrl="https://icons.invalid/a.png",
    )
    served = gateway.http.get(path(worker.name), headers={"A2A-Version": version})
    assert (served.json()["name"], served.json()["iconUrl"]) == (worker.name, "https://icons.invalid/a.png")
    assert "elsewhere" not in served.text


def test_media_types_are_enforced_only_where_they_are_declared(wire):
    picture = [{"raw": "AQID", "mediaType": "image/png"}]
    assert state(send(wire.but(agent="echo"), picture)) == "COMPLETED"
    picky = wire.but(agent=Worker(wire.gateway, defaultInputModes=["text/plain"]).name)
    assert "text/plain" in picky.refuses(
        "CONTENT_TYPE_NOT_SUPPORTED", "SendMessage", message=message(picture)
    )
    assert state(start(picky, [{"text": "hi", "mediaType": "text/plain; charset=utf-8"}])) == "SUBMITTED"


def test_a_required_extension_must_be_asked_for(wire):
    capabilities = {"extensions": [{"uri": "urn:test:needed", "required": True}]}
    picky = wire.but(agent=Worker(wire.gateway, capabilities=capabilities).name)
    assert "urn:test:needed" in picky.refuses(
        "EXTENSION_SUPPORT_REQUIRED", "SendMessage", message=message("hi")
    )
    able = picky.but(headers={"A2A-Extensions": "urn:test:unknown, urn:test:needed"})
    assert state(start(able, "hi")) == "SUBMITTED"
