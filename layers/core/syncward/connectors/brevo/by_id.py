"""Reading contacts by their ids, or by another identifier."""

from collections.abc import Sequence

from syncward.connectors.brevo.client import Brevo, BrevoError, segment
from syncward.connectors.brevo.pager import Reply
from syncward.core.errors import Fault

IDS_PER_REQUEST = 20


def contact_by(brevo: Brevo, kind: str, value: object) -> Reply | None:
    """`kind` is one of Brevo's identifier types, such as "email_id"."""
    reply: Reply | None = brevo.find(f"/contacts/{segment(value)}", identifierType=kind)
    return reply


def holder_of(brevo: Brevo, kind: str, value: object) -> Reply | None:
    """Like `contact_by`, but nobody has a value that Brevo will not even look up. A write of it will say why."""
    try:
        return contact_by(brevo, kind, value)
    except BrevoError as error:
        if error.fault is not Fault.RECORD:
            raise
        return None


class ContactsById:
    """Only Brevo's SDK mentions the `ids` filter. If Brevo turns out to ignore it, each contact is read by itself."""

    def __init__(self, brevo: Brevo, per_request: int = IDS_PER_REQUEST) -> None:
        self._brevo = brevo
        self.per_request = per_request

    def read(self, ids: Sequence[object]) -> list[Reply] | None:
        """Those that exist, of up to `per_request`. None if Brevo answered with others: then ask again for fewer."""
        if len(ids) == 1:
            reply = contact_by(self._brevo, "contact_id", ids[0])
            return [reply] if reply else []
        replies = self._brevo.get("/contacts", ids=list(ids), limit=IDS_PER_REQUEST).get("contacts") or []
        if {str(reply["id"]) for reply in replies} <= set(map(str, ids)):
            return replies
        self.per_request = 1
        return None
