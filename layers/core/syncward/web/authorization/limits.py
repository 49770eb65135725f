"""Caps on what anyone may ask for without signing in. They are stored, and so hold over all processes."""

from syncward.core.clock import HOUR
from syncward.records.grants import Tally
from syncward.records.table import Record, Table

REGISTRATIONS_PER_HOUR = 30
MAILS_PER_HOUR = 5  # For each approver.


def save_within_limit(table: Table, name: str, per_hour: int, record: Record) -> bool:
    def attempt() -> bool:
        now = table.clock.now()
        tally = table.get(Tally, name) or Tally(key=name)
        recent = [moment for moment in tally.times if abs(now - moment) < HOUR]
        if len(recent) >= per_hour:
            return False
        tally.times = [*recent, now]
        table.save(record, tally)
        return True

    return table.retrying(attempt)
