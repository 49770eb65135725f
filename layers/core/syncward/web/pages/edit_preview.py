"""A bulk edit for its approver: how many, how they were chosen, and some of them before and after."""

from collections.abc import Sequence
from dataclasses import replace

from syncward.connectors.actions import Preview
from syncward.connectors.destinations import ADDRESS_FIELD
from syncward.connectors.edits import SELECTED, ContactEdit
from syncward.core.clock import Budget, moment_in_words
from syncward.core.errors import BadValue, Refusal
from syncward.core.reasons import REASONS
from syncward.core.text import counted
from syncward.records.selections import get_selection, ids_in
from syncward.services import Services
from syncward.sync import edits
from syncward.sync.open_sync import OpenSync
from syncward.sync.steps.look_up import lookup_of_edit
from syncward.web.pages.sync_words import name_of

CONTACTS_SHOWN = 5


def add_edit_preview(
    services: Services,
    connection: str,
    edit: ContactEdit,
    budget: Budget,
    preview: Preview,
    new_fields: Sequence[str],
) -> None:
    """`new_fields` are those that earlier steps of a chain will add to the account."""
    targets, count = list(edit.rows), len(edit.rows)
    if edit.selection_id:
        selection = get_selection(services.table, connection, edit.selection_id)
        targets = [(one, edit.values) for one in ids_in(services.table, services.digests, selection, 0)]
        count = selection.count
        preview.facts["Chosen as"] = services.digests.unseal(selection.chosen_by)
        chosen_at = moment_in_words(selection.created_at, services.platform.time_zone)
        preview.facts["Chosen on"] = f"{chosen_at}. Nobody who has come to match since is included."
    preview.people = count
    preview.headline = (preview.headline or "").replace(SELECTED, counted(count, "contact"), 1)
    if edit.list_change == "join":
        preview.warnings.append("Joining can start the list's automations. Anyone who has opted out is left out.")
    if ADDRESS_FIELD in edit.fields:
        preview.warnings.append("Each contact keeps its lists under the new address. Any who opted out keeps the old.")
    try:
        _show_some(services, connection, edit, targets[:CONTACTS_SHOWN], budget, preview, new_fields)
    except Refusal as refusal:
        if refusal.code != "invalid_input":
            raise
        preview.warnings.append(f"This will fail. {refusal.message}")
    if count > CONTACTS_SHOWN and "Who" in preview.facts:
        preview.facts["Who"] = f"{preview.facts['Who']}; and {count - CONTACTS_SHOWN:,} more"


def _show_some(
    services: Services,
    connection: str,
    edit: ContactEdit,
    targets: list[edits.Target],
    budget: Budget,
    preview: Preview,
    new_fields: Sequence[str],
) -> None:
    # With no list, since an earlier step of a chain may be the one to make it.
    listless = replace(edit, destination={"object": edit.destination["object"]})
    sync = edits.sync_for(services.config, connection, listless, edit.fields)
    opened = OpenSync(services.runtime(budget, read_only=True), sync, reads_names=True)
    specs = edits.specs_for(opened, [field for field in edit.fields if field not in new_fields])
    contacts = opened.destination.look_up([lookup_of_edit(target) for target, _ in targets])
    names = []
    for (target, values), contact in zip(targets, contacts, strict=True):
        if not contact:
            preview.warnings.append(f"{target} is no contact now, and will fail.")
            continue
        names.append(name := name_of(contact, sync))
        known = {field: value for field, value in values.items() if field in specs}
        preview.changes += [(f"{name}: {field}", None, value) for field, value in values.items() if field not in known]
        try:
            for field, value in edits.converted(known, specs).items():
                before = specs[field].in_words(contact.values.get(field))
                preview.changes.append((f"{name}: {field}", before, specs[field].in_words(value)))
        except BadValue as problem:
            preview.warnings.append(f"{problem.field} of {name} will fail. {REASONS[problem.reason]}")
    preview.facts["Who"] = "; ".join(names)
