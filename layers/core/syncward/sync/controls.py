"""Changes to a sync itself. Each is a proposal, and each is safe to carry out twice."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field

from syncward.config import Config
from syncward.core.bookmarks import Bookmark
from syncward.core.definition import Start, SyncDefinition
from syncward.core.errors import BadValue, Refusal, invalid
from syncward.core.models import Strict
from syncward.core.values import to_email, to_moment
from syncward.records.control import Control, get_control, update_control
from syncward.records.cursor import Cursor, ScopeState
from syncward.records.entries import Transition
from syncward.records.lease import Lease, OwnedLease, break_lease
from syncward.records.people import People
from syncward.records.table import Table
from syncward.records.undo import Undoable, find_undoable
from syncward.runtime import Runtime
from syncward.sync.catalog import Sync, Syncs, draft_sync
from syncward.sync.deletion import delete_sync
from syncward.sync.leased_sync import LeasedSync
from syncward.sync.values import ADDRESS_CHANGES, BLOCKLISTINGS, LIST_REMOVALS


def _checked_address(text: str) -> str:
    try:
        return to_email(text)
    except BadValue:
        raise ValueError("is not an email address") from None


@dataclass(frozen=True)
class Target:
    runtime: Runtime
    config: Config
    name: str
    by: str

    @property
    def sync(self) -> Sync:
        return Syncs(self.runtime.table, self.config).get(self.name)

    @contextmanager
    def leased(self) -> Iterator[LeasedSync]:
        leased = LeasedSync(self.runtime, self.sync, self.by)
        with leased.preparing():
            yield leased
            leased.sync.cursor.version += 1
            leased.checkpoint()
        leased.release_without_run("finished")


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
        return f"Set up the sync {name}, from {source.connection} into {destination.connection}"

    def carry_out(self, target: Target) -> Any:
        draft_sync(target.config, target.name, self.definition)
        lease = OwnedLease(target.runtime.table, target.name, target.by, 60)  # No run may go on with the old one.
        written = self.definition.written()
        update_control(target.runtime.table, target.name, lambda control: setattr(control, "definition", written))
        lease.release()


class Delete(SyncAction):
    """Remove a sync that an agent defined."""

    action = "delete"
    risk = "high"
    warning = (
        "The sync stops for good, and forgets what it has sent. Its contacts stay as they are, and later changes in "
        "its source no longer reach them: not even an unsubscribe. Changes that it is holding back are dropped. "
        "Who has said no, was deleted or was erased is still remembered."
    )

    def summary(self, name: str) -> str:
        return f"Delete the sync {name}"

    def carry_out(self, target: Target) -> Any:
        require_deletable(target.config, target.name)
        delete_sync(target.runtime, target.name, target.by)


def require_deletable(config: Config, name: str) -> None:
    if name in config.syncs:
        raise Refusal("forbidden", f"{name!r} is in the operator's configuration, and only they can remove it.")


class Pause(SyncAction):
    """Stop runs and applies. A run under way stops before its next batch."""

    action = "pause"
    risk = "low"

    def summary(self, name: str) -> str:
        return f"Pause the sync {name}"

    def carry_out(self, target: Target) -> Any:
        def pause(control: Control) -> None:
            if not control.paused:
                control.paused = True
                control.paused_by = target.by

        update_control(target.runtime.table, target.name, pause)
        target.runtime.platform.queue.send({"kind": "mail", "name": "health"})


class Resume(SyncAction):
    """Let a paused sync go on."""

    action = "resume"

    def summary(self, name: str) -> str:
        return f"Resume the sync {name}"

    def carry_out(self, target: Target) -> Any:
        update_control(target.runtime.table, target.name, lambda control: setattr(control, "paused", False))


class Rewind(SyncAction):
    """Read the source again from an earlier time. Only what differs from the ledger is sent."""

    action = "rewind"

    to: Start = Field("beginning", description='"beginning" or a time')

    def summary(self, name: str) -> str:
        return f"Read the source of the sync {name} again from {'the beginning' if self.to == 'beginning' else self.to}"

    def carry_out(self, target: Target) -> Any:
        now = target.runtime.now()
        moment = self._moment(now)
        with target.leased() as leased:
            sync, cursor = leased.sync, leased.sync.cursor
            sync.set_floor(now)
            if moment is None or (cursor.floor is not None and moment < cursor.floor):
                sync.move_floor(moment)
                return
            for scope, state in cursor.scopes.items():
                reached = state.ahead and (state.ahead.until if state.ahead.done else state.ahead.since)
                earlier = Bookmark(until=min(moment, reached), done=True) if reached else None
                cursor.scopes[scope] = ScopeState(position=earlier, ahead=earlier)

    def _moment(self, now: float) -> float | None:
        if self.to == "beginning":
            return None
        return now if self.to == "now" else min(now, to_moment(self.to).timestamp())


class Resync(SyncAction):
    """Compare every record with the destination again, and send what differs."""

    action = "resync"
    risk = "high"
    warning = (
        "Edits made at the destination to mapped fields are overwritten. With `rebuild`, the sync also forgets "
        "which contacts it created and put on its list, and puts back on the list those that someone took off it."
    )

    rebuild: bool = Field(False, description="Throw the ledger away; for one that is damaged")

    def summary(self, name: str) -> str:
        work = "Rebuild the ledger of" if self.rebuild else "Check every record of"
        return f"{work} the sync {name} against the destination"

    def carry_out(self, target: Target) -> Any:
        with target.leased() as leased:
            sync = leased.sync
            if self.rebuild:
                sync.forget_everything()
                if sync.takes_people and sync.cursor.source_tag:
                    sync.people.discard_what_is_damaged()
            for transition in (Transition.DISTRUST, Transition.RECHECK):
                sync.ledger.move(transition, (entry for entry in sync.ledger if entry.state in transition.rule.sources))
            sync.start_backfill()


class SetAside(SyncAction):
    """Let the position pass failed records. Each is tried again when it changes, and at each full scan."""

    action = "set_aside"

    locators: list[str | int] | None = Field(None, description="Lines or ids, as syncs_status shows them; or all")

    def summary(self, name: str) -> str:
        return f"Set aside {len(self.locators) if self.locators else 'all'} of the failed records of the sync {name}"

    def carry_out(self, target: Target) -> Any:
        wanted = {
            target.runtime.digests.seal(str(locator).removeprefix("line ").removeprefix("id "))
            for locator in self.locators or ()
        }
        with target.leased() as leased:
            ledger = leased.sync.ledger
            failed = {key: record for key, record in ledger.undelivered.items() if record.state == "failed"}
            chosen = [key for key, record in failed.items() if not wanted or record.locator in wanted]
            for key in chosen:
                ledger.set_undelivered(key, failed[key]._replace(state="set_aside"))
            still_held = len(chosen) < len(failed) or leased.sync.cursor.has_holds
            if leased.lease.record.attention == "held" and not still_held:
                leased.lease.record.attention = None
        return {"set_aside": len(chosen)}


class AllowAgain(SyncAction):
    """Let syncs create and list an address that was withdrawn in some record, or deleted at the destination."""

    action = "allow_again"
    risk = "high"
    warning = (
        "Approve only if this person has asked for mail since. It counts for every sync into the same account. "
        "It lifts no blocklisting."
    )

    email: Annotated[str, AfterValidator(_checked_address)]
    withdrawals: int | None = Field(None, description="Filled in: how many are remembered when it is proposed")

    def count_withdrawals(self, runtime: Runtime, name: str) -> None:
        """The approval is for these, and must not end one that comes later."""
        cursor = runtime.table.get(Cursor, name)
        self.withdrawals = None
        if cursor and cursor.destination:  # Until its first run, a sync does not know its account.
            people = People(runtime.table, cursor.destination, bytes.fromhex(cursor.source_tag))
            self.withdrawals = people.count_withdrawals(runtime.digests.address(self.email))

    def summary(self, name: str) -> str:
        return f"Let the sync {name} add {self.email} again"

    def carry_out(self, target: Target) -> Any:
        address = target.runtime.digests.address(self.email)
        with target.leased() as leased:
            sync = leased.sync
            if not sync.takes_people:
                raise invalid("allow_again: only a sync to contacts has this action.")
            if address in sync.erased:
                raise invalid("allow_again: this person was erased on request, and that never ends.")
            sync.align(target.runtime.now())
            if self.withdrawals is not None and sync.people.count_withdrawals(address) > self.withdrawals:
                raise invalid("allow_again: this person has said no again since it was proposed, so nothing changed.")
            sync.people.allow_again(address)
            sync.start_scan("full")


class Undo(SyncAction):
    """Put back what a run replaced, where nobody has changed it since. It needs the operator's `undo_days`."""

    action = "undo"
    risk = "high"
    warning = (
        "The sync is paused, so that it does not send the same again: mend it before you resume it. An undo cannot "
        "itself be undone. Anyone who goes back on a list can start its automations."
    )

    run_id: str = Field(max_length=64)
    delete_created: bool = Field(False, description="Delete the contacts that it created, where a sync may")
    parts: int = Field(0, description="Filled in: how much the run had written when this was proposed")

    def find_run(self, table: Table, name: str) -> Undoable:
        """The approval is for what the run has written so far, so it must have stopped."""
        run = find_undoable(table, self.run_id)
        if run.sync != name:
            raise invalid(f"run_id: that is no run of {name!r}.")
        cursor, lease = table.get(Cursor, name), table.get(Lease, name)
        is_stopped = get_control(table, name).paused and not (lease and lease.is_active(table.clock.now()))
        if cursor and cursor.progress.first_run == run.key and not is_stopped:
            raise invalid('run_id: it has not ended. First stop it with syncs_propose, action "pause".')
        self.run_id, self.parts = run.key, run.parts
        return run

    def summary(self, name: str) -> str:
        return f"Undo a run of the sync {name}"

    def carry_out(self, target: Target) -> Any:
        raise AssertionError("It is carried out in steps, as a bulk edit is.")


class ReleaseLease(SyncAction):
    """End a lease whose holder has died, without waiting for it to lapse."""

    action = "release_lease"
    risk = "high"
    warning = "If the holder is alive, the batch that it is sending may still arrive after a newer one."

    generation: int | None = Field(None, description="From syncs_status; the current one if left out")

    def summary(self, name: str) -> str:
        return f"End the lease on the sync {name}"

    def carry_out(self, target: Target) -> Any:
        break_lease(target.runtime.table, target.name, self.generation or 0)


class GuardQuestion(SyncAction):
    """Proposed by a run, never by an agent. The run that follows sends what the source still asks for."""

    risk = "high"
    kind: ClassVar[str]  # Of the held changes.
    if_rejected: ClassVar[str]
    meanwhile: ClassVar[str | None] = None

    out_of: int
    records: str

    @property
    @abstractmethod
    def size(self) -> int: ...

    def carry_out(self, target: Target) -> Any:
        return None


class Remove(GuardQuestion):
    action = "remove"
    kind = "removals"
    warning = "An export that was cut short or filtered looks just like this. Check the source before you approve."
    if_rejected = "These contacts stay as they are, and you are not asked about them again."

    delete: int
    unlink: int
    clear: int = 0  # They stay on their lists, and lose only some fields.

    @property
    def size(self) -> int:
        return self.delete + self.unlink + self.clear

    def summary(self, name: str) -> str:
        counts = {"delete": self.delete, "unlist": self.unlink, "clear fields of": self.clear}
        parts = [f"{verb} {count:,}" for verb, count in counts.items() if count]
        return f"Let the sync {name} {' and '.join(parts)} of its {self.out_of:,} contacts, which have left the source"


class _CountedQuestion(GuardQuestion):
    count: int

    @property
    def size(self) -> int:
        return self.count


class Blocklist(_CountedQuestion):
    action = "blocklist"
    kind = BLOCKLISTINGS
    warning = (
        "No sync can undo a blocklisting, and a broken consent column looks just like this. Check the source before "
        "you approve."
    )
    meanwhile = (
        "Those who said no to email are off this sync's list, if it has one, but can still be mailed through any "
        "other list or segment. A no to SMS takes nobody off a list: it clears their number, if this sync writes "
        "numbers."
    )
    if_rejected = (
        "None of them is blocklisted, and they stay off the sync's list while their records say no. If the source "
        "is corrected they join the list again, which can start its automations. Once half or more have been "
        "corrected, those who still say no count as new withdrawals, and may be blocklisted."
    )

    def summary(self, name: str) -> str:
        return f"Let the sync {name} blocklist {self.count:,} of its {self.out_of:,} contacts, whose records now say no"


class Readdress(_CountedQuestion):
    action = "readdress"
    kind = ADDRESS_CHANGES
    warning = (
        "Each contact keeps its history and its lists under the new email address. Another shop's export with the "
        "same ids looks just like this. Check the source before you approve."
    )
    if_rejected = (
        "These contacts keep their email addresses. While a record has the rejected one, a no takes its contact off "
        "the sync's list, and nothing else of it is written."
    )

    def summary(self, name: str) -> str:
        return f"Let the sync {name} change the email address of {self.count:,} of its {self.out_of:,} contacts"


class Unlist(_CountedQuestion):
    action = "unlist"
    kind = LIST_REMOVALS
    warning = "A column that was emptied or renumbered looks just like this. Check the source before you approve."
    meanwhile = "They stay on those lists. Their other changes are sent, and they join the lists that they now fit."
    if_rejected = "They stay on those lists, and you are not asked about them again."

    def summary(self, name: str) -> str:
        return (
            f"Let the sync {name} take {self.count:,} of its {self.out_of:,} contacts off lists whose filters they "
            "no longer pass"
        )


class Unsubscribe(_CountedQuestion):
    action = "unsubscribe"
    kind = BLOCKLISTINGS
    warning = (
        "No sync can subscribe them again, and a blocklisting made by mistake looks just like this. Check the source "
        "before you approve."
    )
    meanwhile = "They are still subscribed in the shop, which may mail them."
    if_rejected = (
        "They stay subscribed in the shop. Once half or more are no longer opted out in the source, the rest count as "
        "new opt-outs."
    )

    def summary(self, name: str) -> str:
        return f"Let the sync {name} unsubscribe {self.count:,} of {self.out_of:,} people, who have opted out"


_ACTIONS: tuple[type[SyncAction], ...] = (
    *(Define, Delete, Pause, Resume, Rewind, Resync, SetAside, AllowAgain, Undo, ReleaseLease),
    *(Remove, Blocklist, Readdress, Unlist, Unsubscribe),
)
SYNC_ACTIONS = {action.action: action for action in _ACTIONS}
