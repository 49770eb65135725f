"""Built-in OAuth and passkeys on the emulator's stack, where each function has only its own role."""

import json
import re

import httpx
import pytest

from tests.support.official_client import by_mail, sign_in_call_refresh_and_be_revoked
from tests.support.passkeys import SoftPasskey
from tests.support.world import APPROVER
from tests.system.emulator import eventually
from tests.system.publisher import published_document

pytestmark = pytest.mark.system


@pytest.fixture
def configure(deployed):
    """The other tests share this stack, so its configuration is put back."""
    before = deployed.config.read_text()

    def push(settings):
        deployed.config.write_text(f"{settings}\n{before}")
        deployed.command("config", "push")

    yield push
    deployed.config.write_text(before)
    deployed.command("config", "push")


def mail_texts(deployed):
    return [mail["BodyText"] for mail in deployed.emulator.mails()]


def test_the_official_client_signs_in_by_both_kinds_of_registration(deployed, configure):
    approve = by_mail(lambda: mail_texts(deployed), lambda links: eventually(links, "the sign-in mail"))
    with published_document(deployed.emulator.certificate, deployed.emulator.key) as document:
        configure(f'oauth = {{ built_in = true, client_documents = ["{document}"] }}')
        sign_in_call_refresh_and_be_revoked(deployed.url, approve, deployed.command)
        sign_in_call_refresh_and_be_revoked(deployed.url, approve, deployed.command, document)


def test_a_passkey_is_enrolled_decides_and_is_revoked(deployed, configure):
    configure("require_passkey = true")
    passkey = SoftPasskey(deployed.public_url.replace("127.0.0.1", "localhost"))
    agent, content = deployed.agent(), {"email": "passkey@example.com"}
    proposal_id = agent.call("brevo_propose", action="contacts.upsert", input=content)["proposal_id"]
    with httpx.Client(trust_env=False, timeout=60) as browser:
        passkey.submit(browser, deployed.command("approvers", "enrol", APPROVER).strip(), {}).raise_for_status()
        link = deployed.mailed_link(proposal_id)
        form = dict(re.findall(r'type="hidden" name="(\w+)" value="(\w*)"', browser.get(link).text))
        form |= {"confirm": "yes", "decision": "reject"}
        assert browser.post(link, data=form).status_code == 403
        passkey.submit(browser, link, form).raise_for_status()
    assert agent.call("proposals_get", proposal_id=proposal_id)["status"] == "rejected"
    deployed.command("approvers", "revoke", passkey.id)
    assert json.loads(deployed.command("approvers", "list", "--json")) == []
    eventually(lambda: sum(passkey.id in text for text in mail_texts(deployed)) == 2, "the news of the passkey")
