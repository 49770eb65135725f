"""Every declared action, once, against the simulator and against Brevo's description."""

import httpx
import pytest

from syncward.connectors.action_catalog import action_catalog
from syncward.connectors.brevo.connector import BrevoConnector
from syncward.tools.schemas import description_of, input_schema
from tests.support.specs import validate_all_brevo_requests
from tests.support.world import EMAIL, SMS

BREVO = action_catalog("brevo", BrevoConnector)

MIRA, NOOR = "mira@example.com", "noor@example.com"
COMPANY, DEAL = f"6a{1:022x}", f"6a{2:022x}"
DRAFT = {"name": "Spring", "sender": EMAIL["sender"], "subject": "Tea", "templateId": 1, "recipients": {"listIds": [2]}}
EVENT = {"event_name": "visit", "identifiers": {"email_id": MIRA}}
SINCE = "2020-01-01T00:00:00.000Z"
ORDER = {"id": "o1", "createdAt": SINCE, "updatedAt": SINCE, "status": "paid", "amount": 9}

# The input, and something that the reply must hold.
READ_CASES = {
    "account.get": ({}, "Sandbox Shop"),
    "senders.list": ({}, "shop@shop.example"),
    "contacts.get": ({"identifier": MIRA}, "Lyon"),
    "contacts.list": ({"listIds": [2], "modifiedSince": SINCE}, MIRA),
    "attributes.list": ({}, "BIRTHDAY"),
    "lists.list": ({"sort": "asc"}, "Newsletter"),
    "lists.get": ({"listId": 2}, "'uniqueSubscribers': 1"),
    "lists.members": ({"listId": 2, "limit": 500}, MIRA),
    "folders.list": ({}, "Your first folder"),
    "segments.list": ({}, "VIP customers"),
    "templates.list": ({"templateStatus": True}, "Welcome"),
    "templates.get": ({"templateId": 1}, "params.name"),
    "email.events": ({"email": MIRA, "event": "delivered", "days": 7}, "Your parcel"),
    "sms.events": ({"phoneNumber": SMS["recipient"]}, "delivered"),
    "campaigns.list": ({"status": "draft"}, "Spring"),
    "campaigns.get": ({"campaignId": 1, "statistics": "globalStats"}, "uniqueClicks"),
    "events.list": ({"event_name": ["visit"]}, "visit"),
    "products.list": ({"ids": ["tea"]}, "Sencha"),
    "products.get": ({"id": "tea"}, "Sencha"),
    "orders.list": ({"modifiedSince": SINCE}, "paid"),
    "companies.list": ({"filters[attributes.name]": "Acme"}, COMPANY),
    "companies.get": ({"id": COMPANY}, "Acme"),
    "deals.list": ({"filters[attributes.deal_name]": "Renewal"}, DEAL),
    "deals.get": ({"id": DEAL}, "Renewal"),
}

# The input, and what is true of the account only afterwards.
WRITE_CASES = {
    "contacts.upsert": ({"email": "new@example.com", "listIds": [3]}, lambda b: b.contact("new@example.com")),
    "contacts.update": (
        {"identifier": 1, "attributes": {"city": "Nice"}, "listIds": [3], "unlinkListIds": [2]},
        lambda b: (b.contact(MIRA).attributes, b.contact(MIRA).list_ids) == ({"CITY": "Nice"}, {3}),
    ),
    "contacts.delete": ({"identifier": MIRA}, lambda b: not b.contact(MIRA)),
    "contacts.blocklist": ({"identifier": MIRA}, lambda b: b.contact(MIRA).email_blacklisted),
    "attributes.create": ({"attributeName": "shoe", "type": "float"}, lambda b: "SHOE" in b.attributes),
    "lists.create": ({"name": "Regulars", "folderId": 1}, lambda b: len(b.lists) == 3),
    "lists.update": ({"listId": 3, "name": "News"}, lambda b: b.lists[3]["name"] == "News"),
    "lists.delete": ({"listId": 3}, lambda b: 3 not in b.lists),
    "templates.create": (
        {"templateName": "Thanks", "sender": EMAIL["sender"], "subject": "Thanks", "htmlContent": "<p>Thank you</p>"},
        lambda b: len(b.templates) == 2,
    ),
    "templates.update": ({"templateId": 1, "templateName": "Hello"}, lambda b: b.templates[1]["name"] == "Hello"),
    "campaigns.update": (
        {"campaignId": 1, "subject": "Coffee", "recipients": {"listIds": [3]}},
        lambda b: (b.campaigns[1]["subject"], b.campaigns[1]["recipients"]["lists"]) == ("Coffee", [3]),
    ),
    "campaigns.cancel": ({"campaignId": 1}, lambda b: b.campaigns[1]["status"] == "suspended"),
    "folders.create": ({"name": "Spring"}, lambda b: len(b.folders) == 2),
    "contacts.updateMany": (
        {"rows": [{"email": MIRA, "attributes": {"CITY": "Brest"}}]},
        lambda b: b.contact(MIRA).attributes.get("CITY") == "Brest",
    ),
    "lists.addMembers": ({"listId": 3, "emails": [MIRA, NOOR]}, lambda b: b.contact(NOOR).list_ids == {3}),
    "lists.removeMembers": ({"listId": 2, "ids": [1]}, lambda b: not b.contact(MIRA).list_ids),
    "email.send": ({"to": EMAIL["to"], "templateId": 1, "params": {"name": "Mira"}}, lambda b: len(b.emails) == 2),
    "sms.send": (SMS, lambda b: len(b.sms) == 2),
    "campaigns.create": (DRAFT, lambda b: len(b.campaigns) == 2 and not b.campaigns_sent),
    "campaigns.test": ({"campaignId": 1, "emailTo": [NOOR]}, lambda b: len(b.campaign_tests) == 1),
    "campaigns.schedule": (
        {"campaignId": 1, "scheduledAt": "2030-03-01T18:00:00+01:00"},
        lambda b: b.campaigns[1].get("scheduledAt") == "2030-03-01T19:00:00.000+02:00",
    ),
    "campaigns.send": ({"campaignId": 1}, lambda b: b.campaigns_sent == [1]),
    "events.create": (
        EVENT | {"contact_properties": {"TOTAL_ORDERS": "3"}},
        lambda b: len(b.events) == 2 and b.contact(MIRA).attributes["TOTAL_ORDERS"] == 3,
    ),
    "products.upsert": ({"id": "tea", "price": 5}, lambda b: b.products["tea"].get("price") == 5),
    "companies.create": ({"name": "Birch", "linkedContactsIds": [1]}, lambda b: len(b.companies) == 2),
    "companies.update": ({"id": COMPANY, "name": "Ace"}, lambda b: b.companies[COMPANY]["attributes"]["name"] == "Ace"),
    "companies.link": ({"id": COMPANY, "linkDealsIds": [DEAL]}, lambda b: b.companies[COMPANY]["linkedDealsIds"]),
    "deals.create": ({"name": "Hampers", "linkedCompaniesIds": [COMPANY]}, lambda b: len(b.deals) == 2),
    "deals.update": ({"id": DEAL, "attributes": {"amount": 9}}, lambda b: "amount" in b.deals[DEAL]["attributes"]),
    "deals.link": ({"id": DEAL, "linkContactIds": [2]}, lambda b: b.deals[DEAL]["linkedContactsIds"] == [1, 2]),
    "privacy.erase": ({"email": MIRA}, lambda b: not b.contact(MIRA)),
}
GATHERING = {"privacy.export"}  # It takes many requests, and has a file of its own.
UNDOING = {"contacts.undo"}  # It needs an earlier edit, and is tested with the undoing of runs.
NOT_DESCRIBED = {"events.list"}  # Newer than the published file.


@pytest.fixture
def world(world):
    world.brevo.add_contact(MIRA, {"CITY": "Lyon"}, [2])
    world.brevo.add_contact(NOOR)
    world.brevo.takes_anonymous_orders = True
    for path, body in {
        "/companies": {"name": "Acme"},
        "/crm/deals": {"name": "Renewal", "linkedContactsIds": [1]},
        "/emailCampaigns": DRAFT,
        "/products": {"id": "tea", "name": "Sencha"},
        "/orders/status": ORDER | {"products": [{"productId": "tea", "price": 9, "quantity": 1}]},
        "/smtp/email": EMAIL,
        "/transactionalSMS/send": SMS,
        "/events": EVENT,
    }.items():
        request = httpx.Request("POST", f"https://brevo.test/v3{path}", json=body, headers={"api-key": "sandbox-key"})
        assert world.brevo.handle(request).is_success
    world.brevo.requests.clear()
    return world


def prepare(world, action):
    if action == "campaigns.cancel":
        world.brevo.campaigns[1].update(status="queued", scheduledAt="2030-03-01T19:00:00.000+02:00")


def test_every_action_has_a_case_a_description_and_a_schema():
    assert (READ_CASES.keys() | GATHERING, WRITE_CASES.keys() | UNDOING) == (BREVO.reads.keys(), BREVO.writes.keys())
    for action in (BREVO.reads | BREVO.writes).values():
        assert action.__doc__ and len(description_of(action)) <= 120
        assert input_schema(action)["additionalProperties"] is False


@pytest.mark.parametrize("action", READ_CASES)
def test_a_read_is_one_request(world, action):
    content, expected = READ_CASES[action]
    assert expected in str(world.call("brevo_read", action=action, input=content)["data"])
    assert [request.method for request in world.brevo.requests] == ["GET"]


@pytest.mark.parametrize("action", WRITE_CASES)
def test_a_write_is_shown_and_then_made_once_even_if_its_reply_is_lost(world, action):
    prepare(world, action)
    content, is_done = WRITE_CASES[action]
    proposal_id = world.propose(action, content)
    assert 'class="note warn">There is no preview' not in world.browser.get(world.link(proposal_id)).text
    world.decide(proposal_id)
    assert not is_done(world.brevo) and not world.writes

    def lose_the_reply():
        raise httpx.ReadTimeout("The reply was lost")

    world.at_write(1, lose_the_reply)
    status = world.call("brevo_apply", proposal_id=proposal_id)["status"]
    makes_another = action in ("sms.send", "campaigns.test") or (".create" in action and "attributes" not in action)
    assert status == ("unknown" if makes_another else "applied")
    assert is_done(world.brevo)


@pytest.mark.parametrize("action", [*READ_CASES, *WRITE_CASES])
def test_an_actions_requests_are_as_brevo_describes_them(world, action):
    prepare(world, action)
    checked = validate_all_brevo_requests(world)
    if action in BREVO.reads:
        world.call("brevo_read", action=action, input=READ_CASES[action][0])
    else:
        proposal_id = world.approved(action, WRITE_CASES[action][0])
        assert world.call("brevo_apply", proposal_id=proposal_id)["status"] == "applied"
        read_back = action == "contacts.updateMany"
        assert world.writes == [world.brevo.requests[-1 - read_back]]
    assert len(world.brevo.requests) - len(checked) == (action in NOT_DESCRIBED)


@pytest.mark.parametrize(
    ("action", "content", "named"),
    [
        ("contacts.update", {"identifier": 1, "emailBlacklisted": False}, "emailBlacklisted"),
        ("contacts.update", {"identifier": 1, "listIds": [2], "forceMerge": True}, "forceMerge"),
        ("contacts.update", {"identifier": 1}, "needs `attributes`"),
        ("contacts.delete", {"identifier": True}, "address or a contact's id"),
        ("contacts.blocklist", {"identifier": 1, "emailBlacklisted": False}, "emailBlacklisted"),
        ("contacts.blocklist", {"identifier": 1, "smsBlacklisted": False}, "smsBlacklisted"),
        ("events.create", EVENT | {"contact_properties": {"email": NOOR}}, "must not hold EMAIL"),
        ("events.create", EVENT | {"identifiers": {"ext_id": "7", "email_id": NOOR}}, "exactly one"),
        ("campaigns.create", DRAFT | {"scheduledAt": "2030-01-01T00:00:00Z"}, "scheduledAt"),
        ("campaigns.schedule", {"campaignId": 1, "scheduledAt": "2030-01-01T09:00"}, "with its zone"),
        ("campaigns.update", {"campaignId": 1, "scheduledAt": "2030-01-01T00:00:00Z"}, "scheduledAt"),
        ("campaigns.update", {"campaignId": 1, "recipients": {"exclusionListIds": [3]}}, "replaces them all"),
        ("lists.update", {"listId": 2, "name": "New", "folderId": 1}, "one at a time"),
        ("email.send", EMAIL | {"templateId": 1}, "or else"),
        ("lists.addMembers", {"listId": 2, "ids": list(range(1, 5002))}, "5000"),
        ("lists.removeMembers", {"listId": 2, "all": True}, "'all'"),
        ("deals.update", {"id": DEAL, "linkedContactsIds": [1]}, "linkedContactsIds"),
    ],
)
def test_an_input_that_could_do_unseen_harm_is_refused(world, action, content, named):
    assert named in world.refusal("brevo_propose", action=action, input=content).message


def read_to_the_end(world, action, content, name):
    records, was_cut = [], False
    while content is not None:
        result = world.call("brevo_read", action=action, input=content)
        records, was_cut = records + result["data"][name], was_cut or result["truncated"]
        content = result.get("next_input")
    return records, was_cut


@pytest.mark.parametrize("padding", [0, 900])
@pytest.mark.parametrize(("action", "kept"), [("companies.list", "companies"), ("deals.list", "deals")])
def test_paging_gives_each_company_and_deal_once_even_when_pages_are_cut(world, action, kept, padding):
    setattr(world.brevo, kept, {n: {"id": n, "attributes": {"note": "x" * padding}} for n in range(101)})
    records, was_cut = read_to_the_end(world, action, {"sort": "asc"}, "items")
    assert ([record["id"] for record in records], was_cut) == (list(range(101)), bool(padding))


def test_contacts_page_by_offset(world):
    world.brevo.add_contact("third@example.com")
    records, _ = read_to_the_end(world, "contacts.list", {"limit": 2, "fields": ["id"]}, "contacts")
    assert records == [{"id": 3}, {"id": 2}, {"id": 1}]


def test_a_reply_that_has_no_pages_can_be_read_on_past_the_cap(world):
    for number in range(500):
        world.brevo.add_attribute(f"EXTRA_{number}", "text")
    records, was_cut = read_to_the_end(world, "attributes.list", {}, "attributes")
    assert was_cut and [record["name"] for record in records] == list(world.brevo.attributes)


def test_the_account_is_shown_without_its_tracker_key(world):
    reply = {"email": "ops@shop.example", "marketingAutomation": {"enabled": True, "key": "tracker"}}
    world.on_request = lambda request, carry_out: httpx.Response(200, json=reply)
    assert world.call("brevo_read", action="account.get")["data"] == reply | {"marketingAutomation": {"enabled": True}}


def test_a_product_keeps_the_fields_that_an_upsert_leaves_out(world):
    whole = {"id": "a/b", "name": "Pot", "price": 30, "stock": 0, "categories": ["ware"], "metaInfo": {"size": "1 l"}}
    world.approved("products.upsert", whole)
    world.approved("products.upsert", {"id": "a/b", "price": 25})
    world.call("brevo_apply")
    assert {name: world.brevo.products["a/b"][name] for name in whole} == whole | {"price": 25}


def test_an_attribute_of_the_same_name_and_another_type_is_not_taken_for_ours(world):
    world.approved("attributes.create", {"attributeName": "CITY", "type": "date"})
    assert world.call("brevo_apply")["stopped"]["status"] == "failed"


@pytest.mark.parametrize(
    "change",
    [{"subject": "Other"}, {"htmlContent": "Other"}, {"sender": {"id": 2}}, {"recipients": {"lists": [3]}}],
    ids=lambda change: next(iter(change)),
)
@pytest.mark.parametrize("action", ["campaigns.send", "campaigns.schedule", "campaigns.test", "email.send"])
def test_content_that_changed_after_approval_is_not_sent(world, action, change):
    proposal_id = world.approved(action, WRITE_CASES[action][0])
    (world.brevo.templates if action == "email.send" else world.brevo.campaigns)[1].update(change)
    assert world.call("brevo_apply")["stopped"]["status"] == "failed"
    assert (world.proposal(proposal_id)["history"][-1]["code"], world.writes) == ("content_changed", [])


def test_a_campaigns_name_tests_and_statistics_may_change_after_approval(world):
    world.approved("campaigns.send", {"campaignId": 1})
    world.brevo.campaigns[1].update(name="Other", testSent=True, statistics={}, modifiedAt="later")
    world.call("brevo_apply")
    assert world.brevo.campaigns_sent == [1]


def test_a_campaign_that_someone_else_sent_is_a_failure_and_not_our_success(world):
    world.approved("campaigns.send", {"campaignId": 1})
    world.brevo.campaigns[1]["status"] = "sent"
    assert (world.call("brevo_apply")["stopped"]["status"], world.writes) == ("failed", [])


def test_a_campaign_that_changes_while_its_scheduling_is_in_doubt_needs_a_person(world):
    world.approved("campaigns.schedule", WRITE_CASES["campaigns.schedule"][0])
    world.brevo.fail("PUT", "/emailCampaigns", lose_reply=True)

    def edit_after_the_write(request, carry_out):
        if world.writes:
            world.brevo.campaigns[1]["subject"] = "Other"
        return carry_out()

    world.on_request = edit_after_the_write
    assert world.call("brevo_apply")["stopped"]["status"] == "unknown"
