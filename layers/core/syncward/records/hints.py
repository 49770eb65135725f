"""What webhooks leave behind: which records are to be read again. An id that may be an address is sealed."""

from collections.abc import Collection, Mapping

from syncward.core.clock import DAY
from syncward.records.control import HINTS, RUN, get_control
from syncward.records.table import Record, Table

HOOK = "hook"  # Who asks for the work.
KEPT_SECONDS = 7 * DAY
MAX_HINTED_BYTES = 250_000


class Arrival(Record):
    """One webhook, until it is passed on to the syncs. It is all that the function which takes webhooks can write."""

    partition = "hint"

    connection: str
    hints: list[tuple[str | None, str | None]]  # Each has an object and a sealed locator.
    at: float

    def discard_after(self) -> float:
        return self.at + KEPT_SECONDS


class Hinted(Record):
    """The records that one sync is to read again."""

    partition = "hinted"

    # Each with the number of the last change that named it, so that one named again while it is being read stays.
    locators: dict[str, int] = {}
    changes: int = 0
    at: float = 0

    def discard_after(self) -> float:
        return self.at + KEPT_SECONDS


class Installed(Record):
    """The webhook subscriptions that were made for one connection."""

    partition = "webhooks"

    url: str = ""
    topics: list[str] = []
    checked_at: float = 0


def hinted_records(table: Table, name: str) -> Hinted:
    return table.get(Hinted, name) or Hinted(key=name)


def hint(table: Table, name: str, locators: Collection[str], *, run: bool = False) -> None:
    """Where the records are too many to keep, or would have to wait for a resume, a run takes their place."""

    def attempt() -> None:
        control, hinted, now = get_control(table, name), hinted_records(table, name), table.clock.now()
        hinted.changes += 1
        hinted.at = now
        named = hinted.locators | dict.fromkeys(locators, hinted.changes)
        fits = not control.paused and sum(len(locator) + 16 for locator in named) <= MAX_HINTED_BYTES
        if locators and fits:
            hinted.locators = named
            control.nudge(HINTS, HOOK, now)
        if run or not fits:
            control.nudge(RUN, HOOK, now)
        control.time_owed_work(now)
        table.save(control, hinted)

    table.retrying(attempt)
    table.platform.queue.send({"kind": "sync", "name": name})


def drop_hints(table: Table, name: str, read: Mapping[str, int]) -> None:
    def attempt() -> None:
        hinted = hinted_records(table, name)
        hinted.locators = {one: change for one, change in hinted.locators.items() if read.get(one) != change}
        table.save(hinted)

    table.retrying(attempt)
