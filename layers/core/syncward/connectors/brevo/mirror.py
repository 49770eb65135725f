"""A copy of every contact of an account, for one run. Brevo has no lookup by a set of addresses."""

from collections.abc import Iterator

import orjson

from syncward.connectors.brevo.attributes import to_found
from syncward.connectors.brevo.client import Brevo
from syncward.connectors.brevo.pager import Reply, contact_pager, just_after, moment_of
from syncward.connectors.destinations import ADDRESS_FIELD, FieldSpec, Found
from syncward.core.errors import Fault, ProviderError

LISTING_ATTEMPTS = 3


class Mirror:
    """Contacts are kept packed, since an account can have a million."""

    def __init__(self, brevo: Brevo, fields: dict[str, FieldSpec]) -> None:
        self._brevo = brevo
        self._fields = fields
        self._indexed = [ADDRESS_FIELD, *(name for name, spec in fields.items() if spec.clash_reason)]
        self._packed: dict[str | None, bytes] = {}
        self._ids: dict[str, dict[object, str | None]] = {name: {} for name in self._indexed}
        # Both by Brevo's clock, which we know only from the contacts that it shows.
        self._complete_until = 0.0
        self._latest_change = 0.0

    def __len__(self) -> int:
        return len(self._packed)

    def __iter__(self) -> Iterator[Found]:
        return (Found(*orjson.loads(packed)) for packed in list(self._packed.values()))

    def by_id(self, contact_id: str | None) -> Found | None:
        packed = self._packed.get(contact_id)
        return Found._make(orjson.loads(packed)) if packed else None

    def by_value(self, field: str, value: object) -> Found | None:
        """By address or by phone."""
        contact_id = self._ids[field].get(value) if value and field in self._ids else None
        contact = self.by_id(contact_id) if contact_id else None
        # Old values stay in the index, so check that the contact still has this one.
        return contact if contact and contact.values.get(field) == value else None

    def put(self, reply: Reply) -> Found:
        contact = to_found(reply, self._fields)
        # The copy is made without the spare room that orjson leaves in its result.
        self._packed[contact.id] = bytes(memoryview(orjson.dumps(tuple(contact))))
        for name in self._indexed:
            if value := contact.values.get(name):
                self._ids[name][value] = contact.id
        self._latest_change = max(self._latest_change, moment_of(reply, "modifiedAt"))
        return contact

    def forget(self, contact_id: str) -> None:
        self._packed.pop(contact_id, None)

    def catch_up(self, not_before: float = 0) -> set[str | None]:
        """Read the contacts that have changed since the last time, and return their ids. At first that is all.

        `not_before` is a time that Brevo has already shown. It spares the next listing what changed until then.
        """
        for _ in range(LISTING_ATTEMPTS):
            changed = self._read_changes()
            if changed is not None:
                self._complete_until = max(self._complete_until, not_before)
                return changed
        message = "Contacts are being deleted in Brevo so fast that they cannot be listed. Try again later."
        raise ProviderError(Fault.CONNECTION, message, reason="in_doubt")

    def _read_changes(self) -> set[str | None] | None:
        """None if the listing may have passed over a contact."""
        began = self._brevo.context.now()
        since = just_after(self._complete_until) if self._complete_until else None
        pager = contact_pager(self._brevo, modifiedSince=since)
        changed: set[str | None] = set()
        latest_at_first_page = 0.0
        for page in pager.pages():
            changed.update(self.put(reply).id for reply in page)
            latest_at_first_page = latest_at_first_page or self._latest_change
        if pager.position.shifted:
            return None
        # A contact may have changed after its page was read, so the copy is complete only until the listing began.
        # We cannot read Brevo's clock, so take the later of two times that are known not to be after that start.
        took_seconds = self._brevo.context.now() - began
        self._complete_until = max(latest_at_first_page, self._latest_change - took_seconds)
        return changed
