"""An undo for its approver: what goes back, some of it by name, and what cannot."""

from collections import Counter

from syncward.connectors.actions import Preview
from syncward.core.clock import Budget, moment_in_words
from syncward.core.text import counted
from syncward.records.undo import KeptValues, Replaced, Undoable, find_undoable
from syncward.services import Services
from syncward.sync.open_sync import OpenSync
from syncward.sync.pipeline import Pipeline
from syncward.sync.undo import candidates_for, edit_sync_for, reversal_of
from syncward.sync.values import Decision
from syncward.web.pages.sync_words import name_of

CONTACTS_CHECKED = 200  # Each twenty take a request, and a person is waiting for the page.
PARTS_CHECKED = 20
CONTACTS_SHOWN = 5


def add_undo_preview(
    services: Services, job_id: str, budget: Budget, preview: Preview, *, deletes: bool = False
) -> None:
    job = find_undoable(services.table, job_id)
    counts, facts = job.counts, preview.facts
    facts["It was written on"] = moment_in_words(job.at, services.platform.time_zone)
    if job.fields:
        by_name = ", ".join(f"{name} ({count:,})" for name, count in job.fields.most_common())
        facts["Goes back"] = (
            f"Up to {counted(job.fields.total(), 'field')} of {counted(counts['changed'], 'contact')}: {by_name}"
        )
    if counts["joined"] or counts["left"]:
        facts["Lists"] = (
            f"{counts['joined']:,} whom it put on a list leave it, and {counts['left']:,} whom it took off go back"
        )
    if counts["created"]:
        fate = (
            "are deleted, unless they opted out, are on another list or are held by another sync"
            if deletes
            else "stay as contacts"
        )
        facts["Those it created"] = f"{counts['created']:,} leave its lists, and {fate}"
    facts["Cannot go back"] = (
        f"{counted(counts['opted_out'], 'opt-out')}, {counted(counts['deleted'], 'deletion')}, and any field that has "
        "been changed since"
    )
    _show_some(services, job, budget, preview)


def _show_some(services: Services, job: Undoable, budget: Budget, preview: Preview) -> None:
    kept = KeptValues(services.table, services.digests)
    writes: list[Replaced] = []
    for number in range(job.parts, max(0, job.parts - PARTS_CHECKED), -1):
        if len(writes) < CONTACTS_CHECKED:
            writes += [write for write in kept.read(job.key, number) if write.before]
    writes = writes[:CONTACTS_CHECKED]
    if not writes:
        return
    opened = OpenSync(services.runtime(budget, read_only=True), edit_sync_for(services.config, job), reads_names=True)
    opened.align_destination()
    decisions = list(Pipeline(opened).decide(candidates_for(opened, writes, list(map(reversal_of, writes)))))
    stays = Counter(notice.field for one in decisions for notice in one.notices if notice.field)
    which = "all of those contacts" if len(writes) >= job.counts["changed"] else f"{len(writes):,} of those contacts"
    by_name = ", ".join(f"{name} ({count:,})" for name, count in stays.most_common()) or "none"
    preview.facts["Changed since, and left"] = f"Looking at {which} now: {by_name}"
    for decision in [one for one in decisions if one.write and one.write.values][:CONTACTS_SHOWN]:
        preview.changes += _changes_of(opened, decision)


def _changes_of(sync: OpenSync, decision: Decision) -> list[tuple[str, object, object]]:
    assert decision.write and decision.contact
    specs, present, name = (
        sync.destination.fields() or {},
        decision.contact.values,
        name_of(decision.contact, sync.sync),
    )
    return [
        (f"{name}: {field}", specs[field].in_words(present.get(field)), specs[field].in_words(value))
        for field, value in decision.write.values.items()
    ]
