"""One record, read live from both systems, and why the two differ."""

from typing import Any

from syncward.connectors.destinations import Lookup
from syncward.connectors.sources import Page
from syncward.core.errors import OutOfTime, Refusal
from syncward.core.reasons import REASONS, SKIPS
from syncward.sync.open_sync import OpenSync
from syncward.sync.pipeline import Pipeline
from syncward.sync.samples import find_one, problem_at
from syncward.sync.values import BLOCKLISTED, JOINS_LIST, Decision


def explain(sync: OpenSync, key: str) -> dict[str, Any]:
    try:
        sync.align(sync.runtime.now())
        for scope in sync.scopes:
            if page := _find(sync, scope, sync.mapping.key_text(key)):
                return _explain(sync, scope, page)
        return _explain_missing(sync, key)
    except OutOfTime:
        raise Refusal("out_of_time", "The source is too large or too slow to find one record in a call.") from None
    finally:
        sync.close()


def _find(sync: OpenSync, scope: str, key: str) -> Page | None:
    """A page with that one record."""
    by_id = sync.sync.locator_name == "id"
    for page in sync.source.fetch(scope, [key]) if by_id else sync.source.everything(scope):
        for row, values in enumerate(page.rows):
            if sync.mapping.key_text(values[0]) == key:
                problems = {0: page.problems[row]} if row in page.problems else {}
                deleted = {0} if row in page.deleted else set()
                return Page([values], [page.locators[row]], None, problems, deleted)
    return None


def _explain(sync: OpenSync, scope: str, page: Page) -> dict[str, Any]:
    pipeline = Pipeline(sync)
    prepared = pipeline.prepare(scope, page)
    decision = next(iter([*prepared.settled, *pipeline.decide(prepared.candidates)]), None)
    key = prepared.mapped.keys[0]
    where = f"{sync.sync.locator_name} {page.locators[0]}"
    mapped = pipeline.conversion.convert_row(prepared.mapped.rows[0]).values
    current = _at_destination(sync, key, mapped)
    differs = [name for name, value in mapped.items() if current is not None and current.get(name) != value]
    problems = (decision.record.problem, *decision.record.dropped) if decision else ()
    return {
        "scope": scope,
        "at": where,
        "source": dict(zip(sync.mapping.source_fields, page.rows[0], strict=True)),
        "mapped": mapped,
        "destination": current,
        "differs": differs,
        "op": decision.counted_as if decision else "unchanged",
        "problems": [problem_at(where, problem) for problem in problems if problem],
        "why": _why_not_delivered(sync, key, decision) or _why_delivered(sync, current, differs),
    }


def _why_not_delivered(sync: OpenSync, key: bytes, decision: Decision | None) -> str | None:
    undelivered = sync.ledger.undelivered.get(key)
    if decision and decision.record.problem:
        return f"It fails. {REASONS.get(decision.record.problem.reason, '')}"
    if decision and decision.op == "skipped":
        return f"It is skipped. {SKIPS[decision.skipped_because]}"
    if undelivered and undelivered.state != "deferred":
        return f"The last try failed, and the next run tries again. {REASONS.get(undelivered.reason, '')}"
    if decision and decision.op != "unchanged":
        return f"The source has changed since it was last delivered. The next run will {decision.op} it."
    return None


def _why_delivered(sync: OpenSync, current: dict[str, Any] | None, differs: list[str]) -> str:
    if current is None and sync.rules.people:
        return f"It was delivered, and has not changed in the source. {REASONS['removed_at_destination']}"
    if differs:
        return (
            "It has not changed in the source since it was delivered. The fields that differ were edited at the "
            'destination, or are protected by `write = "if_empty"`. A reconciliation with `repair` puts edits back.'
        )
    return "It is delivered, and has not changed in the source since."


def _explain_missing(sync: OpenSync, key: str) -> dict[str, Any]:
    digest = sync.mapping.key_digest(key)
    if not sync.ledger.get(digest):
        raise Refusal("not_found", f"No record has that value in {sync.definition.key!r}, in the source or the ledger.")
    return {
        "source": None,
        "mapped": None,
        "destination": _at_destination(sync, digest, {}),
        "differs": [],
        "op": "missing",
        "why": f'It was synced, and has since left the source. `on_missing` is "{sync.definition.on_missing}".',
    }


def _at_destination(sync: OpenSync, key: bytes, values: dict[str, Any]) -> dict[str, Any] | None:
    known = sync.ledger.get(key)
    found = find_one(sync, Lookup(known.destination_id if known else None, values))
    if not found:
        return None
    if not sync.rules.people:
        return found.values
    return found.values | {BLOCKLISTED: found.blocklisted, JOINS_LIST: sync.rules.list_id in found.lists}
