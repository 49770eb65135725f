"""The activity log: who did what, and when. An entry is saved in the same write as the change that it reports."""

from hashlib import sha256
from typing import Literal, get_args

from syncward.core.clock import DAY
from syncward.records.table import Record

Kind = Literal["run", "proposal", "decision", "write", "guard", "pause", "config", "key"]
KINDS: tuple[Kind, ...] = get_args(Kind)
KEPT_SECONDS = 400 * DAY


class Activity(Record):
    """It is written once, and holds no customer's value."""

    partition = "activity"

    at: float
    by: str
    kind: Kind
    what: str
    sync: str | None = None
    connections: list[str] = []
    action: str | None = None
    subject: str | None = None  # The id of the proposal, run or key that it is about.
    approved_by: str | None = None
    counts: dict[str, int] = {}
    code: str | None = None
    config: str = ""  # The configuration's digest. What format 1 recorded has none.

    def discard_after(self) -> float:
        return self.at + KEPT_SECONDS


def activity_id(at: float, subject: str, number: int = 0) -> str:
    """Ids sort by time, and a subject's entries of one moment by their number. One event always gets one id."""
    return f"{first_id_at(at)}{sha256(subject.encode()).hexdigest()[:12]}{number:04x}"


def first_id_at(moment: float) -> str:
    return f"act_{max(0, int(moment * 1000)):011x}"
