"""Who did what with a campaign, from Brevo's export."""

import httpx
import pytest

from tests.query.test_query import fill, query, slow_down, to_the_end
from tests.query.test_questions import selected, values, where
from tests.support.specs import validate_all_brevo_requests
from tests.support.world import EMAIL

FIRST = where("campaignId", "eq", 1)


def send(world, *, is_sent=True):
    """To list 2, which has two in three of the contacts."""

    def post(path, body=None):
        url = f"https://brevo.test/v3/emailCampaigns{path}"
        return world.brevo.handle(httpx.Request("POST", url, json=body, headers={"api-key": "sandbox-key"}))

    draft = {"name": "Spring", "sender": EMAIL["sender"], "subject": "Tea", "templateId": 1}
    campaign_id = post("", draft | {"recipients": {"listIds": [2]}}).json()["id"]
    if is_sent:
        post(f"/{campaign_id}/sendNow")
    world.brevo.requests.clear()


def refusal(world, *conditions):
    return world.refusal("brevo_query", object="campaign_recipients", filter=list(conditions)).message


def test_each_recipient_has_what_they_did_and_the_campaigns_statistics_agree(world):
    fill(world, 8)
    send(world)
    world.brevo.open_campaign(1, "p1@example.com")
    world.brevo.click(1, "p2@example.com")
    world.brevo.bounce(1, "p4@example.com")
    world.brevo.unsubscribe("p5@example.com", campaign_id=1)
    checked = validate_all_brevo_requests(world)
    rows = query(world, "campaign_recipients", filter=[FIRST])["rows"]
    assert {row["email"][:2]: [name for name in row if row[name] is True] for row in rows} == {
        "p1": ["delivered", "opened"],
        "p2": ["delivered", "opened", "clicked"],
        "p4": ["bounced"],
        "p5": ["delivered", "unsubscribed"],
        "p7": ["delivered"],
    }
    assert "POST /emailCampaigns/1/exportRecipients" in checked
    counters = ("delivered", "uniqueViews", "uniqueClicks", "hardBounces", "unsubscriptions")
    fields = [f"statistics.globalStats.{name}" for name in counters]
    assert values(query(world, "campaigns", fields=fields)) == [(4, 2, 1, 1, 1)]


def test_those_who_did_not_open_are_selected_from_one_export_however_slow_it_is(world):
    fill(world, 2100)
    send(world)
    world.brevo.open_campaign(1, "p1@example.com")
    world.brevo.remove_contact("p2@example.com")
    world.brevo.import_seconds = 120
    slow_down(world, 7)
    results = to_the_end(world, object="campaign_recipients", filter=[FIRST, where("opened", "eq", False)], select=True)
    assert selected(world, results[-1])[0] == [number + 1 for number in range(3, 2100) if number % 3]
    assert (len(results) > 2, len(world.writes)) == (True, 1)
    assert "1 recipients are left out" in results[-1]["warnings"][0]


def test_several_campaigns_can_be_asked_about_at_once(world):
    fill(world, 5)
    send(world)
    send(world)
    for campaign_id, address in ((1, "p1@example.com"), (2, "p2@example.com")):
        world.brevo.open_campaign(campaign_id, address)
    unopened = [where("campaignId", "in", [1, 2]), where("opened", "eq", False)]
    result = query(
        world, "campaign_recipients", filter=unopened, group=["email"], having=[where("count", "eq", 2)], select=True
    )
    assert selected(world, result)[0] == [5]


def test_a_campaign_must_be_named_exist_and_have_been_sent(world):
    send(world, is_sent=False)
    assert "needs a campaign" in refusal(world)
    assert "has not been sent" in refusal(world, FIRST)
    assert "has no campaign 9" in refusal(world, where("campaignId", "eq", 9))
    assert not world.writes


@pytest.mark.parametrize(
    ("origin", "is_fetched"),
    [
        ("https://brevo.test", True),
        ("https://export.brevo.com", True),
        ("https://files.test", True),
        ("http://export.brevo.com", False),
        ("https://export.brevo.com:8443", False),
        ("https://brevo.com.other.test", False),
        ("https://export.brevo.com@other.test", False),
        ("https://storage.googleapis.com/other", False),
    ],
)
def test_the_file_is_fetched_with_no_key_and_only_from_brevo(world, origin, is_fetched):
    """Every request here ends in the simulator, whatever host it names."""
    fill(world, 2)
    send(world)
    world.brevo.export_origin = origin
    world.config["connections"]["brevo"]["export_hosts"] = ["files.test"]
    seen = []
    world.on_request = lambda request, _: (seen.append(request), world.brevo.handle(request))[1]
    if is_fetched:
        assert query(world, "campaign_recipients", filter=[FIRST])["matched"] == 1
    else:
        assert "export_hosts" in refusal(world, FIRST)
    keys = [request.headers.get("api-key") for request in seen if request.url.path.endswith(".csv")]
    assert keys == ([None] if is_fetched else [])


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda text: text.replace("Open_Date", "Opened"), "no column Open_Date"),
        (lambda text: text[:-20], "cut or malformed"),
        (lambda text: "", "no column Email_ID"),
    ],
)
def test_a_file_that_is_not_whole_is_never_read_as_nobody_opened(world, damage, said):
    fill(world, 2)
    send(world)

    def on_request(request, carry_out):
        response = carry_out()
        return httpx.Response(200, text=damage(response.text)) if request.url.path.endswith(".csv") else response

    world.on_request = on_request
    assert said in refusal(world, FIRST)
