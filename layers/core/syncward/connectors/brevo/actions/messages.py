"""What transactional email and campaigns share: people, and content that is kept in Brevo."""

from typing import Any

from pydantic import Field

from syncward.connectors.actions import Preview
from syncward.connectors.brevo.action import refused
from syncward.connectors.brevo.client import Brevo
from syncward.core.models import Email, Strict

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


class Person(Strict):
    email: Email
    name: str | None = Field(None, max_length=70)


def read_template(brevo: Brevo, template_id: int) -> dict[str, Any]:
    if not (template := brevo.find(f"/smtp/templates/{template_id}")):
        raise refused("no_such_template", "Brevo has no template with that id. templates.list has them all.")
    return dict(template)


def bound_part(stored: dict[str, Any]) -> dict[str, Any]:
    return {name: stored[name] for name in _BOUND if stored.get(name)}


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


def _written(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_written, value))
    if isinstance(value, dict):
        address = value.get("email") or f"sender {value.get('id')}"
        return f"{value['name']} <{address}>" if value.get("name") else str(address)
    return str(value or "")
