"""Erasing a person, from Brevo and from Syncward's own records."""

from typing import Any

from pydantic import Field

from syncward.connectors.brevo.action import Attempt, Preview, Write
from syncward.connectors.brevo.actions.contact_values import delete_contact, find_contact, has_opted_out, who_is
from syncward.connectors.brevo.actions.erased import Traces
from syncward.connectors.brevo.attributes import PHONE_ATTRIBUTES
from syncward.connectors.brevo.client import Brevo
from syncward.core.clock import iso
from syncward.core.models import Email


class Erase(Write):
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
        attempt.erased.record(self.email)
        contact = find_contact(brevo, self.email)
        if contact and has_opted_out(contact):
            attempt.erased.record_opt_out(self.email)
        # The contact goes last: it is the only link to their phone and id, which a repeat would need again.
        receipt = attempt.forget(self._traces(contact))
        if contact:
            delete_contact(brevo, contact)
        outcome = "deleted" if contact else "gone" if attempt.in_doubt else "not_found"
        return receipt | {"contact": outcome, "erased_at": iso(brevo.context.table.clock.now())}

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
        held = contact.get("attributes") or {}
        phones = tuple(str(held[name]) for name in PHONE_ATTRIBUTES if held.get(name))
        return Traces(self.email, phones, contact["id"], held.get("EXT_ID") or None)


ACTIONS = (Erase,)
