"""A person's rights: to see what Brevo and Syncward hold on them, and to have it erased."""

from typing import Any

from pydantic import Field

from syncward.connectors.actions import Attempt, Preview, Traces
from syncward.connectors.brevo.action import BrevoWrite
from syncward.connectors.brevo.actions.contact_values import delete_contact, find_contact, has_opted_out
from syncward.connectors.brevo.attributes import PHONE_ATTRIBUTES
from syncward.connectors.brevo.client import Brevo
from syncward.connectors.brevo.names import Names, who_is
from syncward.connectors.brevo.person import LOG_DAYS, sections_on
from syncward.connectors.person import Person, PersonExport
from syncward.core.clock import iso
from syncward.core.errors import Fault, ProviderError
from syncward.core.models import Email

_ID_FIELDS = ("identifier", "ids", "contact_id", "linkedContactsIds", "linkContactIds", "unlinkContactIds")
_NOT_REACHED = (
    "Their orders in Brevo, with any billing address and phone: Brevo's API cannot delete an order",
    "Brevo's logs of messages and events, and what companies and deals say of them",
    "Your sources, such as the shop and its exports, and backups of Syncward's store",
    "Stored inputs that give only their name, a former address or a misspelling",
)


class Erase(BrevoWrite):
    """Erase a person for good: their contact, and every stored input that names them. No sync brings them back."""

    action = "privacy.erase"
    gist = "erase a person"
    risk = "high"
    when_in_doubt = "repeat"
    only_withdraws = True
    stands_alone = True  # Its progress and its receipt are the proposal's own.
    warning = (
        "This cannot be undone. This person is taken out of open proposals, and those for them alone are cancelled."
    )

    email: Email = Field(description="Their phone and id are taken from the contact")

    def sentence(self, names: Names) -> str:
        return f"Erase {self.email} for good"

    def counts_in(self, response: Any) -> dict[str, int]:
        contact = "not_found" if response["contact"] == "not_found" else "deletes"
        return {contact: 1, "inputs_erased": response["inputs_erased"]}

    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        erasures = attempt.erasures
        erasures.record(self.email)
        if not (outcome := erasures.contact_outcome()):
            outcome = self._delete_contact(brevo, attempt)
            erasures.record_contact_outcome(outcome)
        # This can take several calls, so it comes last: the person must not stay mailable meanwhile.
        receipt = erasures.erase_inputs(self.email)
        return receipt | {"contact": outcome, "erased_at": iso(brevo.context.now()), "not_reached": list(_NOT_REACHED)}

    def preview(self, brevo: Brevo) -> Preview:
        contact = find_contact(brevo, self.email)
        preview = Preview()
        preview.facts["In Brevo"] = f"{who_is(contact)} is deleted" if contact else "There is no such contact"
        preview.facts["In Syncward"] = "Every input, reason and comment that names them is erased"
        preview.facts["Afterwards"] = "No sync puts this address into Brevo again"
        preview.facts["Not reached"] = ". ".join(_NOT_REACHED)
        if contact and has_opted_out(contact):
            preview.warnings.append(
                "They have opted out, and Brevo forgets that with the contact. Syncward remembers it, "
                "but an import made by other means could subscribe them again."
            )
        return preview

    def _delete_contact(self, brevo: Brevo, attempt: Attempt) -> str:
        contact = find_contact(brevo, self.email)
        attempt.erasures.remember(_traces(contact))
        if not contact:
            return "gone" if attempt.in_doubt else "not_found"
        if has_opted_out(contact):
            attempt.erasures.record_opt_out(self.email)
        try:
            delete_contact(brevo, contact)
        except ProviderError as error:
            if error.fault is Fault.RECORD:  # Brevo will never delete it, which is no reason for us to keep anything.
                attempt.erasures.erase_inputs(self.email)
            raise
        return "deleted"


class Export(PersonExport):
    """All that Brevo and Syncward hold on one person. It reads every order, so it may take several calls."""

    action = "privacy.export"
    not_reached = (
        f"Brevo's logs of messages and campaigns from over {LOG_DAYS} days ago, older events, and CRM notes and tasks",
        "Your sources: syncs_explain reads a person's record in one",
    )

    def find(self, brevo: Brevo) -> Person:
        contact = find_contact(brevo, self.email)
        return Person(contact, _traces(contact), sections_on(brevo, self.email, contact))


def _traces(contact: dict[str, Any] | None) -> Traces:
    if not contact:
        return Traces()
    attributes = contact.get("attributes") or {}
    phones = tuple(str(attributes[name]) for name in PHONE_ATTRIBUTES if attributes.get(name))
    ids = dict.fromkeys(_ID_FIELDS, contact["id"]) | dict.fromkeys(("ext_id", "EXT_ID"), attributes.get("EXT_ID"))
    return Traces(phones, ids, str(contact["id"]))


ACTIONS = (Export, Erase)
