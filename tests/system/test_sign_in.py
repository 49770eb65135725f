"""Passkeys in Chromium with a virtual authenticator, and the official client signing in, against `syncward serve`."""

import asyncio
import email
import email.policy
import json
import queue
import re
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import parse_qsl, urlencode

import pytest
from playwright.sync_api import expect

from tests.support.official_client import SigningIn, by_mail, sign_in_call_refresh_and_be_revoked
from tests.support.world import APPROVER
from tests.system import test_browser
from tests.system.emulator import Emulator, eventually
from tests.system.publisher import published_document

pytestmark = pytest.mark.system

OTHER = "owner@shop.example"

browser, page, site, look = test_browser.browser, test_browser.page, test_browser.site, test_browser.look
press = test_browser.press


def configure(site, settings):
    file = site.server.folder / "syncward.toml"
    file.write_text(f"{settings}\n" + file.read_text().replace(f'["{APPROVER}"]', f'["{APPROVER}", "{OTHER}"]'))


def mail_texts(site, person=APPROVER):
    paths = sorted(site.server.folder.glob(".syncward/outbox/*.eml"))
    mails = [email.message_from_bytes(path.read_bytes(), policy=email.policy.default) for path in paths]
    return [mail.get_body(("plain",)).get_content() for mail in mails if mail["To"] == person]


def mailed(site, pattern):
    return eventually(lambda: re.findall(pattern, " ".join(mail_texts(site))), "the mail")[-1]


def plug_in(page):
    """A new device. Returns a function that takes it away."""
    devtools = page.context.new_cdp_session(page)
    devtools.send("WebAuthn.enable")
    options = {"protocol": "ctap2", "transport": "internal", "hasResidentKey": True}
    options |= {"hasUserVerification": True, "isUserVerified": True}
    device = devtools.send("WebAuthn.addVirtualAuthenticator", {"options": options})
    return lambda: devtools.send("WebAuthn.removeVirtualAuthenticator", device)


def enrol(page, link, look=lambda name: None):
    page.goto(link.strip())
    page.get_by_label("A name").fill("My phone")
    look("enrol")
    page.get_by_role("button", name="Create a passkey").click()
    expect(page.get_by_role("heading")).to_have_text("Your passkey is enrolled")
    look("enrolled")


def propose(site, count):
    return [site.propose("contacts.upsert", {"email": f"person{number}@example.com"}) for number in range(count)]


def statuses(site, ids):
    return [site.proposal(one)["status"] for one in ids]


def test_enrolment_one_decision_a_batch_and_a_second_device(page, site, look):
    configure(site, "require_passkey = true")
    unplug = plug_in(page)
    enrol(page, site.server.command("approvers", "enrol", APPROVER), look)
    ids = propose(site, 3)
    link = mailed(site, rf"http://127\.0\.0\.1\S+{ids[0]}\S+")
    page.goto(link)
    page.get_by_label("Comment").fill("Two\nlines")
    look("passkey-proposal")
    press(page, "Approve")
    expect(page.get_by_role("status")).to_contain_text("Approved")
    assert statuses(site, ids) == ["approved", "pending", "pending"]

    page.get_by_role("link", name="Inbox").click()
    inbox = page.url
    page.get_by_role("link", name="Your passkeys").click()
    look("passkeys")
    page.get_by_role("button", name="Add another").click()
    second = page.get_by_role("link", name="Or open it here").get_attribute("href")
    look("passkeys-link")
    unplug()
    plug_in(page)
    enrol(page, second)

    page.goto(inbox)
    page.get_by_role("link", name="Tick all").click()
    press(page, "Approve")
    expect(page.get_by_role("status")).to_contain_text("2 approved")
    assert statuses(site, ids) == ["approved"] * 3


def test_nothing_but_the_approvers_own_fresh_signature_of_this_decision_decides(page, site, look):
    configure(site, "require_passkey = true")
    unplug = plug_in(page)
    enrol(page, site.server.command("approvers", "enrol", APPROVER))
    ids = propose(site, 2)
    first, second = (mailed(site, rf"http\S+{one}\S+").replace("127.0.0.1", "localhost") for one in ids)

    def signed_form(link, button):
        """What the page would send, kept back."""
        page.goto(link)
        page.route(link, lambda route: route.fulfill(body="") if is_signed(route.request) else route.continue_())
        with page.expect_response(lambda response: is_signed(response.request)) as held:
            press(page, button)
        page.wait_for_function("!document.querySelector('form')")
        page.unroute(link)
        return dict(parse_qsl(held.value.request.post_data))

    def is_signed(request):
        return "answer=" in (request.post_data or "")

    def post(link, form):
        headers = {"content-type": "application/x-www-form-urlencoded"}
        return page.request.post(link.replace("localhost", "127.0.0.1"), data=urlencode(form), headers=headers)

    rejection, approval = signed_form(first, "Reject"), signed_form(second, "Approve")
    proof = {name: rejection.pop(name) for name in ("nonce", "answer")}
    assert post(first, rejection).status == 403
    assert post(first, rejection | proof | {"decision": "approve"}).status == 403
    assert post(second, approval | proof | {"decision": "reject"}).status == 403
    assert statuses(site, ids) == ["pending", "pending"]
    assert post(second, approval).status == 200
    assert "already used" in post(second, approval).text()

    late = signed_form(first, "Approve")
    [own] = json.loads(site.server.command("approvers", "list", "--json"))
    unplug()
    plug_in(page)
    enrol(page, site.server.command("approvers", "enrol", OTHER))
    page.goto(first)
    press(page, "Approve")  # This device has only the other approver's passkey, which the page does not ask for.
    expect(page.get_by_role("alert")).to_contain_text("Open in browser")
    look("passkey-help")
    page.evaluate(
        """() => { const get = navigator.credentials.get.bind(navigator.credentials);
        navigator.credentials.get = ({publicKey}) => get({publicKey: {...publicKey, allowCredentials: []}}); }"""
    )
    press(page, "Approve")
    expect(page.get_by_role("alert")).to_contain_text("not enrolled for you")

    site.server.command("approvers", "revoke", own["id"])
    assert "has been revoked" in post(first, late).text()
    assert statuses(site, ids) == ["pending", "approved"]


@pytest.mark.parametrize("way", ["mail", "passkey"])
def test_an_approver_connects_the_official_client_in_a_browser(page, site, look, way):
    configure(site, f"require_passkey = {str(way == 'passkey').lower()}\noauth.built_in = true")
    if way == "passkey":
        plug_in(page)
        enrol(page, site.server.command("approvers", "enrol", APPROVER))
    opened = queue.Queue()
    call = SigningIn(site.server.url, opened.put).call("syncs_list")
    with ThreadPoolExecutor() as pool:
        result = pool.submit(asyncio.run, asyncio.wait_for(call, 60))
        page.goto(opened.get(timeout=30))
        expect(page.get_by_role("heading")).to_have_text("Connect Shop Helper to Syncward?")
        look(f"consent-{way}")
        if way == "passkey":
            page.get_by_role("button", name="Use passkey").click()
        else:
            page.get_by_label("Your email").fill(APPROVER)
            page.get_by_role("button", name="Mail me a link").click()
            expect(page.get_by_role("status")).to_contain_text("on its way")
            look("consent-mailed")
            page.goto(mailed(site, r"http\S+/consent\S+"))
        page.get_by_label("Run syncs").uncheck()
        page.get_by_label("The sync customers").check()
        look("consent-choose")
        page.get_by_role("button", name="Allow").click()
        assert result.result()["syncs"]
    [grant] = json.loads(site.server.command("keys", "list", "--json"))
    assert (grant["scopes"], grant["syncs"]) == (["read", "propose"], ["customers"])


def test_the_official_client_signs_in_by_both_kinds_of_registration(tmp_path_factory, monkeypatch, request):
    tls = Emulator(tmp_path_factory.mktemp("tls"))  # Not started. Only its certificate is used.
    monkeypatch.setenv("SSL_CERT_FILE", str(tls.certificate))
    site = request.getfixturevalue("site")
    approve = by_mail(lambda: mail_texts(site), lambda links: eventually(links, "the sign-in mail"))
    with published_document(tls.certificate, tls.key) as document:
        configure(site, f'oauth = {{ built_in = true, client_documents = ["{document}"] }}')
        sign_in_call_refresh_and_be_revoked(site.server.url, approve, site.server.command)
        sign_in_call_refresh_and_be_revoked(site.server.url, approve, site.server.command, document)
