"""What a change to a sync will do, and whom a guard's question is about. Nothing read here is stored."""

from collections.abc import Iterator
from contextlib import closing, suppress

from syncward.connectors.destinations import ADDRESS_FIELD, FieldSpec
from syncward.core.clock import Budget
from syncward.core.errors import Refusal, invalid
from syncward.core.outcomes import counts_in_words
from syncward.core.reasons import REASONS, SKIPS
from syncward.core.text import counted
from syncward.records.cursor import Cursor
from syncward.services import Services
from syncward.sync import values
from syncward.sync.catalog import Sync, draft_sync
from syncward.sync.changes import held_decisions
from syncward.sync.controls import Define, Delete, GuardQuestion, Undo
from syncward.sync.open_sync import OpenSync
from syncward.sync.preview import preview_run
from syncward.sync.samples import Sample
from syncward.web.pages.review import Example, Review
from syncward.web.pages.sync_words import destination_in_words, facts_about, in_one_sentence, source_in_words
from syncward.web.pages.undo_preview import add_undo_preview
from syncward.web.pages.write_previews import saying_why_not

PEOPLE_SHOWN = 10
HELD_COLUMNS = ("name", "email", "contact_id", "what_happens", "new_email", "line_or_id_in_source")

_NOT_FIELDS = {
    values.JOINS_LIST: "joins the list",
    values.LEAVES_LIST: "leaves the list",
    values.BLOCKLISTED: "is blocklisted",
    values.BLOCKLISTED_SMS: "is blocklisted for SMS",
    values.DELETED: "is deleted",
}


def add_sync_preview(services: Services, review: Review, budget: Budget) -> None:
    action, name = review.action, review.proposal.target
    with saying_why_not(review.preview):
        if isinstance(action, Define):
            _preview_definition(services, review, draft_sync(services.config, name, action.definition), budget)
        elif isinstance(action, GuardQuestion):
            _preview_question(services, review, action, budget)
        elif isinstance(action, Undo):
            add_undo_preview(services, action.run_id, budget, review.preview, deletes=action.delete_created)
        elif sync := services.syncs.find(name):
            review.preview.facts["The sync"] = in_one_sentence(services.runtime(budget), sync)
        if isinstance(action, Delete):
            review.preview.warnings += _about_waiting_opt_outs(services, name)


def held_rows(services: Services, review: Review, budget: Budget, limit: int | None = None) -> Iterator[list[str]]:
    """A row of `HELD_COLUMNS` for each contact that a guard's question is about."""
    sync, question = services.syncs.get(review.proposal.target), review.action
    opened = OpenSync(services.runtime(budget, read_only=True), sync, reads_names=True)
    hold = opened.cursor.all_holds.get(question.kind) if isinstance(question, GuardQuestion) else None
    if not (isinstance(question, GuardQuestion) and hold and hold.proposal_id == review.proposal.key):
        raise invalid("The sync is not holding anyone for this question just now.")
    with closing(opened):
        for decision in held_decisions(opened, [question.kind], limit):
            if contact := decision.write.found if decision.write else decision.contact:
                new_address = decision.write.values.get(ADDRESS_FIELD) if decision.write else None
                name = " ".join(str(contact.values.get(field, "")) for field in sync.destination.name_fields)
                identity = [" ".join(name.split()), contact.values.get(ADDRESS_FIELD, ""), contact.id or ""]
                yield [*identity, _what_happens(sync, decision), new_address or "", str(decision.record.locator or "")]


def _what_happens(sync: Sync, decision: values.Decision) -> str:
    changes = values.changes_in(decision.write) if decision.write else {}
    effects = [words for name, words in _NOT_FIELDS.items() if name in changes]
    effects += (f"loses its {name}" for name, value in changes.items() if value is None)
    if ADDRESS_FIELD in changes:
        effects.append(f"gets the address {changes[ADDRESS_FIELD]}")
    words = ", ".join(effects) or "stays as they are"
    return words if sync.destination.takes_people else words.replace("blocklisted", "unsubscribed")


def _preview_question(services: Services, review: Review, question: GuardQuestion, budget: Budget) -> None:
    facts = review.preview.facts
    if question.meanwhile:
        facts["Meanwhile"] = question.meanwhile
    facts["If you reject"] = question.if_rejected
    sync = services.syncs.get(review.proposal.target)
    sides = {"Source": source_in_words(sync), "Destination": destination_in_words(services.runtime(budget), sync)}
    review.preview.facts = sides | facts
    for name, address, contact_id, what, *_ in held_rows(services, review, budget, PEOPLE_SHOWN):
        who = f"{name} ({address})" if name else address or f"contact {contact_id}"
        review.examples.append(Example(who, what))


def _preview_definition(services: Services, review: Review, sync: Sync, budget: Budget) -> None:
    runtime, preview = services.runtime(budget, read_only=True), review.preview
    review.summary = f"Set up the sync {sync.name}"
    preview.facts = facts_about(runtime, sync)
    if earlier := services.syncs.find(sync.name):
        review.summary = f"Replace the sync {sync.name}"
        preview.facts["Replaces"] = f"The sync of this name. {in_one_sentence(runtime, earlier)}"
        with suppress(Refusal):  # The earlier one may no longer work.
            before = facts_about(runtime, earlier)
            labels = [label for label in before | preview.facts if label != "Replaces"]
            pairs = ((label, before.get(label), preview.facts.get(label)) for label in labels)
            preview.changes = [(label, old, new) for label, old, new in pairs if old != new]
    _add_trial_run(services, review, sync, budget)


def _add_trial_run(services: Services, review: Review, sync: Sync, budget: Budget) -> None:
    runtime, preview = services.runtime(budget, read_only=True), review.preview
    trial = preview_run(runtime, sync)
    summary = trial.summary
    if summary.error_code:
        raise Refusal(summary.error_code, summary.error or "")
    counts = summary.counts.model_dump()
    total = counted(sum(counts.values()), "record")
    extent = f"{total} in all" if summary.outcome == "complete" else f"The first {total}, as there was no time for more"
    preview.facts["If it ran now"] = f"{extent}: {counts_in_words(summary.tally()) or 'nothing to do'}."
    if skipped := [f"{count:,}: {SKIPS.get(why, why)}" for why, count in summary.skipped_because.most_common()]:
        preview.facts["Why some are skipped"] = "\n".join(skipped)
    if overwritten := trial.fields["overwrites"] + trial.fields["clears"]:
        preview.facts["Overwritten"] = ", ".join(f"{name} ({count:,})" for name, count in overwritten.most_common())
    preview.warnings += summary.warnings
    failures = trial.cursor.failures if trial.cursor else ()
    preview.warnings += dict.fromkeys(f"Some records fail. {REASONS.get(one.reason, '')}" for one in failures)
    for kind, hold in trial.cursor.all_holds.items() if trial.cursor else ():
        preview.warnings.append(f"{hold.count:,} {kind.replace('_', ' ')} would wait for another decision.")
    review.examples = [_example_of(sample, trial.specs) for sample in trial.samples]


def _example_of(sample: Sample, specs: dict[str, FieldSpec]) -> Example:
    effects = ["is added" if sample["op"] == "insert" else "is updated"]
    effects += (words for name, words in _NOT_FIELDS.items() if name in sample["fields"])
    example = Example(sample["address"] or sample["at"].capitalize(), ", ".join(effects))
    for name, change in sample["fields"].items():
        if name not in _NOT_FIELDS and not (name == ADDRESS_FIELD and sample["op"] == "insert"):
            spec = specs.get(name, FieldSpec("any"))
            example.changes.append((name, spec.in_words(change.get("from")), spec.in_words(change["to"])))
    return example


def _about_waiting_opt_outs(services: Services, name: str) -> Iterator[str]:
    cursor = services.table.get(Cursor, name)
    if cursor and (hold := cursor.holds.get(values.BLOCKLISTINGS)):
        yield (
            f"{hold.count:,} people have said no in its source and are not blocklisted yet. Without this sync they "
            "will not be, so first decide that question in the inbox."
        )
