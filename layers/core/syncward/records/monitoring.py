"""What lets a person notice trouble: the scheduler's heartbeat, and what the operators have been told."""

from typing import Literal

from syncward.core.clock import MINUTE
from syncward.records.activity import Activity, activity_id
from syncward.records.table import Record, Table

BEAT_EVERY_SECONDS = 50  # A stack ticks once a minute, and `serve` much more often.
SILENCE_ALLOWED_SECONDS = 5 * MINUTE

Channel = Literal["mail", "webhook"]


class Heartbeat(Record):
    partition = "heartbeat"

    ticked_at: float = 0
    config: str = ""  # The digest of the configuration that the activity log last reported.


class Alert(Record):
    """Keyed by what it is about."""

    partition = "alert"

    told: dict[Channel, str] = {}  # The last thing that each channel carried.
    in_doubt: bool = False  # Something else may have been carried since, by a job that then crashed.

    def concerns_scheduler(self) -> bool:
        """The health that is being told may be out of date, and a tick may already have passed over the newer one."""
        return self.in_doubt


class FailedWrites(Record):
    """Approved proposals that ended without being carried out, and that nobody has been mailed about."""

    partition = "failures"

    count: int = 0
    proposal_ids: list[str] = []  # The first few.
    mailed_at: float = 0


def failed_writes(table: Table) -> FailedWrites:
    return table.get(FailedWrites, "untold") or FailedWrites(key="untold")


def beat(table: Table) -> None:
    def attempt() -> None:
        heartbeat, now = _heartbeat(table), table.clock.now()
        changes = _config_changes(table, heartbeat, "scheduler")
        if changes or abs(now - heartbeat.ticked_at) >= BEAT_EVERY_SECONDS:
            heartbeat.ticked_at = now
            table.save(heartbeat, *changes)

    table.retrying(attempt)


def log_config(table: Table, by: str) -> None:
    """Log the configuration, if it is not the one that was logged last."""

    def attempt() -> None:
        heartbeat = _heartbeat(table)
        if changes := _config_changes(table, heartbeat, by):
            table.save(heartbeat, *changes)

    table.retrying(attempt)


def last_config(table: Table) -> str:
    return _heartbeat(table).config


def _config_changes(table: Table, heartbeat: Heartbeat, by: str) -> list[Activity]:
    digest, now = table.config_digest(), table.clock.now()
    if digest == heartbeat.config:
        return []
    what = "changed" if heartbeat.config else "first_seen"
    heartbeat.config = digest
    key = activity_id(now, f"{digest} {heartbeat.stamps}")
    return [Activity(key=key, at=now, by=by, kind="config", what=what, config=digest)]


def scheduler_is_ticking(table: Table) -> bool:
    return abs(table.clock.now() - _heartbeat(table).ticked_at) < SILENCE_ALLOWED_SECONDS


def note_told(table: Table, about: str, channel: Channel, state: str) -> None:
    def attempt() -> None:
        alert = table.get(Alert, about) or Alert(key=about)
        alert.told = alert.told | {channel: state}
        table.save(alert)

    table.retrying(attempt)


def note_doubt(table: Table, about: str, in_doubt: bool) -> None:
    def attempt() -> None:
        alert = table.get(Alert, about) or Alert(key=about)
        alert.in_doubt = in_doubt
        table.save(alert)

    table.retrying(attempt)


def forget_told(table: Table, about: str) -> None:
    def attempt() -> None:
        alert = table.get(Alert, about)
        if alert and alert.told:
            alert.told = {}
            table.save(alert)

    table.retrying(attempt)


def _heartbeat(table: Table) -> Heartbeat:
    return table.get(Heartbeat, "scheduler") or Heartbeat(key="scheduler")
