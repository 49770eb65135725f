"""A run delivers before it moves on, repeats little, stops at a pause, and is not forgotten."""

import math
from collections import defaultdict

from tests.simulation.brevo_traffic import contacts_in
from tests.simulation.promises import Promise, require


class RunChecks:
    def __init__(self, sim):
        self._sim = sim
        self._delivered = set()  # Each (sync, person, town) that Brevo has held.
        self._last_writes = {}  # By (sync, person): the turn, and the town that it sent.
        self._resent = defaultdict(set)  # By the turn that sent them first.
        self._paused_at = {}  # By sync, while it is certainly paused.
        self._resumers = defaultdict(list)  # By sync: the processes that began a resume.
        self._overtaken_pauses = set()
        self._open_pauses = defaultdict(set)
        self._written_in_pause = defaultdict(set)  # By turn and pause.
        self.asked_at = {}  # By sync.
        self._unsaved = defaultdict(set)  # By turn: the people whom it has sent since it last stored the cursor.
        self._completed_from = defaultdict(float)  # By sync: when its last complete run began.

    def before_write(self, turn, written):
        self._require_one_batch_unsaved(turn, written)
        self._require_pause_kept(turn, written)

    # Position

    def on_effect(self, turn, effect):
        self._require_begun_before_pause(turn)  # A removal carries no values, so only its effect shows it.
        if effect.after:
            town = effect.after.attributes.get(turn.sync.town_field, "").removesuffix("-area")
            self._delivered.add((turn.sync, effect.after.person, town))

    def on_cursor(self, turn, cursor):
        self._unsaved.pop(turn, None)
        sync = self._sim.syncs[cursor.sync]
        exports = {export.name: export for export in sync.exports}
        for position in cursor.positions:
            for row in _rows_passed(exports[position.file], position):
                if (sync, row.person, row.town) not in self._delivered:
                    require(self._may_be_skipped(sync, row), Promise.POSITION_WAITS, f"{sync.name} passed {row}")

    def _may_be_skipped(self, sync, row):
        sim = self._sim
        return (
            row.consent != "yes"
            or (sync.ever_filtered and row.segment != "retail")
            or row.person in sim.shop.duplicated | sim.shop.in_two_files
            or sim.observer.people.may_be_gone(row.person)
            # A key that had an erased address stays erased under the one that a swap gives it.
            or any(map(sim.observer.people.is_erased, sim.shop.swapped.get(row.person, ())))
            or sim.observer.people.looks_deleted(sync, row.person)
            or row.person in sim.observer.consent.ever_withdrawn
            or sim.observer.guards.was_refused(sync, "readdress", row.email)
        )

    # One batch

    def _require_one_batch_unsaved(self, turn, written):
        """A crash now would leave a successor to do all of these again, though its lookups might spare the writes."""
        unsaved = self._unsaved[turn]
        unsaved.update(person for person, town in written.items() if town)
        detail = f"{turn.sync.name} sent {sorted(unsaved)} without a checkpoint, with batches of {turn.batch_size}"
        require(len(unsaved) <= turn.batch_size, Promise.ONE_BATCH_RESENT, detail)

    def after_write(self, turn, written, effects):
        """A write is a repeat if it changes nothing, and an earlier turn sent the same row."""
        sync = turn.sync
        changed = {effect.contact.person for effect in effects}
        towns = {(c.person, c.attributes.get(sync.town_field)) for c in contacts_in(self._sim.brevo).values()}
        for person, town in written.items():
            if not town or (person, town) not in towns:
                continue
            first, first_town = self._last_writes.get((sync, person), (turn, None))
            self._last_writes[sync, person] = turn, town
            if first is turn or first_town != town or person in changed:
                continue
            if max(sync.edited_at.get(person, 0), sync.redefined_at) < first.configured_at:
                self._resent[first].add(person)
                detail = f"{sync.name} sent {sorted(self._resent[first])} again, with batches of {first.batch_size}"
                require(len(self._resent[first]) <= first.batch_size, Promise.ONE_BATCH_RESENT, detail)

    # Pause

    def on_proposal(self, proposal):
        now, sync = self._sim.loop.time, self._sim.syncs.get(proposal.target)
        if proposal.status not in ("applying", "applied"):
            return
        if proposal.action == "resync":
            sync.redefined_at = now
        elif proposal.action == "resume":
            self._paused_at.pop(sync, None)
            self._resumers[sync].append(self._sim.loop.current)
            self._overtaken_pauses |= self._open_pauses[sync]
        elif proposal.action == "pause":
            self._on_pause(sync, proposal)

    def _on_pause(self, sync, proposal):
        """Where a pause and a resume overlap, either may win."""
        self._open_pauses[sync].add(proposal.id)
        if any(process.is_alive for process in self._resumers[sync]):
            self._overtaken_pauses.add(proposal.id)
        if proposal.status == "applied" and proposal.id not in self._overtaken_pauses:
            self._paused_at.setdefault(sync, self._sim.loop.time)

    def _require_pause_kept(self, turn, written):
        paused_at = self._paused_at.get(turn.sync)
        if not (paused_at and written):
            return
        self._require_begun_before_pause(turn)
        people = self._written_in_pause[turn, paused_at]
        people.update(written)
        detail = f"{turn.sync.name} wrote {sorted(people)} while paused, with batches of {turn.batch_size}"
        require(len(people) <= turn.batch_size, Promise.PAUSE_STOPS, detail)

    def _require_begun_before_pause(self, turn):
        paused_at = self._paused_at.get(turn.sync, math.inf)
        require(turn.began_at < paused_at, Promise.PAUSE_STOPS, f"{turn.sync.name} began to write while paused")

    # Owed runs

    def note_request(self, sync, asked_at):
        self.asked_at[sync] = max(asked_at, self.asked_at.get(sync, 0))

    def on_completed(self, turn, work):
        if work == "run":
            self._completed_from[turn.sync] = turn.began_at

    def require_finished(self, calm_since):
        scheduled = {sync: calm_since for sync in self._sim.syncs.values() if sync.schedule}
        for sync, asked_at in (self.asked_at | scheduled).items():
            require(
                self._completed_from[sync] > asked_at,
                Promise.RUN_FINISHED,
                f"no run of {sync.name} was completed after the request",
            )


def _rows_passed(export, position):
    """A file that is replaced during a pass is read under its old version, so only rows that stayed put count."""
    first, *later = export.versions[export.tags.index(position.version) :]
    if not later:
        return first[: position.rows_passed]
    if position.rows_passed is not None:
        return []
    return [row for at, row in enumerate(first) if all(rows[at : at + 1] == [row] for rows in later)]
