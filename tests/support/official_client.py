"""The official client signing in over real HTTP, with an approver who follows the mailed link."""

import asyncio
import json
import re
from concurrent.futures import ThreadPoolExecutor

import httpx
import httpx2
from mcp import Client
from mcp.client.oauth import BrowserAuth, ServerSettings
from mcp.client.streamable_http import streamable_http_client

from tests.support.sign_in import ALLOW
from tests.support.world import APPROVER

CALLBACK = "http://127.0.0.1:0/callback"  # On any free port.


class SigningIn:
    """`approve` is given the address that the client opens, in a thread of its own."""

    def __init__(self, url, approve, document=None):
        self.url, self._approve = url, approve
        self.sign_ins, self.token_requests = 0, []
        self._visits, self._spoil_next = [], False
        self._auth = BrowserAuth(
            "Shop Helper",
            client_metadata_url=document,
            server_settings={url: ServerSettings(redirect_uri=CALLBACK, allow_fixed_redirect_uri=True)},
            open_url=self._open,
            http_client_factory=lambda: httpx2.AsyncClient(
                trust_env=False, timeout=60, event_hooks={"request": [self._note]}
            ),
        )

    async def call(self, tool, **arguments):
        hooks = {"request": [self._spoil]}
        async with (
            httpx2.AsyncClient(auth=self._auth, timeout=60, trust_env=False, event_hooks=hooks) as http,
            Client(streamable_http_client(self.url, http_client=http)) as client,
        ):
            result = await client.call_tool(tool, arguments)
        await asyncio.gather(*self._visits)
        assert not result.is_error, result
        return result.structured_content

    def lose_access_token(self):
        """The next request gets a 401, as it would in an hour."""
        self._spoil_next = True

    async def _spoil(self, request):
        if self._spoil_next and "authorization" in request.headers:
            self._spoil_next = False
            request.headers["authorization"] = "Bearer expired"

    async def _note(self, request):
        if request.url.path == "/token":
            self.token_requests.append(re.search(r"grant_type=(\w+)", request.content.decode())[1])

    async def _open(self, address):
        self.sign_ins += 1
        self._visits.append(asyncio.create_task(asyncio.to_thread(self._approve, address)))


def by_mail(mail_texts, wait):
    """`wait` repeats a function until it gives something."""

    def links():
        return set(re.findall(r"http\S+/consent\S+", " ".join(mail_texts())))

    def approve(address):
        with httpx.Client(trust_env=False, follow_redirects=True, timeout=60) as browser:
            earlier, page = links(), browser.get(address).raise_for_status()
            assert "Shop Helper" in page.text
            browser.post(page.url, data={"email": APPROVER}).raise_for_status()
            [link] = wait(lambda: links() - earlier)
            browser.post(link, data=ALLOW).raise_for_status()

    return approve


def sign_in_call_refresh_and_be_revoked(url, approve, command, document=None):
    """`command` runs `syncward`, and gives what it printed."""

    def grants():
        return {key["id"]: key for key in json.loads(command("keys", "list", "--json")) if "granted_by" in key}

    async def story():
        earlier, agent = grants(), SigningIn(url, approve, document)
        assert (await agent.call("syncs_list"))["syncs"]
        [grant] = [one for key, one in grants().items() if key not in earlier]
        assert grant["granted_by"] == APPROVER and grant["owner"] == f"oauth:shop-helper-{grant['id']}"
        assert grant["client_id"] == document if document else "/" not in grant["client_id"]

        agent.lose_access_token()
        await agent.call("syncs_list")
        assert (agent.sign_ins, agent.token_requests) == (1, ["authorization_code", "refresh_token"])

        command("keys", "revoke", grant["id"])
        await agent.call("syncs_list")  # Neither token works, so the approver is asked again.
        assert (agent.sign_ins, agent.token_requests[2:]) == (2, ["refresh_token", "authorization_code"])
        assert grant["id"] not in grants()

    with ThreadPoolExecutor() as pool:  # Playwright may have an event loop running in this thread.
        pool.submit(asyncio.run, asyncio.wait_for(story(), 150)).result()
