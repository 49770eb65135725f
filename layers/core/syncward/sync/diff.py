"""Comparing a page with the ledger. Nothing here writes anywhere."""

from collections.abc import Iterator
from dataclasses import dataclass

from syncward.connectors.contract import ADDRESS_FIELD, Change, Page
from syncward.core.errors import BadValue
from syncward.records.erasures import Erasures
from syncward.records.ledger import BASELINE, HELD, IN_DOUBT, KEPT, PARTIAL, RELEASED, REMOVED, Entry, Note
from syncward.sync.mapping import Shaped
from syncward.sync.state import OpenSync

# In place of a digest of values, for a record of which only the withdrawal of consent was sent.
WITHDRAWAL_ONLY = b"withdraw"

_UNSETTLED = IN_DOUBT | RELEASED | HELD | KEPT | PARTIAL
_LOOK_CLOSER = _UNSETTLED | BASELINE | REMOVED


@dataclass(slots=True)
class PageDiff:
    page: Page
    shaped: Shaped
    changes: list[Change]  # Every record that is not simply as the ledger has it.
    unchanged: int
    only: set[bytes] | None = None  # The keys that were looked at, if not all.


class Differ:
    def __init__(self, sync: OpenSync) -> None:
        self._sync = sync
        self._erasures = Erasures(sync.context.table)
        self._claims: dict[bytes | int, bytes] = {}  # Addresses and ids taken by changes not yet in the ledger.

    def diff(self, scope: str, page: Page, only: set[bytes] | None = None) -> PageDiff:
        sync = self._sync
        shaped = sync.mapping.shape(scope, page)
        if not page.rows:  # An idle run does not load the ledger.
            return PageDiff(page, shaped, [], 0, only)
        tag, entry_of, notes = sync.scopes[scope], sync.ledger.get, sync.ledger.notes
        all_special = page.baseline or sync.cursor.scan == "reconcile"
        special = shaped.problems.keys() | shaped.left_out.keys()
        is_simple = not (sync.destination.by_address or len(sync.scopes) > 1)
        as_they_are, locators = sync.mapping.as_they_are, page.locators
        changes, unchanged = [], 0
        for row, (key, digest) in enumerate(zip(shaped.keys, shaped.digests, strict=True)):
            if only is not None and key not in only:
                continue
            entry = entry_of(key)
            usual = not (all_special or row in special or key in notes or (entry and entry.flags & _LOOK_CLOSER))
            if usual and entry and entry.values == digest and entry.scope == tag:
                unchanged += 1
            elif (
                usual and is_simple and not (entry and entry.values == digest) and (values := as_they_are(shaped, row))
            ):
                changes.append(Change(key, digest, locators[row], entry, values))
            else:
                change = Change(key, digest, locators[row], entry, {})
                self._examine(change, scope, page, shaped, row, notes.get(key))
                changes.append(change)
        return PageDiff(page, shaped, changes, unchanged, only)

    def decide(self, changes: list[Change]) -> Iterator[Change]:
        """Ask the destination about those that the ledger alone could not settle. Yields all, in order."""
        destination = self._sync.destination
        if any(change.op == "update" for change in changes):
            self._honour_erasures(changes)
        asked = [change for change in changes if change.op == "update"]
        answers = destination.compare(asked) if asked else iter(())
        for change in changes:
            if change.op == "update":
                next(answers)
                if destination.by_address:
                    self._check_contact(change)
            yield change
        for change in changes:  # The ledger holds their claims from here on.
            for claim in (change.address, change.destination_id) if self._claims else ():
                if self._claims.get(claim) == change.key:
                    del self._claims[claim]

    def _examine(self, change: Change, scope: str, page: Page, shaped: Shaped, row: int, note: Note | None) -> None:
        """Leaves the op as "update" where the destination has to be asked."""
        sync, entry = self._sync, change.entry
        if shaped.consents:
            change.consent = shaped.consents[row]
        if len(sync.scopes) > 1 and self._belongs_to_earlier_scope(scope, entry, note):
            return change.skip("in_newer_file")
        if reason := shaped.left_out.get(row):
            return self._leave_out(change, reason)
        same = entry is not None and entry.values == change.digest and row not in shaped.problems
        if entry and entry.flags & BASELINE:
            change.entry = entry = None
            if same:
                return change.skip("before_start", BASELINE)
        if page.baseline and not entry:
            return change.skip("before_start", BASELINE)
        if note and note.state == "set_aside" and note.values == change.digest.hex() and not sync.cursor.scan:
            return change.skip("set_aside")
        if entry and same and not entry.flags & _UNSETTLED:
            if entry.flags & REMOVED and not sync.definition.recreate:
                change.address = entry.address
                return change.skip("removed_at_destination", REMOVED)
            change.verify = sync.cursor.scan == "reconcile" and bool(entry.destination_id)
            if not (change.verify or entry.flags & REMOVED):
                change.op, change.address = "unchanged", entry.address
                change.destination_id, change.flags = entry.destination_id, entry.flags
                return None
        change.values, change.problem, change.dropped = sync.mapping.convert(shaped.rows[row])
        if row in shaped.problems:
            change.problem = shaped.problems[row]
        if sync.destination.by_address:
            self._check_address(change)
        if problem := change.problem:
            reachable = ADDRESS_FIELD in change.values or (change.entry and change.entry.destination_id)
            # A withdrawal is honoured whatever else is wrong, and a bad value is moot if no contact is to be made.
            may_be_moot = change.consent == "unasked" and row not in shaped.problems and problem.field != ADDRESS_FIELD
            if not (reachable and (change.consent == "withdrawn" or may_be_moot)):
                change.op = "failed"
        return None

    def _belongs_to_earlier_scope(self, scope: str, entry: Entry | None, note: Note | None) -> bool:
        for name, tag in self._sync.scopes.items():
            if name == scope:
                break
            if (entry and entry.scope == tag) or (note and note.scope == name):
                return True
        return False

    def _leave_out(self, change: Change, reason: str) -> None:
        entry = change.entry
        if change.consent == "withdrawn" and entry and entry.destination_id and entry.values != WITHDRAWAL_ONLY:
            change.digest, change.address, change.left_out = WITHDRAWAL_ONLY, entry.address, True
        else:
            change.skip(reason)

    def _check_address(self, change: Change) -> None:
        if ADDRESS_FIELD not in change.values:
            return
        change.address = self._sync.context.digests.address(change.values[ADDRESS_FIELD])
        if change.entry and change.entry.address == change.address and not change.entry.flags & RELEASED:
            return
        owner = self._sync.ledger.owner_of_address(change.address)
        if not change.problem:
            self._claim(change, change.address, owner)

    def _check_contact(self, change: Change) -> None:
        entry = change.entry
        if (
            change.destination_id
            and not change.problem
            and not (entry and entry.destination_id == change.destination_id)
        ):
            self._claim(change, change.destination_id, self._sync.ledger.owner_of_id(change.destination_id))
            if change.problem:
                change.op = "failed"
        if change.verify and entry and entry.values == change.digest and change.op == "update":
            change.edited = tuple(change.writes or ())
            if not self._sync.definition.reconcile.repair:
                change.op = "unchanged"

    def _claim(self, change: Change, claim: bytes | int, owner: Entry | None) -> None:
        """The first record to bring an address keeps it, until that record leaves the source."""
        rival = owner if owner and owner.key != change.key else None
        if (rival and not rival.flags & RELEASED) or self._claims.setdefault(claim, change.key) != change.key:
            change.problem = BadValue("duplicate_address", ADDRESS_FIELD)
        elif rival:
            change.replaces = rival.key
            change.entry = change.entry or rival

    def _honour_erasures(self, changes: list[Change]) -> None:
        erased = self._erasures.current()
        for change in changes if erased else ():
            if not self._sync.destination.by_address:  # Nothing says which field is the address, so any may be.
                texts = (value for value in change.values.values() if isinstance(value, str) and "@" in value)
                change.address = next(
                    filter(erased.__contains__, map(self._sync.context.digests.address, texts)), change.address
                )
            if change.entry and change.entry.address in erased:
                change.address = change.entry.address
            if change.op == "update" and change.address in erased:
                change.problem = None
                change.skip("erased", REMOVED)
