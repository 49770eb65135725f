"""Transactional email: templates, sending and the logs."""

import re
import uuid

from .account import Account, Job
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
    out_of_range,
    parse_timestamp,
    required,
    required_array,
    timestamp,
)
from .routes import Routes

routes = Routes()

KEY_SECONDS = 30 * 60
UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


def find_template(account: Account, template_id: int) -> Json:
    if template_id not in account.templates:
        raise not_found("Template ID does not exist")
    return account.templates[template_id]


@routes.on("GET", "/smtp/templates")
def list_templates(account: Account, call: Call) -> Reply:
    active = {"true": True, "false": False}.get(call.query.get("templateStatus", ""))
    templates = [template for template in account.templates.values() if active in (None, template["isActive"])]
    return call.listing("templates", templates, 50, 1000)


@routes.on("GET", "/smtp/templates/{}")
def get_template(account: Account, call: Call) -> Reply:
    return Reply(200, find_template(account, call.path_id))


@routes.on("POST", "/smtp/templates")
def create_template(account: Account, call: Call) -> Reply:
    """Assumed: it starts inactive unless the call says otherwise."""
    for name in ("templateName", "subject", "htmlContent"):
        required(call.body, name, str)
    required(call.body, "sender", dict)
    template_id = max(account.templates, default=0) + 1
    blank = {
        "id": template_id,
        "isActive": False,
        "testSent": False,
        "replyTo": "[DEFAULT_REPLY_TO]",
        "toField": "",
        "tag": "",
        "createdAt": timestamp(account.now()),
    }
    account.templates[template_id] = blank | _template_fields(account, call.body)
    return Reply(201, {"id": template_id})


@routes.on("PUT", "/smtp/templates/{}")
def update_template(account: Account, call: Call) -> Reply:
    find_template(account, call.path_id).update(_template_fields(account, call.body))
    return Reply(204)


def _template_fields(account: Account, body: Json) -> Json:
    fields: Json = {name: optional(body, name, str) for name in ("subject", "htmlContent", "replyTo", "toField", "tag")}
    fields["name"] = optional(body, "templateName", str)
    fields["isActive"] = optional(body, "isActive", bool)
    fields["modifiedAt"] = timestamp(account.now())
    if fields["htmlContent"] is not None and len(fields["htmlContent"]) <= 10:
        raise invalid("htmlContent must have more than 10 characters")
    if wanted := optional(body, "sender", dict):
        sender = account.sender(wanted)
        fields["sender"] = sender | {"id": str(sender["id"])}
    return {name: value for name, value in fields.items() if value is not None}


@routes.on("POST", "/smtp/email")
def send_email(account: Account, call: Call) -> Reply:
    body = call.body
    headers = optional(body, "headers", dict) or {}
    # Assumed: an attempt that is then refused still uses up its key.
    _use_key(account, optional(headers, "idempotencyKey", str) or optional(headers, "IdempotencyKey", str))
    summary = _summary(account, body)
    messages = {f"<{account.next_serial()}@smtp-relay.shop.example>": to for to in _recipients(account, body)}
    answer: Json = (
        {"messageIds": list(messages)} if body.get("messageVersions") else {"messageId": next(iter(messages))}
    )
    scheduled = optional(body, "scheduledAt", str)
    due_at = parse_timestamp(scheduled, "scheduledAt") if scheduled else None
    if headers.get("X-Sib-Sandbox") == "drop":
        return Reply(201, answer)
    account.spend(sum(map(len, messages.values())))

    def deliver() -> None:
        account.emails.append(body)
        for message_id, emails in messages.items():
            for email in emails:
                entry = {"email": email, "messageId": message_id, "uuid": str(uuid.UUID(int=account.next_serial()))}
                account.log("email", summary | entry | {"date": timestamp(account.now())})

    if due_at is not None:
        account.jobs.append(Job(due_at, deliver))
        return Reply(202, answer)
    deliver()
    return Reply(201, answer)


def _use_key(account: Account, key: str | None) -> None:
    if key is None:
        return
    if not UUID.fullmatch(key):
        raise invalid("idempotencyKey must be a UUID")
    now = account.now()
    if now < account.idempotency_keys.get(key, now):
        raise Refusal(400, "duplicate_parameter", "Email for the idempotency key has already been processed")
    account.idempotency_keys[key] = now + KEY_SECONDS


def _summary(account: Account, body: Json) -> Json:
    """Check the content, and keep what the logs show of it."""
    summary: Json = {"tags": array(body, "tags", str)}
    if template_id := optional(body, "templateId", int):
        summary["templateId"] = template_id
        body = find_template(account, template_id) | {name: value for name, value in body.items() if value}
    summary["from"] = account.sender(required(body, "sender", dict))["email"]
    summary["subject"] = required(body, "subject", str)
    if not (optional(body, "htmlContent", str) or optional(body, "textContent", str)):
        raise missing("htmlContent or textContent")
    return summary


def _recipients(account: Account, body: Json) -> list[list[str]]:
    messages = []
    for version in array(body, "messageVersions", dict) or [body]:
        people = required_array(version, "to", dict, at_most=99) + array(version, "cc", dict)
        messages.append([account.accepted_email(one.get("email")) for one in people + array(version, "bcc", dict)])
    if sum(map(len, messages)) > 2000:
        raise out_of_range("A call may have 2000 recipients at most")
    return messages


def _logged(account: Account, call: Call) -> list[Json]:
    entries = account.logged("email")
    for name in ("email", "messageId", "templateId"):
        if name in call.query:
            entries = [entry for entry in entries if str(entry.get(name)) == call.query[name].lower()]
    return entries


@routes.on("GET", "/smtp/emails")
def list_emails(account: Account, call: Call) -> Reply:
    if call.query.keys().isdisjoint(("email", "messageId", "templateId")):
        raise missing("email, messageId or templateId")
    return call.listing("transactionalEmails", _logged(account, call), 500, 1000)


@routes.on("GET", "/smtp/statistics/events")
def list_email_events(account: Account, call: Call) -> Reply:
    tags = set(call.values("tags"))
    events = [
        {name: value for name, value in entry.items() if name not in ("tags", "uuid")}
        | {"event": event, "tag": ",".join(entry["tags"])}
        for entry in _logged(account, call)
        for event in ("requests", "delivered")
        if call.query.get("event", event) == event and (not tags or tags.intersection(entry["tags"]))
    ]
    return Reply(200, {"events": call.page(events, 2500, 5000)})
