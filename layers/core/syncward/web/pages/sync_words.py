"""A sync's definition, in sentences."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

from cronsim import CronSim

from syncward.connectors.destinations import ADDRESS_FIELD, Found
from syncward.core.definition import ConsentRule, FieldRule, ListRule, Side, SyncDefinition
from syncward.core.errors import OutOfTime, Refusal
from syncward.core.filters import AnyOf, Requirement
from syncward.core.text import counted, quoted, shortened
from syncward.core.values import to_text
from syncward.proposals.gists import account_name
from syncward.runtime import Runtime
from syncward.sync.catalog import Sync

_COMPARISONS = {
    "eq": "is",
    "ne": "is not",
    "in": "is",
    "not_in": "is not",
    "gt": "is over",
    "gte": "is at least",
    "lt": "is under",
    "lte": "is at most",
    "contains": "contains",
    "empty": "is empty",
    "not_empty": "is not empty",
}
_ON_MISSING = {
    "keep": "Their contact stays as it is.",
    "unlink": "Their contact is taken off the list.",
    "delete": "Their contact is deleted if this sync created it, and otherwise taken off the list.",
}


def name_of(contact: Found, sync: Sync) -> str:
    address = contact.values.get(ADDRESS_FIELD) or f"contact {contact.id}"
    name = " ".join(str(contact.values[field]) for field in sync.destination.name_fields if field in contact.values)
    return f"{name} ({address})" if name else address


def source_in_words(sync: Sync) -> str:
    side = sync.written.source
    if path := side.setting("path"):
        return f"{'the files in' if path.endswith('/') else 'the file'} {path} ({side.connection})"
    if query := side.setting("query"):
        return f"a query of {side.connection}: {shortened(query, 200)}"
    return _place_in_words(sync, side)


def destination_in_words(runtime: Runtime, sync: Sync) -> str:
    """With the list's name, if the destination gives it."""
    side = sync.written.destination
    where, list_id = _place_in_words(sync, side), None
    with suppress(Refusal, OutOfTime):
        list_id = sync.destination.mailing_list
        connection = sync.config.connections[side.connection]
        context = replace(runtime, read_only=True).context_for(side.connection, connection, sync.name)
        if list_id and (name := connection.open_destination(context, sync.destination, []).list_name()):
            return f"{where}, on the list {quoted(name)}"
    return f"{where}, on list {list_id}" if list_id else where


def in_one_sentence(runtime: Runtime, sync: Sync) -> str:
    sides = f"Copies {source_in_words(sync)} to {destination_in_words(runtime, sync)}."
    return f"{sides} {schedule_in_words(sync.written)}"


def schedule_in_words(definition: SyncDefinition) -> str:
    if not definition.schedule:
        return "It runs when asked."
    explained = CronSim(definition.schedule, datetime(2000, 1, 1, tzinfo=UTC)).explain()
    return f"It runs by itself: {explained[0].lower()}{explained[1:]} ({definition.time_zone})."


def facts_about(runtime: Runtime, sync: Sync) -> dict[str, object]:
    definition = sync.definition
    facts: dict[str, object] = {"From": source_in_words(sync), "Into": destination_in_words(runtime, sync)}
    facts["Who"] = _who(definition)
    if definition.lists:
        facts["Other lists"] = "\n".join(map(_list_in_words, definition.lists))
    if definition.consent:
        facts["Consent"] = _consent(definition.consent, "are created or join the list", "blocklisted")
    if definition.sms_consent:
        facts["SMS"] = _consent(definition.sms_consent, "have their number written", "blocklisted for SMS")
    facts["Writes"] = "\n".join(_field_in_words(name, rule) for name, rule in definition.fields.items())
    if sync.destination.takes_opt_outs:
        facts["Writes"] = (
            "It unsubscribes customers who opted out after they subscribed, by email and SMS. Nothing else."
        )
    if sync.destination.takes_people:
        facts["If someone leaves the source"] = _ON_MISSING[definition.on_missing]
    facts["When"] = schedule_in_words(definition)
    facts["Cannot be undone"] = " ".join(_lasting_effects(sync))
    return facts


def warnings_about(definition: SyncDefinition) -> Iterator[str]:
    """They need neither system, so they show even when the preview fails."""
    if definition.consent and not definition.consent.field:
        yield "It treats every record as someone who has agreed to marketing email."
    if definition.on_missing != "keep":
        verb = "delete" if definition.on_missing == "delete" else "take off its list"
        yield f"It will {verb} contacts whose records leave the source."
    if definition.destination.setting("object") == "events":
        yield "It sends events. Each can start automations that mail or text a customer, with no further approval."
    if definition.destination.setting("automations"):
        yield "It sends new orders live. Each can start automations that send messages, with no further approval."
    if definition.recreate:
        yield "It creates again any contact that someone deletes by hand."


def _place_in_words(sync: Sync, side: Side) -> str:
    account = account_name(sync.config, side.connection)
    if table := side.setting("table"):
        return f"the table {table} in {account}"
    kind = side.setting("object")
    return f"{str(kind).replace('_', ' ')} in {account}" if kind else f"the connection {side.connection}"


def _who(definition: SyncDefinition) -> str:
    conditions = " and ".join(map(_condition_in_words, definition.filter))
    records = f"Records where {conditions}" if conditions else "Every record"
    if definition.start == "beginning":
        return f"{records}."
    return f"{records}, once changed after {'its first run' if definition.start == 'now' else definition.start}."


def _list_in_words(rule: ListRule) -> str:
    conditions = " and ".join(map(_condition_in_words, rule.filter))
    return (
        f"List {rule.id}: subscribers, for as long as {conditions}"
        if conditions
        else f"List {rule.id}: every subscriber"
    )


def _condition_in_words(requirement: Requirement) -> str:
    if isinstance(requirement, AnyOf):
        return f"({' or '.join(map(_condition_in_words, requirement.any))})"
    value = requirement.value
    wanted = "" if value is None else _either(value if isinstance(value, list) else [value])
    return f"{requirement.field} {_COMPARISONS[requirement.op]} {wanted}".rstrip()


def _either(values: Sequence[object]) -> str:
    return " or ".join(quoted(value) if isinstance(value, str) else to_text(value) for value in values)


def _consent(rule: ConsentRule, if_yes: str, if_no: str) -> str:
    if not rule.field:
        return "None is checked: every record counts as a subscriber."
    yes = f"Only those whose {rule.field} is {_either(rule.subscribed)} {if_yes}."
    sentences = [yes if rule.subscribed else "Nobody counts as a subscriber."]
    if rule.withdrawn or rule.withdrawn_if_set:
        no = "has any other value" if rule.withdrawn_if_set else f"is {_either(rule.withdrawn)}"
        sentences.append(f"Those whose {rule.field} {no} are {if_no}{', even if new' if rule.suppress else ''}.")
    else:
        sentences.append(f"No value counts as a no, so nobody is {if_no}.")
    return " ".join(sentences)


def _field_in_words(name: str, rule: FieldRule) -> str:
    origin = f"from {' and '.join(rule.sources)}" if rule.sources else f"is always {quoted(to_text(rule.value))}"
    notes = {
        "only where it is empty": rule.write == "if_empty",
        "added to the choices that it has": rule.write == "add",
        "erased when the record leaves the sync": rule.on_missing == "clear",
        "a blank erases it": rule.clear,
        f"{quoted(to_text(rule.default))} if blank": rule.default is not None,
        "with some values replaced": rule.map,
        f"the {rule.part} part only": rule.part,
    }
    return ", ".join([f"{name} {origin}", *(note for note, applies in notes.items() if applies)])


def _lasting_effects(sync: Sync) -> Iterator[str]:
    definition = sync.definition
    if sync.destination.takes_opt_outs:
        yield "No sync subscribes anyone again."
    elif sync.destination.takes_people and (
        days := sync.config.connections[sync.destination.connection].days_to_undo()
    ):
        yield f"Values that it overwrites can be put back for {counted(days, 'day')}, and not after that."
    elif sync.destination.live != "only":
        yield "Values that it overwrites are not kept."
    if sync.destination.live != "never":
        yield "A message that an automation has sent cannot be called back."
    if any(rule and (rule.withdrawn or rule.withdrawn_if_set) for rule in (definition.consent, definition.sms_consent)):
        yield "No sync lifts a blocklisting."
    if definition.on_missing == "delete":
        yield "A deleted contact loses its history."
    if sync.destination.mailing_list or definition.lists:
        yield "Joining the list can start its automations, which send mail."
