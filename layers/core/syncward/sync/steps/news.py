"""Part of looking up: whether a record is new. Only what is new may start an automation, which can send mail."""

from datetime import datetime

from syncward.connectors.destinations import Found
from syncward.core.clock import DAY
from syncward.sync.open_sync import OpenSync
from syncward.sync.values import Candidate

LIVE_FOR_SECONDS = DAY  # Later than that, "thank you for your order" would do more harm than good.


def is_new(sync: OpenSync, record: Candidate, found: Found | None) -> bool:
    cursor, known = sync.cursor, record.known
    date = record.values.get(sync.sync.destination.dated_by or "")
    if not date or cursor.is_backfilling or cursor.new_from is None:
        return False
    at = datetime.fromisoformat(date).timestamp()
    if at < int(cursor.new_from):  # A source's times may be whole seconds.
        return False
    if sync.rules.opt_outs:
        return known is None
    is_unsent = known.added if known else found is None
    return is_unsent and sync.runtime.now() - at < LIVE_FOR_SECONDS
