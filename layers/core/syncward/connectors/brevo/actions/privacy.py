"""Erasing a person, from Brevo and from Syncward's own records."""

from typing import Any

from pydantic import Field

from syncward.connectors.actions import Attempt, Preview, Traces
from syncward.connectors.brevo.action import BrevoWrite
from syncward.connectors.brevo.actions.contact_values import delete_contact, find_contact, has_opted_out, who_is
from syncward.connectors.brevo.attributes import PHONE_ATTRIBUTES
from syncward.connectors.brevo.client import Brevo
from syncward.core.clock import iso
from syncward.core.models import Email

_ID_FIELDS = ("identifier", "ids", "contact_id", "linkedContactsIds", "linkContactIds", "unlinkContactIds")


class Erase(BrevoWrite):
    """Erase a person for good: their contact, and every stored input that names them. No sync brings them back."""

    action = "privacy.erase"
    risk = "high"
    when_in_doubt = "repeat"
    only_withdraws = True
    warning = "This cannot be undone. Open proposals that name this person are cancelled."

    email: Email = Field(description="Their phone and id are taken from the contact")

    def summary(self) -> str:
        return f"Erase {self.email} for good"

    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        attempt.erasures.record(self.email)
        contact = find_contact(brevo, self.email)
        if contact and has_opted_out(contact):
            attempt.erasures.record_opt_out(self.email)
        # The contact goes last: it is the only link to their phone and id, which a repeat would need again.
        receipt = attempt.erasures.erase_inputs(self._traces(contact))
        if contact:
            delete_contact(brevo, contact)
            outcome = "deleted"
        else:
            outcome = "gone" if attempt.in_doubt else "not_found"
        return receipt | {"contact": outcome, "erased_at": iso(brevo.context.now())}

    def preview(self, brevo: Brevo) -> Preview:
        contact = find_contact(brevo, self.email)
        preview = Preview()
        preview.facts["In Brevo"] = f"{who_is(contact)} is deleted" if contact else "There is no such contact"
        preview.facts["In Syncward"] = "Every input, reason and comment that names them is erased"
        preview.facts["Afterwards"] = "No sync puts this address into Brevo again"
        if contact and has_opted_out(contact):
            preview.warnings.append(
                "They have opted out, and Brevo forgets that with the contact. Syncward remembers it, "
                "but an import made by other means could subscribe them again."
            )
        return preview

    def _traces(self, contact: dict[str, Any] | None) -> Traces:
        if not contact:
            return Traces(self.email)
        attributes = contact.get("attributes") or {}
        phones = tuple(str(attributes[name]) for name in PHONE_ATTRIBUTES if attributes.get(name))
        ids = dict.fromkeys(_ID_FIELDS, contact["id"]) | dict.fromkeys(("ext_id", "EXT_ID"), attributes.get("EXT_ID"))
        return Traces(self.email, phones, ids)


ACTIONS = (Erase,)
