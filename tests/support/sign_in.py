"""The built-in OAuth server of a World, with a client and an approver's browser that go through it by hand."""

import base64
import hashlib
import re
from urllib.parse import parse_qsl, urlsplit

from starlette.applications import Starlette
from starlette.testclient import TestClient

from syncward.web.authorization.routes import authorization_routes
from tests.support.world import APPROVER

ISSUER = "http://127.0.0.1:8787"
RESOURCE = f"{ISSUER}/mcp"
REDIRECT = "https://agent.test/callback"
VERIFIER = "v" * 50
CHALLENGE = base64.urlsafe_b64encode(hashlib.sha256(VERIFIER.encode()).digest()).decode().rstrip("=")
ALLOW = {"decision": "allow", "scope": ["read", "propose", "apply"]}


def returned(response):
    """What a redirect tells the client."""
    assert response.status_code == 303, response.text[-1500:]
    return dict(parse_qsl(urlsplit(response.headers["location"]).query))


def _given(fields):
    return {name: value for name, value in fields.items() if value is not None}


class Flow:
    def __init__(self, world):
        world.config["oauth"] = {"built_in": True}
        self.world = world
        self._app = Starlette(routes=authorization_routes(world.services))
        self.browser, self.http = self.new_browser(), self.new_browser()
        self.client_id = self.register().json()["client_id"]

    def new_browser(self):
        return TestClient(self._app, base_url=ISSUER, follow_redirects=False)

    def register(self, **changes):
        return self.http.post("/register", json={"client_name": "Shop Helper", "redirect_uris": [REDIRECT]} | changes)

    def authorize(self, **changes):
        asked = {"client_id": self.client_id, "redirect_uri": REDIRECT, "response_type": "code", "state": "s t&ate"}
        asked |= {"code_challenge": CHALLENGE, "code_challenge_method": "S256", "resource": RESOURCE}
        return self.browser.get("/authorize", params=_given(asked | changes))

    def consent_page(self, **changes):
        address = self.authorize(**changes).headers["location"]
        assert self.browser.get(address).status_code == 200
        return address

    def mailed_links(self):
        self.world.work()
        texts = "".join(mail.get_body(("plain",)).get_content() for mail in self.world.mails())
        return re.findall(r"http\S+/consent\S+", texts)

    def link(self, **changes):
        earlier = self.mailed_links()
        self.browser.post(self.consent_page(**changes), data={"email": APPROVER})
        [link] = set(self.mailed_links()) - set(earlier)
        return link

    def code(self, choices=ALLOW, **changes):
        return returned(self.browser.post(self.link(**changes), data=choices))["code"]

    def exchange(self, code, **changes):
        fields = {"grant_type": "authorization_code", "code": code, "code_verifier": VERIFIER, "redirect_uri": REDIRECT}
        return self._token(fields | changes)

    def refresh(self, tokens, **changes):
        return self._token({"grant_type": "refresh_token", "refresh_token": tokens["refresh_token"]} | changes)

    def tokens(self, choices=ALLOW, **changes):
        return self.exchange(self.code(choices, **changes)).raise_for_status().json()

    def _token(self, fields):
        return self.http.post("/token", data=_given({"client_id": self.client_id, "resource": RESOURCE} | fields))
