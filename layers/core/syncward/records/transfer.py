"""Whether the state is being exported or imported. Nothing may be sent meanwhile."""

from syncward.core.clock import HOUR, is_ahead
from syncward.core.digests import Digests
from syncward.core.errors import Refusal
from syncward.records.table import Record, Table


class Transfer(Record):
    partition = "transfer"

    exporting_until: float = 0
    importing: str = ""  # The id of a file whose import has begun and not ended.
    secret: str = ""  # A digest made with the digest secret that was imported.


def transfer_of(table: Table) -> Transfer:
    return table.get(Transfer, "state") or Transfer(key="state")


def mark_of(digests: Digests) -> str:
    return digests.of("the digest secret")


def require_state_in_place(table: Table, digests: Digests) -> None:
    transfer, now = transfer_of(table), table.clock.now()
    if now < transfer.exporting_until and not is_ahead(transfer.exporting_until, now + HOUR):
        raise Refusal("lease_held", "The state is being exported. Try again in a minute.")
    if transfer.importing:
        raise Refusal(
            "lease_held", "An import of state has not ended. If it was cut short, the operator must repeat it."
        )
    # A function keeps a secret for some minutes. With the old one, it would take erased people for strangers.
    if transfer.secret not in ("", mark_of(digests)):
        raise Refusal("lease_held", "The state has just been imported. Try again in five minutes.")
