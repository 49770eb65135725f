"""Writing the state to a file, while nothing runs and nothing is sent."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO

from syncward.core.clock import MINUTE
from syncward.core.errors import Refusal
from syncward.platform.store import Row, Store
from syncward.records.lease import Lease, OwnedLease
from syncward.records.proposal import QueueRow
from syncward.records.transfer import require_state_in_place, transfer_of
from syncward.services import Services
from syncward.wiring.state.archive import FRAME_BYTES, ArchiveWriter
from syncward.wiring.state.contents import CARRIED, FOLDERS, About, Blob, Rows, write_item

HOLD_SECONDS = 5 * MINUTE  # So long an export that has died keeps others waiting.
PATIENCE_SECONDS = MINUTE
ATTEMPTS = 3
ROWS_PER_QUERY = 200


def export_state(services: Services, file: IO[bytes], passphrase: str, by: str) -> Counter[str]:
    """Returns how many records of each kind it wrote, and how many `blobs`."""
    require_state_in_place(services.table, services.digests)
    with _holding(services, by) as keep_holding:
        for _ in range(ATTEMPTS):
            # Proposing and deciding go on meanwhile. Each changes a queue, and then the file is written again.
            queues = _queue_stamps(services)
            file.seek(0)
            file.truncate()
            counts = _write(services, ArchiveWriter(file, passphrase), keep_holding)
            if _queue_stamps(services) == queues:
                return counts
    raise Refusal("unavailable", "Proposals kept changing while the state was read. Try again at a quieter time.")


def _write(services: Services, archive: ArchiveWriter, keep_holding: Callable[[], None]) -> Counter[str]:
    platform, counts = services.platform, Counter[str]()
    write_item(archive, About(platform.new_id("state"), services.clock.now(), platform.secrets.digest_secret()))
    for partition in CARRIED:
        for rows in _batches_of(platform.store, partition):
            keep_holding()
            write_item(archive, Rows(partition, rows))
            counts[partition] += len(rows)
    for name in (name for folder in FOLDERS for name in platform.blobs.names(folder)):
        keep_holding()
        if (content := platform.blobs.get(name)) is not None:
            write_item(archive, Blob(name, content))
            counts["blobs"] += 1
    keep_holding()
    archive.end()
    return counts


def _batches_of(store: Store, partition: str) -> Iterator[list[Row]]:
    after = None
    while rows := store.query(partition, after=after, limit=ROWS_PER_QUERY, descending=False):
        batch: list[Row] = []
        size = 0
        for row in rows:
            batch.append(row)
            size += len(row.body.encode())
            if size >= FRAME_BYTES / 2 or row is rows[-1]:
                yield batch
                batch, size = [], 0
        after = rows[-1].key


def _queue_stamps(services: Services) -> dict[str, str]:
    return {row.key: row.stamps[0] for row in services.table.all(QueueRow)}


@contextmanager
def _holding(services: Services, by: str) -> Iterator[Callable[[], None]]:
    """Stops new work from starting, and waits for what is under way. Gives what must be called to keep it so."""
    table, clock = services.table, services.clock
    held_until = 0.0

    def hold_until(moment: float) -> None:
        nonlocal held_until
        transfer = transfer_of(table)
        transfer.exporting_until = held_until = moment
        table.save(transfer)

    def keep_holding() -> None:
        if clock.now() >= held_until:
            raise Refusal("lease_lost", "The export was too slow, and work may have gone on meanwhile. Repeat it.")
        if held_until - clock.now() < HOLD_SECONDS / 2:
            hold_until(clock.now() + HOLD_SECONDS)
            for lease in leases:
                lease.save()

    with ExitStack() as undo:
        hold_until(clock.now() + HOLD_SECONDS)
        undo.callback(hold_until, 0)
        _wait_for_rest(services)
        leases = []
        for name in sorted({sync.name for sync, _ in services.syncs.all()} | {one.key for one in table.all(Lease)}):
            leases.append(OwnedLease(table, name, by, HOLD_SECONDS))
            undo.callback(leases[-1].release)
        yield keep_holding


def _wait_for_rest(services: Services) -> None:
    gives_up_at = services.clock.now() + PATIENCE_SECONDS
    while busy := _at_work(services):
        if services.clock.now() >= gives_up_at:
            raise Refusal("lease_held", f"{busy} is still under way. Export when it has ended, or pause it first.")
        services.clock.sleep(1)


def _at_work(services: Services) -> str | None:
    now, proposals = services.clock.now(), services.proposals
    for lease in services.table.all(Lease):
        if lease.is_active(now):
            return f"A run of {lease.key}"
    for entries in proposals.queues.all().values():
        for entry in entries[:1]:
            if entry.status == "applying" and now < proposals.get(entry.proposal_id).claimed_until:
                return f"The write {entry.proposal_id}"
    return None
