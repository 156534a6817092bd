"""Keys, and tokens from an OAuth server that the client finds through the gateway."""

import json
import re
import time
from http.server import BaseHTTPRequestHandler

import httpx
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from gateway import secret
from mcp import MCPError
from mcp.client.oauth import ClientCredentialsAuth

from . import wire
from .local_server import local_server
from .routes import FIXTURE, MODERN, every_agent, one_agent, tools

pytestmark = pytest.mark.anyio
SIGNING_KEY = ec.generate_private_key(ec.SECP256R1())


class Issuer(BaseHTTPRequestHandler):
    """An authorization server that gives anyone a token for `ann`."""

    @property
    def url(self):
        return f"http://127.0.0.1:{self.server.server_port}"

    def do_GET(self):
        endpoints = {"authorization_endpoint": f"{self.url}/authorize", "token_endpoint": f"{self.url}/token"}
        self.reply({"issuer": self.url, "response_types_supported": ["code"], **endpoints})

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        claims = {"iss": self.url, "aud": "skep", "sub": "ann", "exp": int(time.time()) + 600}
        token = jwt.encode(claims, SIGNING_KEY, "ES256", headers={"kid": "only"})
        self.reply({"access_token": token, "token_type": "Bearer", "expires_in": 600})

    def reply(self, body):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())


@pytest.fixture
def issuer():
    with local_server(Issuer) as url:
        yield url


def trusting(issuer, settings=""):
    key = jwt.algorithms.ECAlgorithm.to_jwk(SIGNING_KEY.public_key(), as_dict=True)
    trust = f"[auth.jwt]\nissuer = '{issuer}'\naudience = 'skep'\njwks_file = 'jwks.json'"
    return {
        "agents": [],
        "files": {**FIXTURE, "jwks.json": json.dumps({"keys": [{**key, "kid": "only"}]})},
        "settings": f"{settings}\n{trust}",
    }


def metadata_url(gateway, path):
    refusal = gateway.http.post(path, **wire.message(MODERN, "tools/list"))
    assert refusal.status_code == 401
    return re.fullmatch(r'Bearer .*resource_metadata="([^"]+)".*', refusal.headers["WWW-Authenticate"])[1]


@pytest.mark.parametrize("way", [every_agent, one_agent])
async def test_a_client_gets_a_token_from_the_issuer_that_the_gateway_names(serve, issuer, way, revision):
    gateway = serve(**trusting(issuer))
    route = way(gateway).speaking(revision)
    metadata = gateway.http.get(metadata_url(gateway, route.url)).json()
    assert (metadata["resource"], metadata["authorization_servers"]) == (route.url, [issuer])

    (named,) = metadata["authorization_servers"]
    auth = ClientCredentialsAuth(route.url, issuer=named, client_id="id", client_secret="secret", scopes=[])
    async with route.connect(auth=auth) as client:
        assert (await client.call_tool(f"{route.prefix}whoami")).structured_content["caller"] == "jwt:ann"


def test_the_metadata_follows_the_public_url(serve, issuer):
    public = "https://agents.example.com"
    gateway = serve(**trusting(issuer, f"public_url = '{public}'"))
    path = "/.well-known/oauth-protected-resource/mcp"
    assert metadata_url(gateway, "/mcp") == public + path
    assert gateway.http.get(path).json()["resource"] == f"{public}/mcp"


@pytest.mark.parametrize("path", ["/mcp", "/agents/fixture/mcp"])
@pytest.mark.parametrize("credentials", [{}, {"Authorization": "Bearer wrong"}])
def test_a_stranger_is_refused(guarded, path, credentials, revision):
    request = wire.message(revision, "tools/list")
    with httpx.Client(base_url=guarded.url, headers=credentials, trust_env=False) as stranger:
        refusal = stranger.post(path, **request)
    assert refusal.status_code == 401
    # Without an issuer, it would send the client to a sign-in that doesn't exist.
    assert "resource_metadata" not in refusal.headers["WWW-Authenticate"]


async def test_a_key_sees_and_calls_only_its_agents(guarded, revision):
    async with every_agent(guarded, secret("narrow")).speaking(revision).connect() as client:
        assert list(await tools(client)) == ["echo__ask"]
        assert (await client.list_prompts()).prompts == []
        assert (await client.list_resources()).resources == []
        assert (await client.list_resource_templates()).resource_templates == []
        for forbidden in [
            lambda: client.call_tool("fixture__whoami"),
            lambda: client.get_prompt("fixture__test_simple_prompt"),
            lambda: client.read_resource("test://static-text"),
        ]:
            with pytest.raises(MCPError):
                await forbidden()

    request = wire.message(revision, "tools/list")
    request["headers"]["Authorization"] = f"Bearer {secret('narrow')}"
    for name in ["fixture", "absent"]:
        assert guarded.http.post(f"/agents/{name}/mcp", **request).status_code == 403
