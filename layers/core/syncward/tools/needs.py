"""What a tool's function needs on AWS. `make generate` writes its role from this."""

from typing import Literal, NamedTuple


class Needs(NamedTuple):
    """Every tool may log, and read the records, the configuration and the digest secret. The rest is asked for here."""

    writes: tuple[str, ...] = ()  # The kinds of record that it saves, by their `partition`.
    ends_proposals: bool = False  # It may then delete a proposal's input, and an emptied page of its queue.
    provider_keys: bool = False  # It then joins the VPC too, if the stack has one.
    source_buckets: bool = False
    ledgers: Literal["none", "read", "write"] = "none"
    undo_values: bool = False  # It may keep, read and purge what writes to contacts replace.
    queues: tuple[Literal["work", "mail"], ...] = ()  # Those that it sends jobs to.
    memory_mb: int | None = None  # If the template's default is too little.

    @property
    def partitions(self) -> tuple[str, ...]:
        """With those that are saved in the same write as a proposal, a lease or a control."""
        logs = ("activity",) if {"proposal", "lease"}.intersection(self.writes) else ()
        notes = ("changed",) if {"control", "lease"}.intersection(self.writes) else ()
        undo = ("undoable", "undo_part", "undo_expiry") if self.undo_values else ()
        return (*self.writes, *logs, *notes, *undo, *(("failures",) if self.ends_proposals else ()))
