"""What a campaign's recipients did with it, and the export that tells."""

import csv
import io
from collections.abc import Callable, Iterable
from datetime import datetime

from .account import Account
from .contact_book import Contact
from .protocol import ACCOUNT_ZONE, Call, Json, Reply, invalid, not_found, parse_timestamp, required, timestamp
from .routes import Routes
from .webhooks import announce

routes = Routes()

Events = dict[str, float]  # When each thing first happened, under the name that a contact's statistics give it.

# Brevo does not document the file. Its columns, semicolons, byte order mark and dates are as its users report them.
HEADER = (
    "Campaign ID;Campaign Name;Email_ID;Send_Date;Delivered_Date;Open_Date;Total Opens;Total Apple MPP Opens;"
    "Unsubscribe_Date;Hard_Bounce_Date;Hard_Bounce_Reason;Soft_Bounce_Date;Soft_Bounce_Reason;Open_IP;Click_IP;"
    "Unsubscribe_IP;Clicked_Links_Count;Complaint_date"
)
DATE_COLUMNS = {
    "Send_Date": "messagesSent",
    "Delivered_Date": "delivered",
    "Open_Date": "opened",
    "Unsubscribe_Date": "unsubscriptions",
    "Hard_Bounce_Date": "hardBounces",
    "Soft_Bounce_Date": "softBounces",
}
COUNTERS = {
    "delivered": ("delivered",),
    "opened": ("viewed", "uniqueViews", "trackableViews"),
    "clicked": ("clickers", "uniqueClicks"),
    "hardBounces": ("hardBounces",),
    "softBounces": ("softBounces",),
    "unsubscriptions": ("unsubscriptions",),
    "complaints": ("complaints",),
}
BLOCKLISTING = {
    "unsubscriptions": "unsubscribed",
    "hardBounces": "hardBounce",
    "complaints": "spam",
}  # With its webhook.
STATISTICS_SECONDS = 90 * 86_400
RECIPIENT_TYPES: dict[str, Callable[[Events], bool]] = {
    "all": lambda events: True,
    "openers": lambda events: "opened" in events,
    "nonOpeners": lambda events: "opened" not in events,
    "clickers": lambda events: "clicked" in events,
    "nonClickers": lambda events: "clicked" not in events,
    "softBounces": lambda events: "softBounces" in events,
    "hardBounces": lambda events: "hardBounces" in events,
    "unsubscribed": lambda events: "unsubscriptions" in events,
}
LINK = "https://shop.example/"
ADDRESS = "192.0.2.7"


def deliver(account: Account, campaign_id: int, audience: Iterable[Contact]) -> None:
    now = account.now()
    account.recipients[campaign_id] = {
        contact.email: {"messagesSent": now, "delivered": now} for contact in audience if contact.email
    }


def record_event(account: Account, campaign_id: int, email: str, event: str) -> None:
    events = account.recipients[campaign_id][email.lower()]
    if event in events:
        return
    counters = account.campaigns[campaign_id]["statistics"]["globalStats"]
    events[event] = account.now()
    for name in COUNTERS[event]:
        counters[name] += 1
    if event in ("hardBounces", "softBounces") and events.pop("delivered", None) is not None:
        counters["delivered"] -= 1
    contact = account.book.holder("email", email.lower())
    if contact and event in BLOCKLISTING:
        blocklist(account, contact, BLOCKLISTING[event])


def blocklist(account: Account, contact: Contact, webhook: str) -> None:
    contact.email_blacklisted = True
    account.book.touch(contact, account.now() if account.opt_out_moves_modified_at else contact.modified_at)
    announce(account, webhook, contact)


def statistics_of(account: Account, contact: Contact, call: Call) -> Json:
    """Of the last 90 days, or of the days that are asked for."""
    start, end = account.now() - STATISTICS_SECONDS, account.now()
    if "startDate" in call.query or "endDate" in call.query:
        start, end = (parse_timestamp(f"{call.query.get(name)}T00:00:00Z", name) for name in ("startDate", "endDate"))
        if not start <= end <= min(account.now(), start + STATISTICS_SECONDS):
            raise invalid("The dates must be past, and 90 days apart at most")
        end += 86_400
    statistics: Json = {}
    for campaign_id, recipients in account.recipients.items():
        for event, at in recipients.get(contact.email or "", {}).items():
            if not start <= at <= end:
                continue
            entry: Json = {"campaignId": campaign_id, "eventTime": timestamp(at)}
            if event == "opened":
                entry |= {"count": 1, "ip": ADDRESS}
            elif event == "clicked":
                link = {"count": 1, "eventTime": timestamp(at), "ip": ADDRESS, "url": LINK}
                entry = {"campaignId": campaign_id, "links": [link]}
            statistics.setdefault(event, []).append(entry)
    if "unsubscriptions" in statistics:
        statistics["unsubscriptions"] = {"userUnsubscription": statistics["unsubscriptions"], "adminUnsubscription": []}
    return statistics


@routes.on("POST", "/emailCampaigns/{}/exportRecipients")
def export_recipients(account: Account, call: Call) -> Reply:
    campaign = account.campaigns.get(call.path_id)
    if campaign is None:
        raise not_found("Campaign ID does not exist")
    is_wanted = RECIPIENT_TYPES.get(required(call.body, "recipientsType", str))
    if is_wanted is None:
        raise invalid("recipientsType is not valid")

    def write_file(process: Json) -> None:
        path = f"/exports/{process['id']}.csv"
        account.import_reports[path] = _file(account, campaign, is_wanted)
        process["export_url"] = (account.export_origin or call.origin) + path

    return Reply(202, {"processId": account.start_process("CAMPAIGN_USER_DETAILS", write_file)})


def _file(account: Account, campaign: Json, is_wanted: Callable[[Events], bool]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, HEADER.split(";"), delimiter=";")
    writer.writeheader()
    for email, events in sorted(account.recipients.get(campaign["id"], {}).items()):
        if is_wanted(events):
            row = {"Campaign ID": campaign["id"], "Campaign Name": campaign["name"], "Email_ID": email}
            row |= {column: _date(events[event]) for column, event in DATE_COLUMNS.items() if event in events}
            row |= {"Total Opens": int("opened" in events), "Clicked_Links_Count": int("clicked" in events)}
            writer.writerow(row)
    return "\ufeff" + text.getvalue()


def _date(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, ACCOUNT_ZONE).strftime("%d-%m-%Y %H:%M:%S")
