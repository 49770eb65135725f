"""What transactional email and campaigns share: people, and content that is kept in Brevo."""

import re
from typing import Any

from pydantic import Field

from syncward.connectors.actions import Preview, StandIns
from syncward.connectors.brevo.action import refused
from syncward.connectors.brevo.client import Brevo
from syncward.core.errors import ProviderError
from syncward.core.markup import plain_text
from syncward.core.models import Email, Strict
from syncward.core.text import shortened

EXCERPT_CHARACTERS = 300

# All that decides what is sent, from whom and to whom. Names, statuses and statistics change without harm.
_BOUND = (
    *("subject", "abTesting", "subjectA", "subjectB", "previewText"),
    *("htmlContent", "header", "footer", "attachmentUrl", "attachmentFile"),
    *("sender", "replyTo", "toField", "recipients"),
)
_ENVELOPE = {
    "to": "To",
    "replyTo": "Reply to",
    "subject": "Subject",
    "subjectA": "Subject A",
    "subjectB": "Subject B",
    "previewText": "Inbox text",
    "attachmentUrl": "Attachment",
    "attachmentFile": "Attached file",
}
_EDITABLE = {"name": "Name", "sender": "From", **_ENVELOPE, "isActive": "Switched on", "tag": "Tag"}
# Brevo takes a campaign's recipients under these names, and gives them back under others.
_RECIPIENTS = {"listIds": "lists", "segmentIds": "segments", "exclusionListIds": "exclusionLists"}


class Person(Strict):
    email: Email
    name: str | None = Field(None, max_length=70)


def read_template(brevo: Brevo, template_id: int) -> dict[str, Any]:
    if not (template := brevo.find(f"/smtp/templates/{template_id}")):
        raise refused("no_such_template", "Brevo has no template with that id. templates.list has them all.")
    return dict(template)


def bound_part(stored: dict[str, Any]) -> dict[str, Any]:
    return {name: stored[name] for name in _BOUND if stored.get(name)}


def comparable_part(bound: Any, stand_ins: StandIns) -> dict[str, Any]:
    """Without what Brevo fills in by itself, and with a stand-in for each list that the chain created."""
    part = {name: value for name, value in bound.items() if not _is_default(value)}
    if sender := part.get("sender"):
        part["sender"] = {"email": str(sender.get("email")).lower(), "name": sender.get("name")}
        if part.get("replyTo") == part["sender"]["email"]:
            del part["replyTo"]
    recipients = {}
    for kind, ids in part.get("recipients", {}).items():
        if ids and kind in ("lists", "exclusionLists"):
            recipients[kind] = sorted({str(stand_ins.get(("lists.create", one), one)) for one in ids})
        elif ids:
            recipients[kind] = sorted(set(map(str, ids)))
    return part | {"recipients": recipients}


def as_stored(brevo: Brevo, body: dict[str, Any]) -> dict[str, Any]:
    """A write's fields, as Brevo will give them back."""
    stored = dict(body)
    if "templateName" in stored:
        stored["name"] = stored.pop("templateName")
    if "recipients" in stored:
        stored["recipients"] = {_RECIPIENTS[name]: ids for name, ids in stored["recipients"].items()}
    if (sender := stored.get("sender")) and not sender.get("name"):
        stored["sender"] = sender | {"name": (_senders(brevo) or {}).get(sender["email"], {}).get("name")}
    return stored


def sender_warnings(brevo: Brevo, sender: Person | None) -> list[str]:
    if sender is None or (senders := _senders(brevo)) is None or senders.get(sender.email, {}).get("active"):
        return []
    return [f"{sender.email} is not one of the account's active senders, so this will probably fail."]


def edit_preview(stored: dict[str, Any], changes: dict[str, Any]) -> Preview:
    """The message as it will be, and what differs from now."""
    preview = message_preview(stored | changes)
    for name, label in _EDITABLE.items():
        if name in changes:
            preview.changes.append((label, _written(stored.get(name)), _written(changes[name])))
    if "htmlContent" in changes:
        preview.facts["Content"] = "Replaced by the message below"
    return preview


def message_preview(message: dict[str, Any]) -> Preview:
    """From a template, a campaign or an input, which all use the same field names."""
    envelope = {label: _written(message.get(name)) for name, label in ({"sender": "From"} | _ENVELOPE).items()}
    # Brevo's own header and footer are given by name, such as [DEFAULT_HEADER].
    parts = (str(message.get(name) or "") for name in ("header", "htmlContent", "footer"))
    html = "".join(part for part in parts if part not in ("[DEFAULT_HEADER]", "[DEFAULT_FOOTER]"))
    return Preview(
        envelope={label: text for label, text in envelope.items() if text and text != "[DEFAULT_REPLY_TO]"},
        html=html or None,
        text=message.get("textContent"),
    )


def excerpt(html: str) -> str:
    return shortened(" ".join(plain_text(html).split()), EXCERPT_CHARACTERS)


def _senders(brevo: Brevo) -> dict[str, dict[str, Any]] | None:
    """None if they cannot be read, which is no reason to show no preview at all."""
    try:
        senders = brevo.get("/senders").get("senders") or ()
    except ProviderError:
        return None
    return {str(sender.get("email")).lower(): sender for sender in senders}


def _is_default(value: object) -> bool:
    return isinstance(value, str) and bool(re.fullmatch(r"\[DEFAULT_[A-Z_]+\]", value))


def _written(value: Any) -> str:
    if isinstance(value, bool):
        return "Yes" if value else "No"
    if isinstance(value, list):
        return ", ".join(map(_written, value))
    if isinstance(value, dict):
        address = value.get("email") or f"sender {value.get('id')}"
        return f"{value['name']} <{address}>" if value.get("name") else str(address)
    return str(value or "")
