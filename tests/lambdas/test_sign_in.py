"""Signing in through the handlers, each held to its role."""

import asyncio
import re

import httpx

from syncward.web.passkeys.enrolment import enrolment_link
from syncward.wiring.aws import Stack
from tests.support.official_client import SigningIn, by_mail
from tests.support.passkeys import SoftPasskey
from tests.support.sign_in import ALLOW
from tests.support.world import APPROVER


def test_the_roles_allow_signing_in_by_mail_and_refreshing(cloud):
    cloud.serve_oauth()
    approve = by_mail(lambda: [mail.get_body(("plain",)).get_content() for mail in cloud.mails], lambda links: links())

    async def story():
        agent = SigningIn(f"{cloud.url}/mcp", approve)
        await agent.call("syncs_list")
        agent.lose_access_token()
        assert (await agent.call("syncs_list"))["syncs"]
        assert agent.token_requests == ["authorization_code", "refresh_token"]

    asyncio.run(asyncio.wait_for(story(), 60))


def test_the_roles_allow_enrolling_deciding_and_signing_in_by_passkey(cloud):
    cloud.serve_oauth("require_passkey = true")
    passkey = SoftPasskey(cloud.url.replace("127.0.0.1", "localhost"))
    browser = httpx.Client(trust_env=False, follow_redirects=True)
    link = enrolment_link(Stack(cloud.template.variables("mcp")).services(), APPROVER, "cli:test")
    passkey.submit(browser, link, {}).raise_for_status()
    assert [mail["Subject"] for mail in cloud.mails] == [f"A passkey of {APPROVER} was enrolled"]

    proposal_id = cloud.call("brevo_propose", action="contacts.upsert", input={"email": "a@example.com"})["proposal_id"]
    page = browser.get(cloud.mailed_link(proposal_id))
    form = dict(re.findall(r'type="hidden" name="(\w+)" value="(\w*)"', page.text))
    passkey.submit(browser, page.url, form | {"confirm": "yes", "decision": "approve"}).raise_for_status()
    assert cloud.call("proposals_get", proposal_id=proposal_id)["status"] == "approved"
    assert "?enrol=" in passkey.submit(browser, page.url.join("/passkeys"), {"token": form["token"]}).text

    def approve(address):
        consent = browser.get(address).url
        browser.post(consent.join(passkey.submit(browser, consent, {}).headers["location"]), data=ALLOW)

    assert asyncio.run(asyncio.wait_for(SigningIn(f"{cloud.url}/mcp", approve).call("syncs_list"), 60))["syncs"]
    browser.close()
