"""Email campaigns: drafts, schedules and sends."""

from .account import Account, Job
from .contacts import in_segment
from .emails import find_template
from .engagement import deliver
from .protocol import (
    Call,
    Json,
    Refusal,
    Reply,
    array,
    invalid,
    missing,
    not_found,
    optional,
    parse_timestamp,
    required,
    timestamp,
)
from .routes import Routes

routes = Routes()

SIX_MONTHS_SECONDS = 181 * 86_400
TEXT_FIELDS = ("name", "subject", "previewText", "htmlContent", "replyTo", "toField", "tag", "header", "footer")
RECIPIENT_FIELDS = {"listIds": "lists", "exclusionListIds": "exclusionLists", "segmentIds": "segments"}
UNUSED_COUNTERS = (
    "uniqueClicks",
    "clickers",
    "complaints",
    "softBounces",
    "hardBounces",
    "uniqueViews",
    "trackableViews",
    "unsubscriptions",
    "viewed",
)


def _statistics(sent: int) -> Json:
    return {
        "globalStats": dict.fromkeys(UNUSED_COUNTERS, 0) | {"sent": sent, "delivered": sent},
        "campaignStats": [],
        "mirrorClick": 0,
        "remaining": 0,
        "linksStats": {},
        "statsByDomain": {},
        "statsByDevice": {},
        "statsByBrowser": {},
    }


def _find(account: Account, call: Call) -> Json:
    if call.path_id not in account.campaigns:
        raise not_found("Campaign ID does not exist")
    return account.campaigns[call.path_id]


def _find_unsent(account: Account, call: Call) -> Json:
    campaign = _find(account, call)
    if campaign["status"] == "sent":
        raise Refusal(400, "campaign_sent", "The campaign has already been sent")
    if campaign["status"] == "in_process":
        raise Refusal(400, "campaign_processing", "The campaign is being sent")
    return campaign


def _edited(account: Account, campaign: Json, body: Json) -> Json:
    """A checked copy of the campaign with the body's fields in it."""
    campaign = campaign | {name: text for name in TEXT_FIELDS if (text := optional(body, name, str)) is not None}
    campaign["modifiedAt"] = timestamp(account.now())
    if sender := optional(body, "sender", dict):
        campaign["sender"] = account.sender(sender)
    if template_id := optional(body, "templateId", int):
        campaign["htmlContent"] = find_template(account, template_id)["htmlContent"]
    if optional(body, "htmlUrl", str):
        campaign["htmlContent"] = "<html><body><p>The sandbox fetches no htmlUrl.</p></body></html>"
    if recipients := optional(body, "recipients", dict):
        chosen = {read: list(array(recipients, sent, int)) for sent, read in RECIPIENT_FIELDS.items()}
        account.check_lists(chosen["lists"] + chosen["exclusionLists"])
        if any(segment not in account.segments for segment in chosen["segments"]):
            raise not_found("Segment ID does not exist")
        campaign["recipients"] = chosen
    if scheduled := optional(body, "scheduledAt", str):
        due_at = parse_timestamp(scheduled, "scheduledAt")
        if due_at < account.now():
            raise invalid("scheduledAt must be in the future")
        _check_ready(campaign)
        campaign |= {"status": "queued", "scheduledAt": timestamp(due_at)}
    return campaign


def _check_ready(campaign: Json) -> None:
    required(campaign, "subject", str)
    if not (campaign["recipients"]["lists"] or campaign["recipients"].get("segments")):
        raise missing("recipients")


def _send(account: Account, campaign: Json) -> None:
    recipients = campaign["recipients"]
    audience = [
        contact
        for contact in account.contacts.values()
        if contact.email
        and not contact.email_blacklisted
        and contact.list_ids.isdisjoint(recipients["exclusionLists"])
        and (contact.list_ids.intersection(recipients["lists"]) or (recipients.get("segments") and in_segment(contact)))
    ]
    account.spend(len(audience))
    deliver(account, campaign["id"], audience)
    campaign.update(status="sent", sentDate=timestamp(account.now()), statistics=_statistics(len(audience)))
    account.campaigns_sent.append(campaign["id"])


def _schedule(account: Account, campaign: Json) -> None:
    scheduled = campaign["scheduledAt"]

    def send_if_still_wanted() -> None:
        if campaign["status"] == "queued" and campaign["scheduledAt"] == scheduled:
            try:
                _send(account, campaign)
            except Refusal:
                campaign["status"] = "suspended"

    account.jobs.append(Job(parse_timestamp(scheduled, "scheduledAt"), send_if_still_wanted))


def _shown(campaign: Json, call: Call) -> Json:
    return campaign | {"htmlContent": ""} if call.query.get("excludeHtmlContent") == "true" else campaign


def _listed(account: Account, campaign: Json) -> Json:
    """Assumed: all of a campaign's events happen on the day that it is sent."""
    sent = campaign.get("sentDate")
    is_old = sent and parse_timestamp(sent, "sentDate") < account.now() - SIX_MONTHS_SECONDS
    return campaign | {"statistics": _statistics(0)} if is_old and not account.lists_all_statistics else campaign


@routes.on("GET", "/emailCampaigns")
def list_campaigns(account: Account, call: Call) -> Reply:
    # The filter is spelled in camel case, the status itself with an underscore.
    status = call.query.get("status", "").replace("inProcess", "in_process").replace("inReview", "in_review")
    campaigns = [
        _shown(_listed(account, campaign), call)
        for campaign in account.campaigns.values()
        if status in ("", campaign["status"])
    ]
    return call.listing("campaigns", campaigns, 50, 100)


@routes.on("GET", "/emailCampaigns/{}")
def get_campaign(account: Account, call: Call) -> Reply:
    return Reply(200, _shown(_find(account, call), call))


@routes.on("POST", "/emailCampaigns")
def create_campaign(account: Account, call: Call) -> Reply:
    body = call.body
    required(body, "name", str)
    required(body, "sender", dict)
    contents = [name for name in ("htmlContent", "htmlUrl", "templateId") if body.get(name)]
    if not contents:
        raise missing("htmlContent, htmlUrl or templateId")
    if len(contents) > 1:
        raise invalid("Only one of htmlContent, htmlUrl and templateId can be passed")
    blank = dict.fromkeys(TEXT_FIELDS, "") | {
        "id": max(account.campaigns, default=0) + 1,
        "type": "classic",
        "status": "draft",
        "testSent": False,
        "createdAt": timestamp(account.now()),
        "recipients": {read: [] for read in RECIPIENT_FIELDS.values()},
        "statistics": _statistics(0),
    }
    campaign = _edited(account, blank, body)
    account.campaigns[campaign["id"]] = campaign
    if body.get("scheduledAt"):
        _schedule(account, campaign)
    return Reply(201, {"id": campaign["id"]})


@routes.on("PUT", "/emailCampaigns/{}")
def update_campaign(account: Account, call: Call) -> Reply:
    campaign = _find_unsent(account, call)
    campaign.update(_edited(account, campaign, call.body))
    if call.body.get("scheduledAt"):
        _schedule(account, campaign)
    return Reply(204)


@routes.on("PUT", "/emailCampaigns/{}/status")
def set_status(account: Account, call: Call) -> Reply:
    """Assumed: only what is scheduled or going out can be suspended, so a repeat is refused."""
    campaign = _find(account, call)
    if required(call.body, "status", str) != "suspended":
        raise invalid("The sandbox can only suspend a campaign")
    if campaign["status"] == "sent":
        raise Refusal(400, "campaign_sent", "The campaign has already been sent")
    if campaign["status"] not in ("queued", "in_process"):
        raise invalid(f"suspended is an invalid status for a {campaign['status']} campaign")
    campaign.update(status="suspended", modifiedAt=timestamp(account.now()))
    return Reply(204)


@routes.on("POST", "/emailCampaigns/{}/sendNow")
def send_now(account: Account, call: Call) -> Reply:
    campaign = _find_unsent(account, call)
    _check_ready(campaign)
    _send(account, campaign)
    return Reply(204)


@routes.on("POST", "/emailCampaigns/{}/sendTest")
def send_test(account: Account, call: Call) -> Reply:
    campaign = _find(account, call)
    emails = [account.accepted_email(email) for email in array(call.body, "emailTo", str, at_most=50)]
    campaign["testSent"] = True
    account.campaign_tests.append({"id": campaign["id"], "emailTo": emails})
    return Reply(204)
