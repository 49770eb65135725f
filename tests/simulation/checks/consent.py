"""Nobody who withdrew or was erased is made mailable by any sync, and nobody stays on a list without a yes."""

import math
from collections import defaultdict
from typing import NamedTuple

from tests.simulation.brevo_traffic import contacts_in
from tests.simulation.promises import Promise, require
from tests.simulation.shop import person_at
from tests.simulation.syncs import Sync


class Withdrawal(NamedTuple):
    sync: Sync
    key: str | None  # A row that repeats a key has none of its own, so no later yes ends its withdrawal.
    address: str


class ConsentChecks:
    """Nobody outside sees the moment at which a row is read. So a withdrawal may count from when it is published, and
    must count once a run that began after that is complete. The same goes for the yes that ends it.
    """

    def __init__(self, sim):
        self._sim = sim
        self._may_stand = set()
        self._standing_since = {}
        self._allowed_again = set()  # Addresses, from the approval on.
        self.overtaken = []  # Each (sync, contact) that a write already under way made mailable.
        self.ever_withdrawn = set()  # People.
        self.ever_without_yes = set()  # Each (sync, person).

    def may_be_withdrawn(self, person):
        return any(person_at(withdrawal.address) == person for withdrawal in self._may_stand)

    def is_allowed_again(self, person):
        return person in map(person_at, self._allowed_again)

    def note_allowed_again(self, address):
        self._allowed_again.add(address)

    def on_published(self, sync):
        for row in sync.rows():
            if row.consent != "yes":
                self.ever_without_yes.add((sync, row.person))
            if row.consent == "withdrawn":
                self._may_stand.add(Withdrawal(sync, row.key, row.email))
                self.ever_withdrawn.update(map(person_at, sync.addresses_of[row.key]))
        for export in sync.exports:
            for at, row in enumerate(export.rows):
                if row.consent == "withdrawn" and any(earlier.key == row.key for earlier in export.rows[:at]):
                    self._may_stand.add(Withdrawal(sync, None, row.email))
        says_yes = {row.key for row in sync.rows() if row.consent == "yes"}
        for withdrawal in [one for one in self._standing_since if one.sync is sync and one.key in says_yes]:
            del self._standing_since[withdrawal]

    def on_completed(self, turn, work):
        sync = turn.sync
        if work != "run" or sync.published_at >= turn.began_at:
            return
        for row in _undisputed_rows(sync):
            withdrawal = Withdrawal(sync, row.key, row.email)
            if row.consent == "withdrawn":
                self._standing_since.setdefault(withdrawal, self._sim.loop.time)
            elif row.consent == "yes":
                self._may_stand.discard(withdrawal)
        self._require_yes_on_list(sync)

    def on_effect(self, turn, effect):
        before, after = effect
        if not after or after.blocklisted:
            return
        if before and before.email == after.email and not effect.joins(turn.sync.list_id):
            return
        for since, promise in self._bans_on(after.email):
            require(turn.began_at < since, promise, f"{turn.sync.name} made {after} of {before}")
            self.overtaken.append((turn.sync, after))

    def require_undone(self):
        contacts = contacts_in(self._sim.brevo)
        for sync, written in self.overtaken:
            contact = contacts.get(written.id)
            if contact and not contact.blocklisted and sync.list_id in contact.lists:
                for _, promise in self._bans_on(contact.email):
                    require(False, Promise.OVERTAKEN_UNDONE, f"{sync.name} left {contact}, against {promise.name}")
        for contact in contacts.values():
            is_erased = contact.email in self._sim.observer.people.erased_at
            require(not is_erased, Promise.OVERTAKEN_UNDONE, f"{contact} was erased")

    def _bans_on(self, address):
        """Since when each has certainly been known, and the promise that it falls under."""
        if erased_at := self._sim.observer.people.erased_at.get(address):
            yield erased_at, Promise.ERASED_STAYS_ERASED
        since = min((at for one, at in self._standing_since.items() if one.address == address), default=math.inf)
        if since < math.inf and address not in self._allowed_again:
            yield since, Promise.WITHDRAWN_STAYS_OUT

    def _require_yes_on_list(self, sync):
        """Whether or not a blocklisting waits, and whatever a person decides about it."""
        sim = self._sim
        rows = defaultdict(list)
        for row in sync.rows():
            rows[row.email].append(row)
        for contact in contacts_in(sim.brevo).values():
            own = rows[contact.email]
            if (
                sync.list_id not in contact.lists
                or contact.blocklisted
                or sim.observer.people.is_erased(contact.person)
            ):
                continue
            consents = {row.consent for row in own}
            # A row that is not withdrawn speaks only for a contact that is its own.
            may_be_anothers = contact.person in sim.shop.duplicated | sim.shop.swapped.keys()
            has_no_yes = consents == {"withdrawn"} or (own and "yes" not in consents and not may_be_anothers)
            require(not has_no_yes, Promise.LISTED_ONLY_WITH_YES, f"{sync.name} has {own}, and Brevo {contact}")


def _undisputed_rows(sync):
    """One row of each key whose rows all say the same."""
    by_key = defaultdict(list)
    for row in sync.rows():
        by_key[row.key].append(row)
    return [rows[0] for rows in by_key.values() if len({(row.email, row.consent) for row in rows}) == 1]
