"""Reading a file of state into an installation that has none. Whatever happened since the export is unknown here."""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import BinaryIO

from syncward.connectors.batches import chunks
from syncward.core.errors import Refusal, invalid
from syncward.platform.store import Conflict, Row, Store, Write
from syncward.proposals.repository import SYSTEM
from syncward.records.control import Control, get_control, update_control
from syncward.records.cursor import Cursor
from syncward.records.erasures import Erasure
from syncward.records.lease import Lease, break_lease
from syncward.records.proposal import IMPORTED, OPEN, Proposal
from syncward.records.transfer import mark_of, transfer_of
from syncward.services import Services
from syncward.sync.catalog import Sync
from syncward.wiring.state.archive import frames_in
from syncward.wiring.state.contents import CARRIED, FOLDERS, About, Blob, Rows, items_in

ROWS_PER_WRITE = 25


@dataclass
class Imported:
    exported_at: float
    records: int = 0
    paused: list[str] = field(default_factory=list)  # Syncs.
    in_doubt: list[str] = field(default_factory=list)  # Proposals, for a person to settle.


def check_file(file: BinaryIO, passphrase: str) -> About:
    """Reads all of it, and changes nothing."""
    about = None
    for item in items_in(frames_in(file, passphrase)):
        if isinstance(item, About):
            about = item
        elif not (item.partition in CARRIED if isinstance(item, Rows) else _is_our_blob(item.name)):
            raise invalid(
                "The file holds something that this version does not know. Nothing was changed. Upgrade Syncward."
            )
    if not about:
        raise invalid("The file holds no state. Nothing was changed.")
    return about


def import_state(services: Services, about: About, file: BinaryIO, passphrase: str, by: str) -> Imported:
    """For a file that has been checked. If it is cut short, nothing runs or is sent until it has been repeated."""
    table, platform = services.table, services.platform
    transfer = transfer_of(table)
    if transfer.importing != about.id:
        _require_unused(services)
        transfer.importing = about.id
        table.save(transfer)
        try:
            _require_unused(services)  # A first run may have begun just before that.
        except Refusal:
            transfer.importing = ""
            table.save(transfer)
            raise
    platform.secrets.replace_digest_secret(about.digest_secret)
    services = Services(platform, services.config)
    result = Imported(about.exported_at)
    for item in items_in(frames_in(file, passphrase)):
        if isinstance(item, Blob):
            platform.blobs.put(item.name, item.content)
        elif isinstance(item, Rows):
            _put(platform.store, item.partition, item.rows)
            result.records += len(item.rows)
    _settle_syncs(services, result, by)
    _settle_proposals(services, result)
    transfer = transfer_of(table)
    transfer.importing, transfer.secret = "", mark_of(services.digests)
    table.save(transfer)
    return result


def _is_our_blob(name: str) -> bool:
    folder, *rest = name.split("/")
    return folder in FOLDERS and bool(rest) and all(part not in ("", ".", "..") and "\\" not in part for part in rest)


def _require_unused(services: Services) -> None:
    """A pause is no use of it: that is how a new stack's schedules are kept from starting."""
    table, now = services.table, services.clock.now()
    has_history = bool(table.page(Cursor, limit=1)) or bool(table.page(Erasure, limit=1))
    is_running = any(lease.is_active(now) for lease in table.all(Lease))
    if has_history or is_running or any(proposal.action != "pause" for proposal in table.all(Proposal)):
        raise Refusal(
            "in_use",
            "The target has state of its own, which an import would overwrite. Use a new folder or a new stack. "
            "Nothing was changed.",
        )


def _put(store: Store, partition: str, rows: list[Row]) -> None:
    for some in chunks(rows, ROWS_PER_WRITE):
        try:
            store.commit([Write(partition, row.key, None, row) for row in some])
        except Conflict:  # The scheduler has made some, or an import that was cut short.
            for row in some:
                there = store.get(partition, row.key)
                store.commit([Write(partition, row.key, there.stamp if there else None, row)])


def _settle_syncs(services: Services, result: Imported, by: str) -> None:
    table = services.table
    for lease in table.all(Lease):  # The export held them.
        break_lease(table, lease.key, lease.generation)
    for cursor in table.all(Cursor):
        # The other installation may have sent anything up to now.
        cursor.new_from = math.ceil(services.clock.now())
        cursor.awaiting = {}
        cursor.version += 1
        table.save(cursor)
    for sync, _ in services.syncs.all():
        if _runs_by_itself(sync, get_control(table, sync.name)):
            update_control(table, sync.name, partial(_pause, by))
            result.paused.append(sync.name)


def _runs_by_itself(sync: Sync, control: Control) -> bool:
    source = sync.config.connections.get(sync.written.source.connection)
    is_scheduled = sync.written.schedule or sync.written.reconcile.schedule or control.scheduled_since
    return bool(is_scheduled or control.owed or (source and source.hook_secrets()))


def _pause(by: str, control: Control) -> None:
    control.paused_by = control.paused_by if control.paused else by
    control.paused = True
    control.lost_webhooks = []


def _settle_proposals(services: Services, result: Imported) -> None:
    proposals = services.proposals
    for queue in proposals.queues.all():
        for entry in proposals.queues.entries(queue):
            proposal = proposals.change(entry.proposal_id, partial(_distrust, services, result.exported_at))
            if proposal.status == "unknown":
                result.in_doubt.append(proposal.key)


def _distrust(services: Services, exported_at: float, proposal: Proposal) -> None:
    """It may have been approved and sent since the export. One that waits gets a warning on its page."""
    event, action = services.proposals.event, services.write_action(proposal)
    if proposal.status not in OPEN or (action and action.only_withdraws):  # An erasure is safe to repeat, and must end.
        return
    proposal.record(event(SYSTEM, IMPORTED))
    if proposal.status in ("approved", "applying") and proposal.kind == "sync":
        proposal.record(event(SYSTEM, "cancelled", code="state_imported"), "cancelled")
    elif proposal.status in ("approved", "applying"):
        proposal.first_sent_at = proposal.first_sent_at or exported_at
        proposal.claim = services.platform.random_hex(8)
        proposal.claimed_until = 0
        proposal.record(event(SYSTEM, "unknown", code="state_imported"), "unknown")
