"""Changing the attributes of many contacts under one approval."""

from typing import Annotated, Any, NoReturn, Self

from pydantic import AfterValidator, Field, model_validator

from syncward.connectors.actions import Attempt
from syncward.connectors.brevo.action import BrevoWrite
from syncward.connectors.brevo.actions.contact_values import (
    Attributes,
    SelectionId,
    Values,
    in_capitals,
)
from syncward.connectors.brevo.names import Names
from syncward.connectors.destinations import ADDRESS_FIELD
from syncward.connectors.edits import SELECTED, ContactEdit, MayEditContacts, UndoesEdit
from syncward.core.models import Email, Strict
from syncward.core.text import counted

MAX_ROWS = 5000
NAMES_IN_SUMMARY = 4


class Row(Strict):
    email: Email
    attributes: Annotated[Values, AfterValidator(in_capitals)] = Field(
        min_length=1, description='"" clears one. EMAIL gives a new address, unless they opted out.'
    )


class UpdateMany(BrevoWrite, MayEditContacts):
    """Change attributes of many existing contacts. It creates nobody, and the result names each row that failed."""

    action = "contacts.updateMany"
    gist = "change many contacts"
    risk = "high"
    when_in_doubt = "repeat"
    people_lists = ("rows",)

    selection_id: SelectionId = None
    attributes: Attributes | None = Field(None, min_length=1, description='For the whole selection. "" clears one.')
    rows: list[Row] | None = Field(None, min_length=1, max_length=MAX_ROWS, description="Instead of a selection")

    @model_validator(mode="after")
    def _named_one_way(self) -> Self:
        if bool(self.selection_id) != bool(self.attributes) or bool(self.selection_id) == bool(self.rows):
            raise ValueError("needs either `selection_id` with `attributes`, or `rows`")
        if self.rows and len({row.email for row in self.rows}) < len(self.rows):
            raise ValueError("`rows` has one address twice")
        return self

    def edit(self) -> ContactEdit:
        rows = [(row.email, _with_our_address_field(row.attributes)) for row in self.rows or ()]
        values = self.attributes or {}
        return ContactEdit({"object": "contacts"}, self.selection_id, values, rows)

    def sentence(self, names: Names) -> str:
        contacts = counted(len(self.rows), "contact") if self.rows else SELECTED
        fields = ["the email address" if name == ADDRESS_FIELD else name for name in self.edit().fields]
        more = f" and {len(fields) - NAMES_IN_SUMMARY} more" if len(fields) > NAMES_IN_SUMMARY else ""
        return f"Change {', '.join(fields[:NAMES_IN_SUMMARY])}{more} of {contacts}"

    def lines(self, names: Names) -> list[str]:
        return [names.setting(name, value) for name, value in (self.attributes or {}).items()]

    def addresses(self) -> list[str]:
        return [str(row.attributes["EMAIL"]) for row in self.rows or () if "EMAIL" in row.attributes]

    def send(self, client: Any, attempt: Attempt) -> NoReturn:
        raise AssertionError("The sync engine carries this out.")


class Undo(BrevoWrite, UndoesEdit):
    """Put back what a bulk edit replaced, where nobody has changed it since. It needs the operator's `undo_days`."""

    action = "contacts.undo"
    gist = "undo a change to many contacts"
    risk = "high"
    when_in_doubt = "repeat"
    warning = "An undo cannot itself be undone. Anyone who goes back on a list can start its automations."

    def sentence(self, names: Names) -> str:
        return "Undo a change to many contacts"

    def send(self, client: Any, attempt: Attempt) -> NoReturn:
        raise AssertionError("The sync engine carries this out.")


def _with_our_address_field(attributes: Values) -> Values:
    return {ADDRESS_FIELD if name == "EMAIL" else name: value for name, value in attributes.items()}


ACTIONS = (UpdateMany, Undo)
