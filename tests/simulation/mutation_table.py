"""The guards that `make mutations` takes out of the product, and the promise that must break without each."""

from typing import NamedTuple

from tests.simulation.promises import Promise


class Mutation(NamedTuple):
    file: str
    text: str  # It must occur exactly once in the file.
    replacement: str
    breaks: tuple[Promise, ...]  # Any one of these is a catch.
    seed: int  # It caught the mutation last time, and is tried first.
    both_ways: bool = False  # Which of the two stories catches it.


MUTATIONS = {
    "a live send in doubt is not repeated": Mutation(
        "sync/delivery.py",
        "if not (isinstance(error, ProviderError) and error.fault is Fault.IN_DOUBT):",
        "if True:",
        (Promise.LIVE_ONCE,),
        seed=14,
        both_ways=True,
    ),
    "a live send in doubt is reported": Mutation(
        "sync/delivery.py",
        "self._report_doubt(cursor.live_in_flight)",
        "pass",
        (Promise.LIVE_OR_TOLD,),
        seed=0,
        both_ways=True,
    ),
    "a bounce unsubscribes nobody": Mutation(
        "sync/steps/opt_outs.py",
        'BOUNCE = "hard_bounce"',
        'BOUNCE = ""',
        (Promise.ONLY_OPT_OUTS_RETURN,),
        seed=0,
        both_ways=True,
    ),
    "a webhook's signature is checked": Mutation(
        "web/hooks.py",
        "connection.is_genuine(hook, secret)",
        "True",
        (Promise.FORGERY_IGNORED,),
        seed=1,
        both_ways=True,
    ),
    "the lease is exclusive": Mutation(
        "records/lease.py", "if lease.is_active(now):", "if False:", (Promise.LEASE_EXCLUSIVE,), seed=1
    ),
    "writes are fenced by the lease": Mutation(
        "records/lease.py",
        "        if self._seconds_left() <= 0:\n            raise LeaseLost(lease.key)",
        "        lease.stamps = self._table.get(Lease, lease.key).stamps",
        (Promise.STORE_FENCED,),
        seed=6,
    ),
    "a provider call needs a live lease": Mutation(
        "core/clock.py",
        "self.keep_alive() if self.keep_alive else math.inf",
        "math.inf",
        (Promise.PROVIDER_FENCED,),
        seed=38,
    ),
    "a batch is marked in flight": Mutation(
        "sync/delivery.py",
        """mark_in_doubt(self._sync, decisions)
        earlier = cursor.in_flight, cursor.in_flight_since, cursor.job  # Only opt-outs pass a batch in flight.
        cursor.in_flight += len(decisions)
        cursor.in_flight_since = cursor.in_flight_since or self._sync.runtime.now()
        # This one write also stores the outcome of the batch before, and moves the position past it.
        self._leased.checkpoint()""",
        "earlier = 0, None, None; self._leased.checkpoint(); mark_in_doubt(self._sync, decisions)",
        (Promise.CONVERGES, Promise.ONE_CONTACT, Promise.MISSING_REMOVED),
        seed=4,
    ),
    "each batch is stored before the next": Mutation(
        "sync/delivery.py",
        "self._leased.checkpoint()\n        self._write(decisions",
        "self._write(decisions",
        (Promise.ONE_BATCH_RESENT,),
        seed=231,
    ),
    "the position waits at a failure": Mutation(
        "sync/open_sync.py",
        "if scope not in self.cursor.waiting_scopes:\n            state.position",
        "if True:\n            state.position",
        (Promise.POSITION_WAITS,),
        seed=1,
    ),
    "a failure keeps no value": Mutation(
        "sync/steps/record.py",
        "digest = record.digest.hex()",
        "digest = str(record.values)",
        (Promise.NO_VALUE_KEPT,),
        seed=1,
    ),
    "a pause stops the next batch": Mutation(
        "sync/delivery.py", "self._leased.stop_if_paused()\n        if", "if", (Promise.PAUSE_STOPS,), seed=136
    ),
    "an unfinished run is resumed": Mutation(
        "jobs/worker.py",
        "if work != HINTS and not is_plan(work):",
        "if work != HINTS and not (is_plan(work) or owed.started):",
        (Promise.RUN_FINISHED,),
        seed=3,
    ),
    "a half-applied plan is resumed": Mutation(
        "jobs/worker.py", "in filter(is_plan, _due_work(services, name)):", "in ():", (Promise.PLAN_FINISHED,), seed=51
    ),
    "stalled work is reported": Mutation(
        "sync/health.py", "if has_stalled(control, lease, now):", "if False:", (Promise.DELIVERED_OR_TOLD,), seed=136
    ),
    "a failed run is reported": Mutation(
        "sync/leased_sync.py", 'lease.attention = "failed"', "pass", (Promise.DELIVERED_OR_TOLD,), seed=54
    ),
    "a failed record is reported": Mutation(
        "sync/leased_sync.py", "if cursor.failed or ", "if ", (Promise.DELIVERED_OR_TOLD,), seed=1
    ),
    "a source with nothing usable is reported": Mutation(
        "sync/run.py", "offers.concern_about(sync)", "None", (Promise.DELIVERED_OR_TOLD,), seed=12
    ),
    "a change of health is mailed": Mutation(
        "jobs/scheduler.py",
        "alerts.untold_health(control, healths[sync.name]) or ",
        "",
        (Promise.DELIVERED_OR_TOLD,),
        seed=1,
    ),
    "an alert that was not carried is sent again": Mutation(
        "jobs/mail.py", "if was_carried:", "if True:", (Promise.DELIVERED_OR_TOLD,), seed=27
    ),
    "a lease from a wrong clock is not honoured": Mutation(
        "records/lease.py",
        "return self.token is not None and is_ahead(",
        "return False and is_ahead(",
        (Promise.RUN_FINISHED,),
        seed=3,
    ),
    "a tick from a wrong clock does not stop the schedule": Mutation(
        "jobs/scheduler.py",
        " or is_ahead(max(control.ticked_at, control.scheduled_since or 0), now)",
        "",
        (Promise.RUN_FINISHED,),
        seed=48,
    ),
    "a resumed search remembers what it saw": Mutation(
        "sync/seen.py",
        "for rows in (*stored, bytes(self._unstored)):",
        "for rows in ():",
        (Promise.ONLY_MISSING_REMOVED,),
        seed=74,
    ),
    "a refused record is tried on request": Mutation(
        "sync/retries.py", "return progress.retries_all or ", "return ", (Promise.CONVERGES,), seed=1
    ),
    "large removals wait for a person": Mutation(
        "sync/removals.py",
        "return recent + count <= min(limits.most, limits.share * (size + recent))",
        "return True",
        (Promise.REMOVALS_GUARDED,),
        seed=6,
    ),
    "a sync deletes only what it created": Mutation(
        "sync/steps/decide.py",
        "rules.delete_missing and known.created",
        "rules.delete_missing",
        (Promise.ONLY_MISSING_REMOVED,),
        seed=6,
    ),
    "an erased person is skipped": Mutation(
        "sync/steps/look_up.py", "if address in sync.erased:", "if False:", (Promise.ERASED_STAYS_ERASED,), seed=8
    ),
    "a contact deleted in Brevo stays deleted": Mutation(
        "sync/steps/decide.py",
        "if record.history.deleted and not",
        "if False and not",
        (Promise.BREVO_EDITS_KEPT,),
        seed=70,
    ),
    "a contact taken off the list stays off": Mutation(
        "sync/steps/decide.py", " or bool(known and known.listed)", "", (Promise.BREVO_EDITS_KEPT,), seed=56
    ),
    "an opt-out's address is not changed": Mutation(
        "sync/steps/decide.py",
        "if contact.opted_out or record.withdrawn_channels:",
        "if False:",
        (Promise.OPT_OUT_KEPT,),
        seed=8,
    ),
    "an opt-out is not deleted": Mutation(
        "sync/steps/decide.py",
        "if contact.opted_out or is_wanted_elsewhere:",
        "if is_wanted_elsewhere:",
        (Promise.OPT_OUT_KEPT,),
        seed=72,
    ),
    "a withdrawal is sent": Mutation(
        "connectors/brevo/contact_writer.py",
        '"emailBlacklisted": write.blocklist,',
        "",
        (Promise.WITHDRAWAL_ARRIVES,),
        seed=0,
    ),
    "many blocklistings wait for a person": Mutation(
        "sync/steps/guard.py",
        "if changes and self.is_past_limit(",
        "if changes and kind != BLOCKLISTINGS and self.is_past_limit(",
        (Promise.BLOCKLISTINGS_GUARDED,),
        seed=4,
    ),
    "many new addresses wait for a person": Mutation(
        "sync/steps/guard.py",
        "if changes and self.is_past_limit(",
        "if changes and kind != ADDRESS_CHANGES and self.is_past_limit(",
        (Promise.ADDRESS_CHANGES_GUARDED,),
        seed=5,
    ),
    "a guard counts the whole day": Mutation(
        "sync/steps/guard.py",
        "self.in_last_day(kind) + len(changes)",
        "len(changes)",
        (Promise.BLOCKLISTINGS_GUARDED, Promise.ADDRESS_CHANGES_GUARDED),
        seed=28,
    ),
    "a rejection lets nothing through": Mutation(
        "sync/holds.py",
        'guard.set_state(held, "rejected")',
        "guard.release(kind, held)",
        (Promise.BLOCKLISTINGS_GUARDED, Promise.ADDRESS_CHANGES_GUARDED),
        seed=4,
    ),
    "someone who withdrew elsewhere is not created": Mutation(
        "sync/steps/decide.py",
        "if record.erased or not found:",
        "if record.erased:",
        (Promise.WITHDRAWN_STAYS_OUT,),
        seed=3,
    ),
    "someone who withdrew elsewhere is not listed": Mutation(
        "sync/steps/decide.py",
        "would_join if not record.history.withdrawn else []",
        "would_join",
        (Promise.WITHDRAWN_STAYS_OUT,),
        seed=30,
    ),
    "a withdrawal counts outside the filter": Mutation(
        "sync/steps/compare.py",
        "    if is_about_consent:",
        "    if is_about_consent and row not in page.left_out:",
        (Promise.WITHDRAWAL_ARRIVES, Promise.WITHDRAWN_STAYS_OUT),
        seed=63,
    ),
    "a write that was overtaken is undone": Mutation(
        "sync/delivery.py",
        "tokens = overtaken(self._sync, decisions)",
        "tokens = set()",
        (Promise.OVERTAKEN_UNDONE,),
        seed=424,
    ),
    "people leave the list while their blocklisting waits": Mutation(
        "sync/steps/consent.py",
        "    if write.blocklist:\n",
        "    if False:\n",
        (Promise.LISTED_ONLY_WITH_YES,),
        seed=4,
    ),
    "someone who no longer says yes leaves the list": Mutation(
        "sync/steps/consent.py",
        'return record.consent == "unasked" or Channel.EMAIL',
        "return Channel.EMAIL",
        (Promise.LISTED_ONLY_WITH_YES,),
        seed=3,
    ),
    "a contact that another sync holds is spared": Mutation(
        "sync/steps/decide.py", "bool(record.other_lists) or ", "", (Promise.HELD_CONTACT_SPARED,), seed=3
    ),
    "an import is read back and repaired": Mutation(
        "connectors/brevo/contact_writer.py",
        "elif rest := _rest_of(write, contact):",
        "elif rest := None:",
        (Promise.CONVERGES,),
        seed=1,
    ),
    "a plan is written once": Mutation(
        "sync/apply.py", 'ENDED = ("applied", "superseded")', "ENDED = ()", (Promise.PLAN_WRITTEN_ONCE,), seed=2
    ),
    "an apply writes only what was planned": Mutation(
        "sync/apply.py", "planned.digest == digests[record.key]", "True", (Promise.ONLY_PLANNED_WRITTEN,), seed=4
    ),
    "a plan is refused once its cursor has moved": Mutation(
        "sync/apply.py",
        "if (plan.cursor_version, plan.floor) != (sync.cursor.version, sync.cursor.floor):",
        "if False:",
        (Promise.STALE_PLAN_REFUSED,),
        seed=4,
    ),
    "a plan expires": Mutation(
        "sync/apply.py",
        "sync.runtime.now() >= plan.expires_at",
        "False",
        (Promise.EXPIRED_PLAN_REFUSED,),
        seed=5,
    ),
    "a write needs approval": Mutation(
        "proposals/repository.py", "if draft.approved_in_advance:", "if True:", (Promise.WRITE_APPROVED,), seed=1
    ),
    "the approved digest is checked again": Mutation(
        "proposals/applier.py", "== head.approved_digest", "is not None", (Promise.INPUT_AS_APPROVED,), seed=26
    ),
    "only the queue's head is sent": Mutation(
        "proposals/queues.py", "header.entries[0]", "header.entries[-1]", (Promise.WRITES_IN_ORDER,), seed=0
    ),
    "a send in doubt is not repeated": Mutation(
        "proposals/applier.py", 'work.when_in_doubt == "repeat" and now', "now", (Promise.SENT_ONCE,), seed=18
    ),
    "a repeated email keeps its key": Mutation(
        "proposals/applier.py",
        "proposal.first_claim, proposal.steps_done",
        "self._clock.now()",
        (Promise.SENT_ONCE,),
        seed=42,
    ),
}
