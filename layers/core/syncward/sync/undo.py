"""Undoing one part of a run or of a bulk edit. It is itself a bulk edit, whose targets are the kept values."""

from syncward.config import Config
from syncward.connectors.destinations import ADDRESS_FIELD
from syncward.connectors.edits import ContactEdit
from syncward.core.errors import invalid
from syncward.records.cursor import Progress
from syncward.records.edit_results import EditResult, FailedRow
from syncward.records.entries import Entry, Presence, Transition
from syncward.records.people import Filled
from syncward.records.undo import Replaced, Undoable
from syncward.runtime import Runtime
from syncward.sync import edits
from syncward.sync.catalog import Sync, Syncs
from syncward.sync.delivery import Delivery
from syncward.sync.open_sync import OpenSync
from syncward.sync.other_syncs import OtherSyncs
from syncward.sync.pipeline import Pipeline
from syncward.sync.steps.guard import Guard
from syncward.sync.values import Candidate, Reversal

_OTHER_ACCOUNT = "Its connection now leads to another account, where these contacts are other people."


def undo_part(
    runtime: Runtime,
    config: Config,
    job: Undoable,
    writes: list[Replaced],
    result: EditResult,
    *,
    by: str,
    deletes: bool,
) -> None:
    """With `deletes`, contacts that the run created are deleted where a sync may delete them."""
    reversals = list(map(reversal_of, writes))
    if job.sync and (sync := Syncs(runtime.table, config).find(job.sync)):
        reversals = _unsettle(runtime, sync, job, writes, by=by, deletes=deletes)
    with edits.editing(runtime, edit_sync_for(config, job), by) as leased:
        if leased.sync.cursor.account != job.account:
            raise invalid(_OTHER_ACCOUNT)
        records = dict(enumerate(candidates_for(leased.sync, writes, reversals)))
        failures = edits.send_edits(leased, records, result)
        result.failures = [
            FailedRow(runtime.digests.seal(writes[number].contact_id or "new"), one.field, one.reason)
            for number, one in sorted(failures.items())
        ]


def edit_sync_for(config: Config, job: Undoable) -> Sync:
    return edits.sync_for(config, job.connection, ContactEdit({"object": "contacts"}), list(job.fields))


def reversal_of(write: Replaced) -> Reversal:
    return Reversal(write.after, join=write.left, leave=write.joined)


def candidates_for(sync: OpenSync, writes: list[Replaced], reversals: list[Reversal]) -> list[Candidate]:
    targets = [
        write.contact_id or one.contact_id or write.address for write, one in zip(writes, reversals, strict=True)
    ]
    keys = sync.runtime.digests.short("edit", (f"{number} {one}".encode() for number, one in enumerate(targets)))
    return [
        Candidate(key, key, target, bytes(4), None, write.before, purpose="edit", reversal=reversal)
        for key, target, write, reversal in zip(keys, targets, writes, reversals, strict=True)
    ]


def _unsettle(
    runtime: Runtime, sync: Sync, job: Undoable, writes: list[Replaced], *, by: str, deletes: bool
) -> list[Reversal]:
    """The sync's ledger must not go on saying that these contacts have what it sent. Returns what may be done."""
    if not sync.can_start:
        raise invalid(f"The sync {sync.name} cannot start, so its ledger cannot be put right. Mend its definition.")
    with edits.leased_under_claim(runtime, sync, by) as leased:
        opened = leased.sync
        if opened.cursor.account != job.account:
            raise invalid(_OTHER_ACCOUNT)
        Delivery(leased, Pipeline(opened), Guard(opened)).wait_for_interrupted_batch()
        others = OtherSyncs(opened)
        reversals = [_unsettle_one(opened, others, write, deletes) for write in writes]
        opened.cursor.progress = Progress(number=opened.cursor.progress.number + 1)
        opened.cursor.version += 1
        opened.start_scan("full")
    return reversals


def _unsettle_one(sync: OpenSync, others: OtherSyncs, write: Replaced, deletes: bool) -> Reversal:
    ledger, digests = sync.ledger, sync.runtime.digests
    reversal = reversal_of(write)
    entry = ledger.owner_of_id(write.contact_id) if write.contact_id else ledger.get(bytes.fromhex(write.key))
    if not (entry and entry.may_have_contact):
        has_new_owner = not write.contact_id and ledger.owner_of_address(digests.address(write.address))
        return Reversal({}) if has_new_owner else reversal
    reversal = reversal.replace(contact_id=entry.destination_id)
    if entry.presence is Presence.PRESENT and sync.sync.destination.mailing_list and not (entry.listed or entry.added):
        reversal = reversal.replace(join=[])  # The record has been read since, and did not say yes.
    holders = others.holders_of(entry.destination_id) if entry.destination_id else []
    filled = {one for holder in holders for one in holder.lists}
    reversal = reversal.replace(leave=[one for one in reversal.leave if one not in filled])
    if deletes and not write.contact_id and entry.created and not holders:
        reversal = reversal.replace(delete=True)
    if entry.destination_id:
        ledger.move(Transition.BEGIN_UPDATE, [_entry_after(sync, entry, write, reversal)])
        for list_id in sorted(sync.rules.filtered_lists.intersection([*reversal.join, *reversal.leave])):
            sync.filled_lists.set(list_id, entry.destination_id, Filled.IN_DOUBT)
    return reversal


def _entry_after(sync: OpenSync, entry: Entry, write: Replaced, reversal: Reversal) -> Entry:
    """True whether or not the undo goes through: a later yes joins the list, and a later no leaves it."""
    main_list = sync.sync.destination.mailing_list
    if main_list in (*reversal.join, *reversal.leave):
        entry = entry.replace(listed=False, added=True)
    if address := write.before.get(ADDRESS_FIELD):
        entry = entry.replace(address=sync.runtime.digests.address(address))
    if number := write.before.get(sync.rules.sms_field or ""):
        entry = entry.replace(number=sync.rules.digest_number(number))
    return entry
