"""Access tokens at the endpoint, from a simulated OpenID Connect issuer."""

import hmac
import json
import time
from dataclasses import replace

import httpx
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat
from jwt.utils import base64url_encode
from mcp.server.transport_security import TransportSecuritySettings
from starlette.applications import Starlette
from starlette.testclient import TestClient

from syncward.config import Config
from syncward.core.models import parse
from syncward.web.endpoint import Endpoint
from syncward.web.gate import Gate

ISSUER = "https://issuer.test"
RESOURCE = "https://sync.shop.example/mcp"
RSA_KEY = rsa.generate_private_key(65537, 2048)
EC_KEY, STRANGERS_KEY = (ec.generate_private_key(ec.SECP256R1()) for _ in "12")


def published(key, key_id):
    algorithm = jwt.get_algorithm_by_name("RS256" if key is RSA_KEY else "ES256")
    return algorithm.to_jwk(key.public_key(), as_dict=True) | {"kid": key_id}


def claims(**changes):
    usual = {"iss": ISSUER, "aud": RESOURCE, "sub": "ada", "exp": time.time() + 3600, "scope": "openid read"}
    return {name: value for name, value in (usual | changes).items() if value is not None}


def token(key=EC_KEY, key_id="ec", **changes):
    return jwt.encode(claims(**changes), key, "RS256" if key is RSA_KEY else "ES256", {"kid": key_id})


class Site:
    def __init__(self, platform):
        self.oauth = {"issuer": ISSUER}
        self.keys = [published(RSA_KEY, "rsa"), published(EC_KEY, "ec")]
        self.discovery = {"issuer": ISSUER, "jwks_uri": f"{ISSUER}/keys"}
        self.fetches, self.callers = 0, []
        http = httpx.Client(transport=httpx.MockTransport(self._issuer))
        gate = Gate(replace(platform, http=lambda: http), self._config)
        endpoint = Endpoint(gate, self._tool, TransportSecuritySettings(validate_host=False))
        self.client = TestClient(Starlette(routes=endpoint.routes()))

    def call(self, token, tool="syncs_list"):
        headers = {"authorization": f"Bearer {token}", "accept": "application/json, text/event-stream"}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool}}
        return self.client.post("/mcp", headers=headers, json=message)

    def _config(self):
        return parse(Config, {"public_url": RESOURCE.removesuffix("/mcp"), "oauth": self.oauth})

    def _issuer(self, request):
        self.fetches += request.url.path == "/keys"
        documents = {"/keys": {"keys": self.keys}, "/.well-known/openid-configuration": self.discovery}
        return httpx.Response(200, json=documents[request.url.path])

    def _tool(self, name, caller, arguments):
        self.callers.append((caller.owner, caller.permissions))
        return {"result": {}}


@pytest.fixture
def site(local_platform):
    return Site(local_platform)


def assert_refused(site, token):
    reply = site.call(token)
    assert reply.status_code == 401 and not site.callers
    assert 'error="invalid_token"' in reply.headers["www-authenticate"]


def test_a_token_signed_by_either_of_the_issuers_keys_calls_as_its_subject(site):
    assert site.call(token()).status_code == 200
    assert site.call(token(RSA_KEY, "rsa", scope=None, scp=["read", "apply"], aud=["x", RESOURCE])).status_code == 200
    assert site.callers == [("oauth:ada", ["read"]), ("oauth:ada", ["read", "apply"])] and site.fetches == 1


@pytest.mark.parametrize(
    "fault",
    [
        {"key": STRANGERS_KEY},
        {"key_id": "unknown"},
        {"key_id": "rsa"},
        {"iss": "https://other.test"},
        {"iss": None},
        {"aud": "https://other.example/mcp"},
        {"aud": None},
        {"exp": 1_000_000},
        {"exp": None},
        {"nbf": 99_000_000_000},
        {"sub": None},
    ],
    ids=lambda fault: next(iter(fault)),
)
def test_a_token_with_one_thing_wrong_is_refused(site, fault):
    assert_refused(site, token(**fault))


@pytest.mark.parametrize("algorithm", ["HS256", "none"])
def test_a_token_that_is_unsigned_or_signed_with_the_public_key_is_refused(site, algorithm):
    parts = {"alg": algorithm, "kid": "rsa"}, claims()
    signed = b".".join(base64url_encode(json.dumps(part).encode()) for part in parts)
    public = RSA_KEY.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    signature = base64url_encode(hmac.digest(public, signed, "sha256")) if algorithm == "HS256" else b""
    assert_refused(site, (signed + b"." + signature).decode())


def test_a_shared_secret_among_the_issuers_keys_signs_nothing(site):
    site.keys.append({"kty": "oct", "kid": "shared", "k": base64url_encode(b"s" * 32).decode()})
    assert_refused(site, jwt.encode(claims(), b"s" * 32, "HS256", {"kid": "shared"}))
    assert_refused(site, token(RSA_KEY, "shared"))


@pytest.mark.parametrize("scope", ["read", "reapply applying", 7])
def test_a_token_without_the_scope_is_told_which_to_ask_for(site, scope):
    reply = site.call(token(scope=scope), "syncs.apply")
    assert reply.status_code == 403 and not site.callers
    assert 'error="insufficient_scope"' in reply.headers["www-authenticate"]
    assert reply.headers["www-authenticate"].endswith('apply"')


def test_a_configured_audience_and_scope_prefix_replace_the_usual_ones(site):
    site.oauth |= {"audience": "syncward-api", "scope_prefix": "syncward/"}
    assert_refused(site, token(scope="syncward/read"))
    site.call(token(aud="syncward-api", scope="syncward/read apply"))
    assert site.callers == [("oauth:ada", ["read"])]


def test_a_new_key_is_found_but_unknown_ids_do_not_cause_a_fetch_each(site, clock):
    for _ in range(3):
        assert_refused(site, token(STRANGERS_KEY, "new"))
    site.keys.append(published(STRANGERS_KEY, "new"))
    clock.advance(61)
    assert site.call(token(STRANGERS_KEY, "new")).status_code == 200 and site.fetches == 2


@pytest.mark.parametrize("change", [{"issuer": "https://other.test"}, {"jwks_uri": "http://issuer.test/keys"}])
def test_keys_of_another_issuer_or_sent_in_the_clear_are_not_used(site, change):
    site.discovery |= change
    reply = site.call(token())
    assert (reply.status_code, reply.json()["error"]["code"]) == (503, "issuer_unavailable")


@pytest.mark.parametrize("suffix", ["", "/mcp"])
def test_the_metadata_is_public_at_both_well_known_paths_while_oauth_is_configured(site, suffix):
    path = f"/.well-known/oauth-protected-resource{suffix}"
    metadata = site.client.get(path).json()
    assert (metadata["resource"], metadata["authorization_servers"]) == (RESOURCE, [ISSUER])
    assert metadata["scopes_supported"] == ["read", "propose", "apply"]
    challenge = site.client.post("/mcp").headers["www-authenticate"]
    assert 'resource_metadata="https://sync.shop.example/.well-known/oauth-protected-resource/mcp"' in challenge
    site.oauth = None
    assert site.client.get(path).status_code == 404
    assert_refused(site, token())
