"""One record, read live from both systems, and why the two differ."""

from typing import Any

from syncward.connectors.contract import Change, Page
from syncward.core.errors import OutOfTime, Refusal
from syncward.core.reasons import REASONS, SKIPS
from syncward.sync.diff import Differ
from syncward.sync.samples import problem_at
from syncward.sync.state import OpenSync


def explain(sync: OpenSync, key: str) -> dict[str, Any]:
    try:
        sync.align(sync.context.table.clock.now())
        for scope in sync.scopes:
            if page := _find(sync, scope, sync.mapping.key_of(key)):
                return _explain(sync, scope, page)
        return _explain_missing(sync, key)
    except OutOfTime:
        raise Refusal("out_of_time", "The source is too large or too slow to find one record in a call.") from None
    finally:
        sync.close()


def _find(sync: OpenSync, scope: str, key: str) -> Page | None:
    by_id = sync.source.locator_name == "id"
    for page in sync.source.fetch(scope, [key]) if by_id else sync.source.everything(scope):
        for row, values in enumerate(page.rows):
            if sync.mapping.key_of(values[0]) == key:
                problems = {0: page.problems[row]} if row in page.problems else {}
                return Page([values], [page.locators[row]], None, problems, {0} if row in page.deleted else set())
    return None


def _explain(sync: OpenSync, scope: str, page: Page) -> dict[str, Any]:
    differ = Differ(sync)
    diff = differ.diff(scope, page)
    key, where = diff.shaped.keys[0], f"{sync.source.locator_name} {page.locators[0]}"
    mapped = sync.mapping.convert(diff.shaped.rows[0])[0]
    change = next(differ.decide(diff.changes), None)
    held = sync.destination.current(Change(key, b"", None, sync.ledger.get(key), mapped))
    differs = [name for name, value in mapped.items() if held is not None and held.get(name) != value]
    note = sync.ledger.notes.get(key)
    if change and change.problem:
        why = f"It fails. {REASONS[change.problem.reason]}"
    elif change and change.op == "skipped":
        why = f"It is skipped. {SKIPS[change.skipped_because]}"
    elif note and note.state != "deferred":
        why = f"The last try failed, and the next run tries again. {REASONS[note.reason]}"
    elif change and change.op != "unchanged":
        why = f"The source has changed since it was last delivered. The next run will {change.op} it."
    elif held is None and sync.destination.by_address:
        why = f"It was delivered, and has not changed in the source. {REASONS['removed_at_destination']}"
    elif differs:
        why = (
            "It has not changed in the source since it was delivered. The fields that differ were edited at the "
            'destination, or are protected by `write = "if_empty"`. A reconciliation with `repair` puts edits back.'
        )
    else:
        why = "It is delivered, and has not changed in the source since."
    return {
        "scope": scope,
        "at": where,
        "source": dict(zip(sync.mapping.source_fields, page.rows[0], strict=True)),
        "mapped": mapped,
        "destination": held,
        "differs": differs,
        "op": ("failed" if change.problem else change.op) if change else "unchanged",
        "problems": [problem_at(where, p) for p in (change.problem, *change.dropped) if p] if change else [],
        "why": why,
    }


def _explain_missing(sync: OpenSync, key: str) -> dict[str, Any]:
    digest = sync.context.digests.short(sync.mapping.keyed_by, [sync.mapping.key_of(key).encode()])[0]
    if not (entry := sync.ledger.get(digest)):
        raise Refusal("not_found", f"No record has that value in {sync.definition.key!r}, in the source or the ledger.")
    return {
        "source": None,
        "mapped": None,
        "destination": sync.destination.current(Change(digest, b"", None, entry, {})),
        "differs": [],
        "op": "missing",
        "why": f'It was synced, and has since left the source. `on_missing` is "{sync.definition.on_missing}".',
    }
