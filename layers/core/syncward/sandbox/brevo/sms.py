"""Transactional SMS. Nothing deduplicates a send, so a repeated call is a second message."""

import math
import re

from .account import Account
from .protocol import Call, Json, Reply, array, invalid, missing, optional, required, timestamp
from .routes import Routes

routes = Routes()

RECIPIENT = re.compile(r"\+?[0-9]{6,15}")
SENDER_NAME = re.compile(r"[A-Za-z0-9]{1,11}|[0-9]{1,15}")


def _tags(body: Json) -> list[str]:
    return [body["tag"]] if isinstance(body.get("tag"), str) else array(body, "tag", str, at_most=10)


def _send(account: Account, body: Json) -> tuple[int, int]:
    """Return the message's id and the number of parts it was split into."""
    recipient = required(body, "recipient", str)
    if not RECIPIENT.fullmatch(recipient):
        raise invalid("Invalid telephone number")
    if not SENDER_NAME.fullmatch(required(body, "sender", str)):
        raise invalid("sender may be 11 letters and digits, or 15 digits, at most")
    content = optional(body, "content", str) or ""
    if not content and not optional(body, "templateId", int):
        raise missing("content or templateId")
    tags = _tags(body)
    parts = 1 if len(content) <= 160 else math.ceil(len(content) / 153)
    account.spend(parts)
    message_id = account.next_serial()
    account.sms.append(body)
    entry = {"phoneNumber": recipient.lstrip("+"), "messageId": str(message_id), "date": timestamp(account.now())}
    account.log("sms", entry | {"tags": tags})
    return message_id, parts


@routes.on("POST", "/transactionalSMS/send")
def send_sms(account: Account, call: Call) -> Reply:
    message_id, _ = _send(account, call.body)
    return Reply(201, {"messageId": message_id})


@routes.on("POST", "/transactionalSMS/sms")
def send_sms_and_report_credits(account: Account, call: Call) -> Reply:
    message_id, parts = _send(account, call.body)
    answer = {"reference": f"sms{message_id:08d}", "messageId": message_id, "smsCount": parts, "usedCredits": parts}
    return Reply(201, answer if account.credits is None else answer | {"remainingCredits": account.credits})


@routes.on("GET", "/transactionalSMS/statistics/events")
def list_sms_events(account: Account, call: Call) -> Reply:
    tags = set(call.values("tags"))
    phone = call.query.get("phoneNumber", "").lstrip("+")
    events = [
        {name: value for name, value in entry.items() if name != "tags"}
        | {"event": event, "tag": ",".join(entry["tags"])}
        for entry in account.logged("sms")
        if phone in ("", entry["phoneNumber"]) and (not tags or tags.intersection(entry["tags"]))
        for event in ("accepted", "delivered")
        if call.query.get("event", event) == event
    ]
    return Reply(200, {"events": call.page(events, 50, 100)})
