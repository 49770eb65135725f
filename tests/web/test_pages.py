import re
from html import unescape

import pytest

from syncward.core.text import visible
from tests.support.pages import YES, page_of
from tests.support.stored import everything_stored
from tests.support.world import EMAIL, SMS

DRAFT = {"name": "Spring", "sender": EMAIL["sender"], "subject": "New teas", "htmlContent": "<p>First flush</p>"}


def proposed_send(world, **recipients):
    world.approved("campaigns.create", DRAFT | {"recipients": recipients or {"listIds": [2]}})
    world.call("brevo_apply")
    return world.propose("campaigns.send", {"campaignId": 1})


def test_a_contact_is_shown_before_and_after_and_nothing_of_it_is_stored(world):
    world.brevo.add_contact("mira@example.com", {"CITY": "Lyon"}, [2])
    content = {"email": "mira@example.com", "attributes": {"CITY": "Nice", "FNAME": "Mira"}, "listIds": [3]}
    proposal_id = world.propose(content=content, reason="She moved")
    world.token()
    before, shown = everything_stored(world.platform), page_of(world, proposal_id)
    assert "CITY Lyon Nice" in shown and "Lists Customers Customers, Newsletter" in shown
    assert "own words, not checked She moved" in shown and "This will fail. The account has no attribute" in shown
    assert everything_stored(world.platform) == before


def test_a_campaign_is_shown_with_its_subject_content_and_audience(world):
    for number in range(3):
        world.brevo.add_contact(f"p{number}@example.com", {"VIP": number == 0}, [2])
    shown = page_of(world, proposed_send(world, listIds=[2], segmentIds=[1], exclusionListIds=[3]))
    assert "Up to 3 contacts Drawn from Customers (3), the segment VIP customers (1) Left out Newsletter" in shown
    assert "Subject New teas" in shown and "First flush" in shown


def test_the_page_says_when_earlier_writes_may_grow_the_audience(world):
    first = proposed_send(world)
    assert "audience may grow" not in page_of(world, first)
    world.call("proposals_cancel", proposal_id=first)
    world.propose("lists.addMembers", {"listId": 2, "ids": [1]})
    assert "audience may grow" in page_of(world, world.propose("campaigns.send", {"campaignId": 1}))


def test_a_template_is_shown_with_its_parameters(world):
    shown = page_of(world, world.propose("email.send", {"to": EMAIL["to"], "templateId": 1, "params": {"name": "Mo"}}))
    assert all(text in shown for text in ("Subject Welcome to the shop", "Welcome, Mo", "name Mo"))


@pytest.mark.parametrize("trouble", ["outage", "deleted"])
def test_content_that_cannot_be_read_can_be_rejected_and_not_approved(world, trouble):
    proposal_id = proposed_send(world)
    world.brevo.fail("GET", "/emailCampaigns", times=99) if trouble == "outage" else world.brevo.campaigns.clear()
    link = world.link(proposal_id)
    assert 'value="approve"' not in world.browser.get(link).text
    assert world.browser.post(link, data=world.form(link) | YES).status_code == 400
    world.decide(proposal_id, "reject")


def test_a_decision_binds_the_content_on_the_page_and_not_that_at_the_press(world):
    link = world.link(proposed_send(world))
    form = world.form(link)
    world.brevo.campaigns[1]["subject"] = "Swapped"
    world.browser.post(link, data=form | YES)
    assert (world.call("brevo_apply")["stopped"]["status"], world.brevo.campaigns_sent) == ("failed", [])


def test_hidden_characters_from_brevo_are_made_visible(world):
    proposal_id = proposed_send(world)
    world.brevo.campaigns[1].update(name="<b>a\u200b", htmlContent="<p>b&#x202e;</p>")
    shown = page_of(world, proposal_id)
    assert "<b>a[U+200B]" in shown and "b[U+202E]" in shown


def test_no_page_can_be_framed_cached_or_named_as_a_referrer(world):
    link = world.link(world.propose())
    for address in (link, link.partition("?")[0], "/approvals/none", f"/approvals?token={world.token()}"):
        headers = world.browser.get(address).headers
        assert (headers["cache-control"], headers["referrer-policy"]) == ("no-store", "no-referrer")
        assert {"default-src 'none'", "frame-ancestors 'none'"} <= set(headers["content-security-policy"].split("; "))


def fill(world, count, lists=(2,), start=0):
    return [world.brevo.add_contact(f"p{number}@example.com", {}, lists) for number in range(start, start + count)]


@pytest.mark.parametrize(("joined", "sent"), [(0, [1]), (1, [1]), (2, []), (497, [])])
def test_a_lone_sends_audience_may_grow_by_a_tenth_and_no_more(each_world, joined, sent):
    world = each_world
    fill(world, 10)
    proposal_id = proposed_send(world)
    assert "It fails if the audience is over 11 when its turn comes (10% of growth" in page_of(world, proposal_id)
    world.decide(proposal_id)
    fill(world, joined, start=10)
    assert ("will fail: its audience has grown from 10" in page_of(world, proposal_id)) == (not sent)
    world.call("brevo_apply")
    assert world.brevo.campaigns_sent == sent
    assert sent or "Its audience had grown by more than a tenth" in page_of(world, proposal_id)


def test_the_audience_leaves_out_opt_outs_and_exclusions_and_is_bound_without_them(world):
    excluded = fill(world, 6, [2, 3])
    for contact in fill(world, 4, start=6):
        contact.email_blacklisted = True
    proposal_id = proposed_send(world, listIds=[2], exclusionListIds=[3])
    shown = page_of(world, proposal_id)
    assert "Up to 0 contacts, not counting 6 on a list that is left out, 4 who opted out" in shown
    assert "nobody would get this campaign" in shown
    world.decide(proposal_id)
    for contact in excluded:
        contact.list_ids.remove(3)
    assert (world.call("brevo_apply")["stopped"]["status"], world.brevo.campaigns_sent) == ("failed", [])


def test_an_audience_too_large_to_count_says_so(world, monkeypatch):
    monkeypatch.setattr("syncward.connectors.brevo.actions.audience.MAX_COUNTED", 5)
    fill(world, 6, [2, 3])
    assert "Up to 6 contacts. It may be far fewer" in page_of(
        world, proposed_send(world, listIds=[2], exclusionListIds=[3])
    )


NEWSLETTER = """<style>@media (max-width: 480px) { .phone { display: block !important } }</style>
<table width="600"><tr><td>For all<div class="phone" style="display:none;max-height:0;color:red">Phones only</div>
<!--[if mso]><p>Outlook only</p><![endif]--><a href="https://shop.example/x">Shop</a><script>alert(1)</script>
<![odd[ section ]]></td></tr></table>"""


def test_a_newsletter_shows_what_it_hides_and_has_a_full_view_and_a_plain_one(world):
    link = world.link(world.propose("email.send", EMAIL | {"htmlContent": NEWSLETTER}))
    page = world.browser.get(link).text
    frame = unescape(re.search(r'srcdoc="([^"]*)"', page)[1])
    assert "Phones only" in frame and "Outlook only" in frame and "color:red" in frame
    assert "display:none" not in frame and "max-height" not in frame and "frame wide" in page
    assert "For all\nPhones only\nOutlook only\nShop</p>" in page
    full = world.browser.get(f"{link}&view=message")
    assert "@media (max-width: 480px)" in full.text and "script" not in full.text and "href" not in full.text
    assert full.headers["content-security-policy"].startswith("sandbox; default-src 'none'")
    assert "Phones only" not in world.browser.get(f"{link.partition('?')[0]}?view=message").text


def test_a_parameter_is_filled_in_as_text_and_a_missing_one_is_named(world):
    html = '<p>{{ params.who.name }} {{params.gift | default:"a gift"}} {{ params.code }} {{ contact.CITY }}</p>'
    content = EMAIL | {"subject": "For {{ params.who.name }}", "htmlContent": html, "params": {"who": {"name": "<Mo>"}}}
    shown = page_of(world, world.propose("email.send", content))
    assert "Subject For <Mo>" in shown and "As plain text <Mo> a gift {{ contact.CITY }}" in shown
    assert "a gap for code" in shown and "Brevo works out the parts in curly brackets" in shown


@pytest.mark.parametrize(
    ("zone", "written", "shown"),
    [
        (None, "2031-03-01T09:00:00+01:00", "09:00 UTC+01:00"),
        ("Europe/Paris", "2031-03-01T08:00:00Z", "09:00 CET"),
        ("Europe/Paris", "2031-03-01T03:00:00-05:00", "09:00 CET"),
    ],
)
def test_a_time_is_shown_in_the_shops_zone_and_sent_in_utc(world, zone, written, shown):
    world.config["time_zone"] = zone
    world.call("proposals_cancel", proposal_id=proposed_send(world))
    proposal_id = world.approved("campaigns.schedule", {"campaignId": 1, "scheduledAt": written})
    assert f"on 1 Mar 2031 at {shown}" in page_of(world, proposal_id)
    world.call("brevo_apply")
    assert world.writes[-1].body == {"scheduledAt": "2031-03-01T08:00:00.000Z"}


def test_the_syncs_zone_is_the_pages_if_none_is_set(world):
    world.sync["time_zone"] = "Europe/Paris"
    assert "15 Jan 2027 at 09:00 CET" in page_of(world, world.propose())


@pytest.mark.parametrize(
    "text",
    [
        "\U0001f468\u200d\U0001f469\u200d\U0001f467 \u2764\ufe0f\u200d\U0001f525",
        "Tee\xadkanne",
        "\u0645\u06cc\u200c\u062e\u0648\u0627\u0647\u0645\u200f 20",
        "\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
    ],
)
def test_invisible_characters_that_do_their_ordinary_work_are_left_alone(world, text):
    page = world.browser.get(world.link(world.propose("sms.send", SMS | {"content": text}))).text
    assert f'dir="auto">{text}</p>' in page and "[U+" not in page


@pytest.mark.parametrize(
    "text", ["pay\u200dpal", "pay\xadpal.example", "a\u200fb", "\u0645\u202e1", "\U0001f3f4\U000e0061"]
)
def test_those_that_hide_something_are_still_spelt_out(text):
    assert "[U+" in visible(text)


def test_a_category_is_shown_by_its_label_and_a_person_by_name(world):
    contact = world.brevo.add_contact("mira@example.com", {"FIRSTNAME": "Mira", "TIER": 1})
    shown = page_of(world, world.propose("contacts.update", {"identifier": contact.id, "attributes": {"TIER": 3}}))
    assert "Update Mira (mira@example.com)" in shown and "TIER Bronze Gold" in shown
