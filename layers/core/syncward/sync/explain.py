"""One record, read live from both systems, and why the two differ."""

from typing import Any

from syncward.connectors.destinations import ADDRESS_FIELD, Lookup
from syncward.connectors.sources import Page
from syncward.core.errors import OutOfTime, Refusal, invalid
from syncward.core.reasons import REASONS, SKIPS
from syncward.records.people import Channel
from syncward.sync.catalog import Sync
from syncward.sync.open_sync import OpenSync
from syncward.sync.other_syncs import OtherSyncs
from syncward.sync.pipeline import Pipeline
from syncward.sync.samples import find_one, problem_at
from syncward.sync.values import BLOCKLISTED, BLOCKLISTINGS, JOINS_LIST, LIST_REMOVALS, NO_KEY, Decision


def explain(sync: OpenSync, key: str | None = None, address: str | None = None) -> dict[str, Any]:
    """The record with that key, or the first with that address."""
    if address is not None and not sync.takes_people:
        raise invalid("email: only a sync to contacts knows its records by address. Pass `key`.")
    try:
        sync.align(sync.runtime.now())
        for scope in sync.scopes:
            page = _find_by_address(sync, scope, address) if address else _find(sync, scope, sync.mapping.key_text(key))
            if page:
                return _explain(sync, scope, page)
        return _explain_missing_address(sync, address) if address else _explain_missing(sync, key)
    except OutOfTime:
        raise Refusal("out_of_time", "The source is too large or too slow to find one record in a call.") from None
    finally:
        sync.close()


def _find(sync: OpenSync, scope: str, key: str) -> Page | None:
    by_id = sync.sync.locator_name == "id"
    for page in sync.source.fetch(scope, [key]) if by_id else sync.source.everything(scope):
        for row, values in enumerate(page.rows):
            if sync.mapping.key_text(values[0]) == key:
                return _alone(page, row)
    return None


def _find_by_address(sync: OpenSync, scope: str, address: str) -> Page | None:
    for page in sync.source.everything(scope):
        sync.runtime.budget.check()
        for row, values in enumerate(sync.mapping.map(scope, page).rows):
            if values[sync.mapping.address_at or 0] == address:
                return _alone(page, row)
    return None


def _alone(page: Page, row: int) -> Page:
    problems = {0: page.problems[row]} if row in page.problems else {}
    deleted = {0} if row in page.deleted else set()
    return Page([page.rows[row]], [page.locators[row]], None, problems, deleted)


def _explain(sync: OpenSync, scope: str, page: Page) -> dict[str, Any]:
    pipeline = Pipeline(sync)
    prepared = pipeline.prepare(scope, page)
    decision = next(iter([*prepared.settled, *pipeline.decide(prepared.candidates)]), None)
    key = prepared.mapped.keys[0]
    where = f"{sync.sync.locator_name} {page.locators[0]}"
    mapped = pipeline.conversion.convert_allowed(prepared.mapped, 0).values
    current = _at_destination(sync, key, mapped)
    differs = [name for name, value in mapped.items() if current is not None and current.get(name) != value]
    why_not = _why_guarded(sync, key) or _why_not_delivered(sync, key, decision)
    problems = (decision.record.problem, *decision.record.dropped, *decision.notices) if decision else ()
    return {
        "scope": scope,
        "at": where,
        "source": dict(zip(sync.mapping.source_fields, page.rows[0], strict=True)),
        "mapped": mapped,
        "destination": current,
        "differs": differs,
        "op": (decision and decision.counted_as) or "unchanged",
        "problems": [problem_at(where, problem) for problem in problems if problem],
        "why": why_not or _why_delivered(sync, mapped, current, differs),
        **_other_syncs(sync, key, mapped.get(ADDRESS_FIELD)),
    }


def _other_syncs(sync: OpenSync, key: bytes, address: str | None) -> dict[str, list[Sync]]:
    """Those that have the same contact, and those in whose source someone at this address has said no."""
    if not sync.takes_people:
        return {}
    others, known = OtherSyncs(sync), sync.ledger.get(key)
    contact = find_one(sync, Lookup(known.destination_id if known else None, {ADDRESS_FIELD: address}))
    sources = sync.people.withdrawn_by(sync.runtime.digests.address(address or ""), Channel.EMAIL)
    return {
        "also_in": [holder.sync for holder in others.holders_of(contact.id)] if contact and contact.id else [],
        "withdrawn_in": others.reading(sources),
    }


def _why_guarded(sync: OpenSync, key: bytes) -> str | None:
    for change in sync.ledger.guarded.get(key, ()):
        what = {BLOCKLISTINGS: "blocklisting", LIST_REMOVALS: "exit from a list"}.get(change.kind, "new address")
        if change.state == "rejected":
            return f"A person rejected its {what}. That stands until the record changes it."
        if change.state == "held":
            return f"Its {what} is past the guard, and waits for a person. syncs_status names the proposal."
    return None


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


def _why_delivered(sync: OpenSync, mapped: dict[str, Any], current: dict[str, Any] | None, differs: list[str]) -> str:
    if sync.takes_people and sync.erased.intersection(
        sync.runtime.digests.all_of_address(mapped.get(ADDRESS_FIELD, ""))
    ):
        return f"It is skipped. {SKIPS['erased']}"
    if current is None and sync.rules.people:
        return f"It was delivered, and has not changed in the source. {REASONS['removed_at_destination']}"
    if differs:
        return (
            "It has not changed in the source since it was delivered. The fields that differ were edited at the "
            'destination, or are protected by `write = "if_empty"`. A reconciliation with `repair` puts edits back.'
        )
    return "It is delivered, and has not changed in the source since."


def _explain_missing_address(sync: OpenSync, address: str) -> dict[str, Any]:
    digest = sync.runtime.digests.address(address)
    known = sync.ledger.owner_of_address(digest)
    why = "No record of the source has this address."
    if digest in sync.erased:
        why += f" {SKIPS['erased']}"
    elif known:
        why += f' One had, and was synced. `on_missing` is "{sync.definition.on_missing}".'
    key = known.key if known else NO_KEY
    found = _at_destination(sync, key, {ADDRESS_FIELD: address})
    return {"destination": found, "differs": [], "op": "missing", "why": why, **_other_syncs(sync, key, address)}


def _explain_missing(sync: OpenSync, key: str | None) -> dict[str, Any]:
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
