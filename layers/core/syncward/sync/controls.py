"""Changes to a sync itself. Each is a proposal, and each is safe to carry out twice."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from pydantic import Field

from syncward.connectors.contract import Context
from syncward.core.config import Config
from syncward.core.definition import Start, SyncDefinition
from syncward.core.models import Strict
from syncward.core.values import to_moment
from syncward.records.cursor import Mark, ScopeState, update_control
from syncward.records.lease import HeldLease, break_lease
from syncward.records.ledger import IN_DOUBT
from syncward.sync.catalog import Sync, Syncs, draft_sync
from syncward.sync.shift import Shift


@dataclass(frozen=True)
class Target:
    context: Context
    config: Config
    name: str
    by: str

    @property
    def sync(self) -> Sync:
        return Syncs(self.context.table, self.config).get(self.name)

    @contextmanager
    def leased(self) -> Iterator[Shift]:
        shift = Shift(self.context, self.sync, self.by, None)
        with shift.holding():
            yield shift
            shift.sync.cursor.version += 1
            shift.checkpoint()
        shift.step_aside()


class SyncAction(Strict):
    action: ClassVar[str]
    risk: ClassVar[Literal["low", "medium", "high"]] = "medium"
    warning: ClassVar[str | None] = None

    @abstractmethod
    def summary(self, name: str) -> str: ...

    @abstractmethod
    def carry_out(self, target: Target) -> Any: ...


class Define(SyncAction):
    """Create or replace a sync of an agent's own."""

    action = "define"
    risk = "high"
    warning = "Once defined, this sync may be run any number of times, and what it writes needs no further approval."

    definition: SyncDefinition

    def summary(self, name: str) -> str:
        source, destination = self.definition.source, self.definition.destination
        return f"Define the sync {name}, from {source.connection} into {destination.connection}"

    def carry_out(self, target: Target) -> Any:
        draft_sync(target.config, target.name, self.definition)
        lease = HeldLease(target.context.table, target.name, target.by, 60)  # No run may go on with the old one.
        written = self.definition.written()
        update_control(target.context.table, target.name, lambda control: setattr(control, "definition", written))
        lease.record.unfinished = lease.interrupted
        lease.release()


class Pause(SyncAction):
    """Stop runs and applies. A run under way stops before its next batch."""

    action = "pause"
    risk = "low"

    def summary(self, name: str) -> str:
        return f"Pause the sync {name}"

    def carry_out(self, target: Target) -> Any:
        update_control(target.context.table, target.name, lambda control: setattr(control, "paused", True))


class Resume(SyncAction):
    """Let a paused sync go on."""

    action = "resume"

    def summary(self, name: str) -> str:
        return f"Resume the sync {name}"

    def carry_out(self, target: Target) -> Any:
        update_control(target.context.table, target.name, lambda control: setattr(control, "paused", False))


class Rewind(SyncAction):
    """Read the source again from an earlier time. Only what differs from the ledger is sent."""

    action = "rewind"

    to: Start = Field("beginning", description='"beginning" or a time')

    def summary(self, name: str) -> str:
        return f"Read the source of {name} again from {'the beginning' if self.to == 'beginning' else self.to}"

    def carry_out(self, target: Target) -> Any:
        now = target.context.table.clock.now()
        moment = (
            None if self.to == "beginning" else min(now, now if self.to == "now" else to_moment(self.to).timestamp())
        )
        with target.leased() as shift:
            sync, cursor = shift.sync, shift.sync.cursor
            sync.set_floor(now)
            if moment is None or (cursor.floor is not None and moment < cursor.floor):
                sync.move_floor(moment)
                return
            for scope, state in cursor.scopes.items():
                reached = state.ahead and (state.ahead.until if state.ahead.done else state.ahead.since)
                earlier = Mark(until=min(moment, reached), done=True) if reached else None
                cursor.scopes[scope] = ScopeState(position=earlier, ahead=earlier)


class Resync(SyncAction):
    """Compare every record with the destination again, and send what differs."""

    action = "resync"
    risk = "high"
    warning = (
        "Edits made at the destination to mapped fields are overwritten. With `rebuild`, the sync also forgets "
        "which contacts it created, and creates again those that someone deleted."
    )

    rebuild: bool = Field(False, description="Throw the ledger away; for one that is damaged")

    def summary(self, name: str) -> str:
        return f"{'Rebuild the ledger of' if self.rebuild else 'Check every record of'} {name} against the destination"

    def carry_out(self, target: Target) -> Any:
        with target.leased() as shift:
            sync = shift.sync
            if self.rebuild:
                sync.forget_everything()
            for entry in sync.ledger:
                sync.ledger.put(*entry._replace(flags=entry.flags | IN_DOUBT))
            sync.start_scan("full")


class SetAside(SyncAction):
    """Let the position pass failed records. Each is tried again when it changes, and at each full scan."""

    action = "set_aside"

    locators: list[str | int] | None = Field(None, description="Lines or ids, as syncs_status shows them; or all")

    def summary(self, name: str) -> str:
        return f"Set aside {len(self.locators) if self.locators else 'all'} of the failed records of {name}"

    def carry_out(self, target: Target) -> Any:
        wanted = {
            target.context.digests.seal(str(locator).removeprefix("line ").removeprefix("id "))
            for locator in self.locators or ()
        }
        with target.leased() as shift:
            ledger = shift.sync.ledger
            failed = [key for key, note in ledger.notes.items() if note.state == "failed"]
            chosen = [key for key in failed if not wanted or ledger.notes[key].locator in wanted]
            for key in chosen:
                ledger.note(key, ledger.notes[key]._replace(state="set_aside"))
            if (
                len(chosen) == len(failed)
                and shift.lease.record.attention == "held"
                and not shift.sync.cursor.held_removals
            ):
                shift.lease.record.attention = None
        return {"set_aside": len(chosen)}


class ReleaseLease(SyncAction):
    """End a lease whose holder has died, without waiting for it to lapse."""

    action = "release_lease"
    risk = "high"
    warning = "If the holder is alive, the batch that it is sending may still arrive after a newer one."

    generation: int | None = Field(None, description="From syncs_status; the current one if left out")

    def summary(self, name: str) -> str:
        return f"End the lease on {name}"

    def carry_out(self, target: Target) -> Any:
        break_lease(target.context.table, target.name, self.generation or 0)


class Remove(SyncAction):
    """Proposed by a run, never by an agent: removals that are past the guard."""

    action = "remove"
    risk = "high"
    warning = "An export that was cut short or filtered looks just like this. Check the source before you approve."

    delete: int
    unlink: int
    out_of: int
    records: str

    def summary(self, name: str) -> str:
        parts = [f"delete {self.delete:,}"] * bool(self.delete) + [f"unlist {self.unlink:,}"] * bool(self.unlink)
        return f"Let {name} {' and '.join(parts)} of its {self.out_of:,} contacts, which have left the source"

    def carry_out(self, target: Target) -> Any:
        return None  # The run that follows finds this applied, and removes those that are still missing.


_ACTIONS: tuple[type[SyncAction], ...] = (Define, Pause, Resume, Rewind, Resync, SetAside, ReleaseLease, Remove)
SYNC_ACTIONS = {action.action: action for action in _ACTIONS}
