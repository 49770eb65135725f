"""A write that changes many existing contacts. The action only describes it, and the sync engine carries it out."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import Field

from syncward.connectors.actions import WriteAction

ListChange = Literal["join", "leave"]

SELECTED = "the selected contacts"  # In a summary. The page puts their number in its place.


@dataclass(frozen=True)
class ContactEdit:
    destination: Mapping[str, Any]  # The settings of a destination of people. Its mailing list is the one to change.
    # Either a selection and the values for all of it, or each contact's address and its own values. "" clears a field.
    selection_id: str | None = None
    values: Mapping[str, Any] = field(default_factory=dict)
    rows: Sequence[tuple[str, Mapping[str, Any]]] = ()
    list_change: ListChange | None = None

    @property
    def fields(self) -> list[str]:
        return list(dict.fromkeys([*self.values, *(name for _, values in self.rows for name in values)]))


class MayEditContacts(WriteAction):
    @abstractmethod
    def edit(self) -> ContactEdit | None:
        """With an edit, `send` is never called."""


class UndoesEdit(WriteAction):
    """The engine carries this out too, so `send` is never called."""

    stands_alone = True

    proposal_id: str = Field(max_length=64, description="Of a bulk edit that has ended")


def edit_of(write: object) -> ContactEdit | None:
    return write.edit() if isinstance(write, MayEditContacts) else None
