"""Part of looking up: which record a contact belongs to. Two records that claim one address never take turns."""

from syncward.connectors.destinations import ADDRESS_FIELD, Found
from syncward.core.errors import BadValue
from syncward.records.entries import Entry, Presence
from syncward.records.ledger import Ledger
from syncward.sync.values import ADDRESS_CHANGES, Candidate

_DUPLICATE = BadValue("duplicate_address", ADDRESS_FIELD)


class Claims:
    """For one batch. The first record to bring an address keeps its contact, until it leaves the source."""

    def __init__(self, ledger: Ledger, batch: list[Candidate]) -> None:
        self._ledger = ledger
        self._taken: dict[bytes | str, bytes] = {}  # The addresses and ids that the batch takes, each with its record.
        # The records that are giving their address up, each with the one that it wants.
        self._movers = {record.key: record.address for record in batch if _is_moving(record)}
        self._turns: dict[bytes, int | None] = {}
        self._in_circle: set[bytes] = set()

    def claim_address(self, record: Candidate) -> Candidate:
        known = record.known
        if record.problem or record.erased or record.purpose not in ("change", "reconcile"):
            return record
        if known and known.address == record.address and known.presence is Presence.PRESENT:
            return record
        rival = self._rival(record.key, self._ledger.owner_of_address(record.address))
        turn = self._turn_of(record.key) if rival and record.key in self._movers else None
        if turn is None:
            return self._claim(record, record.address, rival)
        if self._taken.setdefault(record.address, record.key) != record.key:
            return record.replace(problem=_DUPLICATE)
        if record.key in self._in_circle:
            return record.replace(exchange=rival)
        return record.replace(turn=turn)

    def claim_contact(self, record: Candidate, found: Found | None) -> Candidate:
        if not (found and found.id) or record.problem or record.purpose not in ("change", "reconcile"):
            return record
        if record.known and record.known.destination_id == found.id:
            return record
        return self._claim(record, found.id, self._rival(record.key, self._ledger.owner_of_id(found.id)))

    def _claim(self, record: Candidate, claim: bytes | str, rival: Entry | None) -> Candidate:
        is_taken = rival is not None and rival.presence is Presence.PRESENT
        if is_taken or self._taken.setdefault(claim, record.key) != record.key:
            return record.replace(problem=_DUPLICATE)
        if rival:
            return record.replace(replaces=rival.key, known=record.known or rival)
        return record

    def _rival(self, key: bytes, owner: Entry | None) -> Entry | None:
        return owner if owner and owner.key != key else None

    def _turn_of(self, key: bytes) -> int | None:
        """How many others must move before this record can. None if one in its way is not going to."""
        path: dict[bytes, None] = {}
        current = key
        while current not in self._turns:
            if current in path:  # Each wants the next one's address, so none can go first.
                circle = list(path)[list(path).index(current) :]
                self._in_circle.update(circle)
                self._turns |= dict.fromkeys(path, None) | dict.fromkeys(circle, 0)
                return self._turns[key]
            path[current] = None
            rival = self._rival(current, self._ledger.owner_of_address(self._movers[current]))
            if rival and rival.key in self._movers:
                current = rival.key
            else:
                is_free = not rival or rival.presence is not Presence.PRESENT or self._waits_to_move(rival.key)
                self._turns[current] = 0 if is_free else None
                del path[current]
        turn = None if current in self._in_circle and current != key else self._turns[current]
        for waiting in reversed(path):
            turn = None if turn is None else turn + 1
            self._turns[waiting] = turn
        return self._turns[key]

    def _waits_to_move(self, key: bytes) -> bool:
        """If so, those behind it wait with it, and the guard counts them all together."""
        guarded = self._ledger.guarded.get(key, ())
        return any(change.kind == ADDRESS_CHANGES and change.state in ("waiting", "held") for change in guarded)


def _is_moving(record: Candidate) -> bool:
    known = record.known
    if not (known and known.destination_id) or record.problem or record.erased or record.purpose != "change":
        return False
    return known.address != record.address
