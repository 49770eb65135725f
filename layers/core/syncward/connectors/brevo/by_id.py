"""Reading contacts by their ids."""

from collections.abc import Sequence

from syncward.connectors.brevo.client import Brevo, segment
from syncward.connectors.brevo.pager import Reply

IDS_PER_REQUEST = 20


class ContactsById:
    """Only Brevo's SDK mentions the `ids` filter. If Brevo turns out to ignore it, each contact is read by itself."""

    def __init__(self, brevo: Brevo, per_request: int = IDS_PER_REQUEST) -> None:
        self._brevo = brevo
        self.per_request = per_request

    def read(self, ids: Sequence[object]) -> list[Reply] | None:
        """Those that exist, of up to `per_request`. None if Brevo answered with others: then ask again for fewer."""
        if len(ids) == 1:
            return self._read_one(ids[0])
        replies = self._brevo.get("/contacts", ids=list(ids), limit=IDS_PER_REQUEST).get("contacts") or []
        if {str(reply["id"]) for reply in replies} <= set(map(str, ids)):
            return replies
        self.per_request = 1
        return None

    def _read_one(self, contact_id: object) -> list[Reply]:
        reply = self._brevo.find(f"/contacts/{segment(contact_id)}", identifierType="contact_id")
        return [reply] if reply else []
