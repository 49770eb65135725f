"""The approval pages in Chromium, against a real `syncward serve`. SYNCWARD_SCREENSHOTS names a folder for pictures."""

import email
import email.policy
import os
import re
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
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
]
CONFIG = """
approvers = ["ops@shop.example"]
time_zone = "Europe/Paris"
[connections.brevo]
type = "brevo"
api_key = "env:BREVO_API_KEY"
base_url = "{url}/v3"
[connections.exports]
type = "files"
url = "."
[syncs.customers]
source = {{ connection = "exports", path = "customers.csv" }}
destination = {{ connection = "brevo", object = "contacts", list_id = 2 }}
key = "id"
consent = {{ field = "Consent", subscribed = ["yes"], withdrawn = ["no"] }}
fields = {{ email = "Email", FIRSTNAME = "Name" }}
on_missing = "delete"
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

    def export(self, count, *more_lines):
        lines = [f"{number},customer.number{number}@example.com,Name{number},yes" for number in range(count)]
        (self.server.folder / "customers.csv").write_text("\n".join(["id,Email,Name,Consent", *lines, *more_lines, ""]))

    def sync(self, count, *more_lines):
        """Export so many customers, run the sync, and give its status."""
        self.export(count, *more_lines)
        runs = len(self.call("syncs_status", sync="customers")["runs"])
        self.call("syncs_run", sync="customers")
        for _ in range(600):
            if len((status := self.call("syncs_status", sync="customers"))["runs"]) > runs:
                return status
            time.sleep(0.1)
        raise AssertionError("The run did not end.")

    def link(self, page):
        """With the token of the first mail."""
        token = re.search(r"token=(\w+)", self.mail_with("token="))[1]
        return self.server.url.replace("/mcp", f"/{page}?token={token}")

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

    def check(name, *, buttons_in_view=True):
        if folder := os.environ.get("SYNCWARD_SCREENSHOTS"):
            screen = getattr(request.node, "callspec", None)
            page.screenshot(path=Path(folder) / f"{name}-{screen.id if screen else 'phone'}.png", full_page=True)
        assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
        assert page.evaluate(LOWEST_CONTRAST) >= 4.5
        expect(page.get_by_role("heading", level=1)).to_have_count(1)
        for control in page.locator("input:not([type=hidden]), select, textarea").all():
            assert control.evaluate("control => control.labels[0].textContent.trim()")
        for button in page.get_by_role("button").all():
            if buttons_in_view:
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
    expect(page.locator("tr", has_text="CITY")).to_have_text("CITYLyonNice")
    look("contact")
    page.get_by_role("link", name="Inbox").click()
    expect(page.get_by_role("article").first).to_contain_text("Blocks 3 later writes")
    page.get_by_role("link", name="Tick all 3").click()
    page.get_by_role("checkbox", name="Text +33").uncheck()
    look("inbox")
    press(page, "Approve")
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
    expect(page.get_by_text("An SMS to +33639980001: delivered")).to_be_visible()
    look("unknown")
    press(page, "It went out")
    expect(page.get_by_role("status")).to_contain_text("Settled as having gone out by you")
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
        page.goto(page.get_by_role("link", name="full size").evaluate("link => link.href"), wait_until="networkidle")
        expect(page.locator("#said")).to_have_text("Untouched")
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


def upserts(site, count):
    return [site.propose("contacts.upsert", {"email": f"p{number}@example.com"}) for number in range(count)]


def statuses(site, ids):
    return [site.proposal(one)["status"] for one in ids]


def names_of(page, role):
    """With what a style sheet counts, which only the accessibility tree gives."""
    nodes = page.context.new_cdp_session(page).send("Accessibility.getFullAXTree")["nodes"]
    return [node["name"]["value"] for node in nodes if node.get("role", {}).get("value") == role]


def test_ticking_all_approves_only_what_was_on_the_page_and_the_button_counts(page, site):
    ids = upserts(site, 3)
    page.goto(site.link("approvals"))
    site.sync(30)
    late = [site.sync(4)["held_removals"]["proposal_id"], site.propose("sms.send", SMS)]
    page.get_by_role("link", name="Tick all 3").click()
    assert "Approve 3 ticked" in names_of(page, "button")
    press(page, "Approve")
    expect(page.get_by_role("status")).to_have_text("3 approved.")
    assert statuses(site, ids + late) == ["approved"] * 3 + ["pending"] * 2
    page.reload()
    expect(page.get_by_role("status")).to_have_text("3 already approved by you.")


@pytest.mark.parametrize("tick_all", [False, True])
def test_after_back_nothing_is_ticked(page, site, tick_all):
    upserts(site, 4)
    page.goto(site.link("approvals"))
    if tick_all:
        page.get_by_role("link", name="Tick all").click()
    for number in range(4):
        page.get_by_role("checkbox", name=f"p{number}@").set_checked(number < 2)
    press(page, "Approve")
    expect(page.get_by_role("status")).to_have_text("2 approved.")
    page.go_back()
    expect(page.get_by_role("article")).to_have_count(2)
    expect(page.locator(":checked")).to_have_count(0)


def test_opening_a_row_keeps_the_ticks_and_paging_warns_of_them(page, site):
    upserts(site, 51)
    page.goto(site.link("approvals"))
    expect(page.get_by_text("Ticks count on this page only")).to_be_hidden()
    page.get_by_role("checkbox", name="p0@").check()
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Open it").nth(1).click()
    expect(opened.value.get_by_role("heading", level=1)).to_contain_text("p1@")
    expect(page.get_by_role("checkbox", name="p0@")).to_be_checked()
    expect(page.get_by_text("Ticks count on this page only")).to_be_visible()


def test_enter_decides_nothing_and_the_keyboard_can_decide_without_javascript(browser, site):
    [proposal_id] = upserts(site, 1)
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        for address in ("approvals", f"approvals/{proposal_id}"):
            page.goto(site.link(address))
            page.get_by_label("Comment").fill("No, wrong person")
            for box in page.get_by_role("checkbox").all():
                box.press("Space")
                box.press("Enter")
            page.wait_for_timeout(300)
            assert statuses(site, [proposal_id]) == ["pending"]
        for key in ("Tab", "Tab", "Enter"):
            page.keyboard.press(key)
        expect(page.get_by_role("status")).to_contain_text("Rejected by you")


@each_screen
def test_a_wide_newsletter_fits_and_shows_what_only_phones_get(page, site, look):
    html = f"""<style>@media (max-width: 480px) {{ .phone {{ display: block !important }} }}</style>
    <table width="600" style="width:600px"><tr><td>{NEWSLETTER}
    <p class="phone" style="display:none">Text WIN to 555</p></td></tr></table>"""
    follow_mail(page, site, site.propose("campaigns.send", site.draft_campaign(html)))
    frame = page.frame_locator("iframe")
    expect(frame.get_by_text("Text WIN")).to_be_visible()
    assert frame.locator("html").evaluate("root => root.scrollWidth <= root.clientWidth")
    page.get_by_text("As plain text").click()
    look("newsletter")
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="full size").click()
    expect(opened.value.get_by_text("Text WIN")).to_be_visible(visible=page.viewport_size == PHONE)


def test_persian_reads_from_the_right(page, site, look):
    greeting = (
        "\u0633\u0644\u0627\u0645 Shop \u0645\u06cc\u200c\u062e\u0648\u0627\u0647\u0645! \U0001f468\u200d\U0001f467"
    )
    follow_mail(page, site, site.propose("sms.send", SMS | {"content": greeting}))
    expect(page.locator(".message")).to_have_text(greeting)
    expect(page.locator(".message")).to_have_css("direction", "rtl")
    look("persian")


@each_screen
def test_a_new_sync_a_guard_the_syncs_and_the_activity(page, site, look):
    site.sync(10)
    site.sync(30)
    question = site.sync(6, "99,broken,Noor,yes")["held_removals"]["proposal_id"]
    definition = site.call("syncs_status", sync="customers")["definition"] | {"schedule": "0 3 * * *"}
    definition["fields"]["CITY"] = {"value": "Saint-Germain-en-Laye"}
    definition["filter"] = [{"field": "id", "op": "gte", "value": 2}]
    new = site.call("syncs_propose", sync="regulars", action="define", input={"definition": definition})
    page.goto(site.link(f"approvals/{new['proposal_id']}"))
    expect(page.get_by_text("Records where id is at least 2")).to_be_visible()
    look("new-sync")
    page.goto(site.link(f"approvals/{question}"))
    look("guard")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download all 24").click()
    assert len(download.value.path().read_text().splitlines()) == 25
    page.get_by_role("link", name="Syncs").click()
    look("syncs", buttons_in_view=False)
    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("status")).to_contain_text("customers is paused")
    page.get_by_role("link", name="Activity", exact=True).click()
    page.get_by_text("Filter").click()
    look("activity", buttons_in_view=False)
    page.get_by_label("Kind").select_option("Pauses")
    page.get_by_role("button", name="Show").click()
    expect(page.get_by_role("listitem")).to_have_text([re.compile("Done: pause the sync customers")])


@each_screen
def test_a_failure_is_mailed_and_its_page_says_why(page, site, look):
    steps = [{"action": "folders.create", "input": {"name": "Spring"}}]
    steps.append({"action": "lists.create", "input": {"name": "Regulars", "folderId": 99}})
    follow_mail(page, site, site.call("brevo_propose", steps=steps)["proposal_id"])
    look("chain")
    press(page, "Approve")
    expect(page.get_by_role("status")).to_contain_text("it will fail")
    site.call("brevo_apply")
    page.goto("about:blank")
    page.set_content(site.mail_with("Not done"))
    look("failure-mail")
    page.get_by_role("link", name="Review").click()
    expect(page.get_by_role("status")).to_contain_text("Brevo no longer has something that it names")
    look("failed")
