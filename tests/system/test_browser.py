"""The approval pages in Chromium, against a real `syncward serve`. SYNCWARD_SCREENSHOTS names a folder for pictures."""

import email
import email.policy
import os
import shutil
import time
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from syncward.cli.demo.cast import Server
from syncward.sandbox.brevo import BrevoSimulator
from syncward.sandbox.server import serve
from tests.support.world import EMAIL, SMS

pytestmark = pytest.mark.system

PHONE, DESKTOP = {"width": 375, "height": 812}, {"width": 1280, "height": 900}
each_screen = pytest.mark.parametrize(
    "page",
    [(PHONE, "light"), (PHONE, "dark"), (DESKTOP, "light")],
    ids=["phone", "phone-dark", "desktop"],
    indirect=True,
)

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-domain-reliability",
    "--disable-breakpad",
    "--disable-sync",
    "--no-pings",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
CONFIG = """
approvers = ["ops@shop.example"]
[connections.brevo]
type = "brevo"
api_key = "env:BREVO_API_KEY"
base_url = "{url}/v3"
"""
NEWSLETTER = """<div style="padding:14px;border-radius:6px;background:#fbf3e6;color:#4a2c12;text-align:center">
<h2 style="margin:0;font-family:Georgia,serif">The first flush is here</h2>
<p>Our new Darjeeling has landed. Regulars get 15% off until Sunday.</p>
<a href="https://shop.example/spring"
style="padding:6px 14px;border-radius:4px;background:#4a2c12;color:#fff">Shop now</a>
</div>"""

# The lowest contrast of any text against what is behind it, by the formula of WCAG 2.
LOWEST_CONTRAST = """() => {
  const numbers = colour => colour.match(/[\\d.]+/g).map(Number);
  const light = colour => numbers(colour).slice(0, 3).map(c => c / 255)
    .map(c => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4)
    .reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0.05);
  const behind = node => {
    const colour = getComputedStyle(node).backgroundColor;
    return numbers(colour)[3] === 0 ? behind(node.parentElement) : colour;
  };
  return Math.min(...[...document.body.querySelectorAll('*')]
    .filter(node => [...node.childNodes].some(child => child.nodeType === 3 && child.data.trim()))
    .map(node => light(getComputedStyle(node).color) / light(behind(node)))
    .map(ratio => Math.max(ratio, 1 / ratio)));
}"""


@dataclass
class Site:
    server: Server
    brevo: BrevoSimulator

    def call(self, tool, **arguments):
        headers = {"authorization": f"Bearer {self.server.key}", "accept": "application/json, text/event-stream"}
        body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}
        result = httpx.post(self.server.url, json=body, headers=headers, timeout=60).json()["result"]
        assert not result.get("isError"), result
        return result["structuredContent"]

    def propose(self, action, content, reason=None):
        return self.call("brevo_propose", action=action, input=content, reason=reason)["proposal_id"]

    def proposal(self, proposal_id):
        return self.call("proposals_get", proposal_id=proposal_id)

    def mail_with(self, text):
        """The HTML part of the mail that has this text."""
        for _ in range(600):
            for path in self.server.folder.glob(".syncward/outbox/*.eml"):
                mail = email.message_from_bytes(path.read_bytes(), policy=email.policy.default)
                if text in (html := mail.get_body(("html",)).get_content()):
                    return html
            time.sleep(0.1)
        raise AssertionError("No such mail came.")

    def draft_campaign(self, html=NEWSLETTER):
        draft = {"name": "Spring teas", "subject": "The first flush is here", "htmlContent": html}
        draft |= {"sender": EMAIL["sender"], "recipients": {"listIds": [3]}}
        headers = {"api-key": self.brevo.api_key}
        reply = self.brevo.handle(httpx.Request("POST", "http://brevo/v3/emailCampaigns", json=draft, headers=headers))
        return {"campaignId": reply.json()["id"]}


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed.")
    with sync_playwright() as playwright:
        # Chromium refuses to start as root with its sandbox on. Playwright adds --no-sandbox for False.
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE, chromium_sandbox=os.geteuid() != 0)


@pytest.fixture
def page(browser, request):
    viewport, scheme = getattr(request, "param", (PHONE, "light"))
    with browser.new_context(viewport=viewport, color_scheme=scheme, device_scale_factor=2) as context:
        yield context.new_page()


@pytest.fixture
def site(tmp_path):
    brevo = BrevoSimulator(rate_limits=False)
    with serve(brevo.handle) as url:
        (tmp_path / "syncward.toml").write_text(CONFIG.format(url=url))
        server = Server(tmp_path, {"BREVO_API_KEY": brevo.api_key})
        server.start()
        try:
            yield Site(server, brevo)
        finally:
            server.kill()


@pytest.fixture
def look(page, request):
    """Hold the page that is open to what every page must meet."""

    def check(name):
        if folder := os.environ.get("SYNCWARD_SCREENSHOTS"):
            screen = getattr(request.node, "callspec", None)
            page.screenshot(path=Path(folder) / f"{name}-{screen.id if screen else 'phone'}.png")
        assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
        assert page.evaluate(LOWEST_CONTRAST) >= 4.5
        expect(page.get_by_role("heading", level=1)).to_have_count(1)
        for control in page.locator("input[type=checkbox], textarea").all():
            assert control.evaluate("control => control.labels[0].textContent.trim()")
        for button in page.get_by_role("button").all():
            expect(button).to_be_in_viewport(ratio=1)
            assert button.bounding_box()["height"] >= 44

    return check


def follow_mail(page, site, proposal_id):
    page.set_content(site.mail_with(proposal_id))
    page.locator(f'a[href*="{proposal_id}"]').click()
    page.wait_for_url(f"**/{proposal_id}?*")


def press(page, button):
    page.get_by_label("I have").check()
    page.get_by_role("button", name=button).click()


@each_screen
def test_a_campaign_goes_from_the_mail_to_a_decision_in_three_taps(page, site, look):
    for number in range(4000):
        site.brevo.add_contact(f"person{number}@example.com", list_ids=[3])
    proposal_id = site.propose("campaigns.send", site.draft_campaign(), "You asked me to announce the spring teas.")
    page.set_content(site.mail_with(proposal_id))
    look("mail")
    page.get_by_role("link", name="Review").click()
    expect(page.get_by_text("Up to 4,000 contacts")).to_be_in_viewport()
    expect(page.frame_locator("iframe").get_by_text("Darjeeling")).to_be_visible()
    look("campaign")
    page.get_by_role("button", name="Approve").click()
    assert site.proposal(proposal_id)["status"] == "pending"
    press(page, "Approve")
    expect(page.get_by_role("status")).to_contain_text("Approved")
    look("approved")
    site.call("brevo_apply")
    assert site.brevo.campaigns_sent == [1]


@each_screen
def test_the_inbox_decides_several_and_a_rejections_comment_reaches_the_agent(page, site, look):
    site.brevo.add_contact("mira@example.com", {"FIRSTNAME": "Mira", "CITY": "Lyon"}, [2])
    move = {"email": "mira@example.com", "attributes": {"CITY": "Nice", "TOTAL_SPENT": 240}, "listIds": [3]}
    first = site.propose("contacts.upsert", move, "She wrote in to say that she has moved.")
    second, third = site.propose("sms.send", SMS), site.propose("lists.create", {"name": "Regulars", "folderId": 1})
    erasure = site.propose("privacy.erase", {"email": "noor@example.com"})
    follow_mail(page, site, first)
    expect(page.get_by_role("row", name="CITY")).to_have_text("CITYLyonNice")
    look("contact")
    page.get_by_role("link", name="Inbox").click()
    expect(page.get_by_role("article").first).to_contain_text("Blocks 3 later writes")
    page.get_by_role("link", name="Tick all 3").click()
    page.get_by_role("checkbox", name="Text +33").uncheck()
    look("inbox")
    press(page, "Approve ticked")
    expect(page.get_by_role("status")).to_have_text("2 approved.")
    page.get_by_role("link", name="Open it", exact=True).click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("Text +33")
    look("sms")
    page.get_by_label("Comment").fill("Email her instead.")
    press(page, "Reject")
    page.get_by_role("link", name="Next to decide").click()
    expect(page.get_by_text("This cannot be undone")).to_be_in_viewport()
    look("erasure")
    statuses = [site.proposal(one)["status"] for one in (first, second, third, erasure)]
    assert statuses == ["approved", "rejected", "approved", "pending"]
    assert site.proposal(second)["comment"] == "Email her instead."


@each_screen
def test_an_unknown_write_is_settled_from_its_mail(page, site, look):
    proposal_id = site.propose("sms.send", SMS)
    follow_mail(page, site, proposal_id)
    press(page, "Approve")
    expect(page.get_by_role("status")).to_contain_text("Approved")
    site.brevo.fail("POST", "/transactionalSMS", lose_reply=True)
    assert site.call("brevo_apply")["stopped"]["status"] == "unknown"
    page.goto("about:blank")
    page.set_content(site.mail_with("Its answer was lost"))
    page.get_by_role("link", name="Review").click()
    expect(page.get_by_text("Did this go out?")).to_be_in_viewport()
    look("unknown")
    press(page, "It went out")
    expect(page.get_by_role("status")).to_have_text("It was carried out.")
    assert (site.proposal(proposal_id)["status"], len(site.brevo.sms)) == ("applied", 1)


def test_previewed_html_runs_nothing_and_loads_nothing(page, site):
    hits = []
    with serve(lambda request: hits.append(request.url.path) or httpx.Response(204)) as url:
        html = f"""<link rel="stylesheet" href="{url}/sheet"><style>@import url({url}/import);</style>
        <p id="said" style="background:url({url}/background)">Untouched</p><a href="{url}/link">Press</a>
        <img src="{url}/image" onerror="fetch('{url}/handler')"><iframe src="{url}/frame"></iframe>
        <script>said.textContent = 'Ran'; fetch('{url}/script')</script>"""
        # Left to itself it does run and load, so the count below can fail.
        with page.context.new_page() as unguarded:
            unguarded.goto(site.server.url.replace("/mcp", "/missing"))
            unguarded.set_content(html, wait_until="networkidle")
            expect(unguarded.locator("#said")).to_have_text("Ran")
        assert {"/sheet", "/import", "/background", "/image", "/frame", "/script"} <= set(hits)
        hits.clear()
        follow_mail(page, site, site.propose("email.send", EMAIL | {"htmlContent": html}))
        expect(page.frame_locator("iframe").get_by_text("Untouched")).to_be_visible()
        page.frame_locator("iframe").get_by_text("Press").click()
        page.wait_for_load_state("networkidle")
        expect(page.get_by_text(f"{url}/background").first).to_be_visible()
        assert (hits, len(page.context.pages)) == ([], 1)


def test_long_words_and_wide_messages_do_not_push_a_page_sideways(page, site, look):
    word = "W" * 250
    wide = f'<table width="2000"><tr><td><a href="https://shop.example/{word}">{word}</a></td></tr></table>'
    contact = site.propose("contacts.upsert", {"email": f"{word[:60]}@example.com", "attributes": {word: word}}, word)
    message = site.propose("email.send", EMAIL | {"subject": word, "htmlContent": wide, "params": {word: word}})
    for name, proposal_id in {"long-contact": contact, "long-email": message}.items():
        page.goto("about:blank")
        follow_mail(page, site, proposal_id)
        page.get_by_text("The exact request").click()
        look(name)
    page.get_by_role("link", name="Inbox").click()
    page.get_by_role("article").last.get_by_text("The exact request").click()
    look("long-inbox")


def test_a_links_token_reaches_no_log(page, site, look):
    proposal_id = site.propose("sms.send", SMS)
    follow_mail(page, site, proposal_id)
    address, token = page.url.split("?token=")
    press(page, "Approve")
    expect(page.get_by_role("status")).to_contain_text("Approved")
    assert page.goto(f"{address}0?token={token}").status == 404
    assert page.goto(f"{address.rpartition('/')[0]}?token={token}0").status == 403
    look("locked")
    log = (site.server.folder / "server.log").read_text()
    assert proposal_id in log and token not in log
