"""Part of writing: store what is about to be replaced, if the operator has asked to be able to undo."""

from collections import Counter
from collections.abc import Sequence
from functools import partial

from syncward.connectors.batches import chunks
from syncward.connectors.destinations import ADDRESS_FIELD
from syncward.core.clock import DAY
from syncward.records.undo import PEOPLE_PER_PART, KeptValues, Replaced, Undoable, UndoPart, may_hold
from syncward.sync.open_sync import OpenSync
from syncward.sync.values import Decision, filter_exits


class Keeper:
    """`job` is the id under which it can be undone. `by_sync` is false for a bulk edit."""

    def __init__(self, sync: OpenSync, job: str, *, by_sync: bool) -> None:
        self._sync = sync
        self._job = job
        self._by_sync = by_sync
        self._connection = sync.sync.destination.connection

    def keep(self, decisions: list[Decision]) -> None:
        sync, table = self._sync, self._sync.runtime.table
        values = KeptValues(table, sync.runtime.digests)
        for some in chunks(decisions, PEOPLE_PER_PART):
            part = table.retrying(partial(self._add, values, some))
            # An erasure may have looked through the parts just before this one was there.
            if may_hold(part, sync.refresh_erased()):
                values.erase(part.key, sync.erased)

    def _add(self, values: KeptValues, decisions: Sequence[Decision]) -> UndoPart:
        job = self._sync.runtime.table.get(Undoable, self._job) or self._new_job()
        writes = list(filter(None, map(self._replaced_by, decisions)))
        job.counts = job.counts + _tally(writes) + Counter(filter(None, map(_lasting_effect, decisions)))
        job.fields = job.fields + Counter(name for write in writes for name in write.before)
        return values.add(job, writes)

    def _new_job(self) -> Undoable:
        sync, now = self._sync, self._sync.runtime.now()
        return Undoable(
            key=self._job,
            sync=sync.sync.name if self._by_sync else None,
            connection=self._connection,
            account=sync.cursor.account,
            at=now,
            expires_at=now + sync.days_to_undo * DAY,
        )

    def _replaced_by(self, decision: Decision) -> Replaced | None:
        """Nothing that was taken away for want of consent is kept, so no undo can bring it back."""
        record, write = decision.record, decision.write
        assert write
        if write.delete or record.erased:
            return None
        if not write.found:
            creation = Replaced(None, write.values[ADDRESS_FIELD], {}, {}, list(write.join), [], record.key.hex())
            return None if write.blocklist else creation
        after = dict(write.values)
        if record.sms_consent != "subscribed" or record.history.sms_withdrawn:
            after.pop(self._sync.rules.sms_field or "", None)
        left = list(write.leave) if record.purpose in ("missing", "edit") else filter_exits(decision)
        if not (after or write.join or left):
            return None
        before = {name: write.found.values.get(name) for name in after}
        return Replaced(
            write.found.id, write.found.values.get(ADDRESS_FIELD, ""), before, after, list(write.join), left
        )


def _tally(writes: list[Replaced]) -> Counter[str]:
    return Counter(
        created=sum(not write.contact_id for write in writes),
        changed=sum(bool(write.before) for write in writes),
        joined=sum(bool(write.contact_id and write.joined) for write in writes),
        left=sum(bool(write.left) for write in writes),
    )


def _lasting_effect(decision: Decision) -> str | None:
    write = decision.write
    assert write
    if write.delete:
        return "deleted"
    lacks_yes = decision.record.consent != "subscribed" and bool(write.leave)
    return "opted_out" if write.blocklist or write.blocklist_sms or lacks_yes else None
