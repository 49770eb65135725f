"""Who is on a list. Thousands join or leave as one proposal, a chunk at a time."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from math import ceil
from typing import Any, ClassVar, Self

from pydantic import Field, PrivateAttr, model_validator

from syncward.connectors.actions import Attempt, Preview
from syncward.connectors.brevo.action import BrevoWrite, Id, PagedRead, Since, Sort
from syncward.connectors.brevo.actions.contact_values import SelectionId, find_contact, name_for
from syncward.connectors.brevo.actions.foresight import with_members
from syncward.connectors.brevo.actions.lists import find_list, scheduled_campaign_warnings
from syncward.connectors.brevo.client import Brevo, BrevoError
from syncward.connectors.brevo.names import Names
from syncward.connectors.brevo.pager import CONTACTS_PER_PAGE, contact_pager
from syncward.connectors.edits import SELECTED, ContactEdit, ListChange, MayEditContacts
from syncward.core.errors import Fault, OutOfTime, Refusal
from syncward.core.models import Email
from syncward.core.text import counted

MAX_MEMBERS = 5000
MEMBERS_A_STEP = 150
MEMBERS_SHOWN = 3
MAX_NAMED = 150  # In one answer, which has to fit a result's cap.

Member = str | int


class ListMembers(PagedRead):
    """A page of one list's contacts."""

    action = "lists.members"
    path = "/contacts/lists/{listId}/contacts"
    records = "contacts"

    listId: Id
    limit: int = Field(50, ge=1, le=500)
    sort: Sort = None
    modifiedSince: Since = None


class _Membership(BrevoWrite, MayEditContacts):
    risk = "medium"
    when_in_doubt = "repeat"
    people_lists = ("emails", "ids")
    changes_audiences = True
    joins: ClassVar[bool]

    listId: Id
    emails: list[Email] | None = Field(None, min_length=1, max_length=MAX_MEMBERS, description="Either these")
    ids: list[Id] | None = Field(None, min_length=1, max_length=MAX_MEMBERS, description="Or contacts' ids")
    selection_id: SelectionId = None

    _listed: set[Member] | None = PrivateAttr(None)  # One listing serves all the steps of a call.

    @model_validator(mode="after")
    def _named_one_way(self) -> Self:
        if sum(map(bool, (self.emails, self.ids, self.selection_id))) != 1:
            raise ValueError("needs either `emails` or `ids`, or else `selection_id`")
        return self

    def edit(self) -> ContactEdit | None:
        if not self.selection_id:
            return None
        destination = {"object": "contacts", "list_id": self.listId}
        change: ListChange = "join" if self.joins else "leave"
        return ContactEdit(destination, self.selection_id, list_change=change)

    def sentence(self, names: Names) -> str:
        members = self._members()
        who = names.contact(members[0]) if len(members) == 1 else None
        return self._sentence(names.of("list", self.listId), who)

    def lines(self, names: Names) -> list[str]:
        return [self._some(names.contact)] if len(self._members()) > 1 else []

    def counts_in(self, response: Any) -> dict[str, int]:
        return {name: count for name, count in (response or {}).items() if isinstance(count, int)}

    def steps(self) -> int:
        return ceil(len(self._members()) / MEMBERS_A_STEP)

    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        chunk = self._members()[attempt.step * MEMBERS_A_STEP :][:MEMBERS_A_STEP]
        path = f"/contacts/lists/{self.listId}/contacts/{'add' if self.joins else 'remove'}"
        try:
            reply = brevo.send("POST", path, {"emails" if self.emails else "ids": chunk})
            failures = {str(member).lower() for member in (reply or {}).get("contacts", {}).get("failure") or ()}
            passed_over = [member for member in chunk if str(member) in failures]
        except BrevoError as error:
            # This one error stands for "already so", "no such contact" and a real refusal. Only a contact can tell.
            if error.fault is not Fault.RECORD or error.reason != "invalid_parameter" or self._any_due(brevo, chunk):
                raise
            passed_over = chunk
        exists: dict[Member, bool] = {}
        with suppress(Refusal, OutOfTime):  # The write is done, and an error here would say that it is not.
            self._look_up(brevo, passed_over, exists)
        missing = [member for member in passed_over if exists.get(member) is False]
        return {
            "added" if self.joins else "removed": len(chunk) - len(passed_over),
            "unchanged": sum(exists.values()),
            "not_found": len(missing),
            "unchanged_or_not_found": len(passed_over) - len(exists),
            "first_not_found": missing,
        }

    def combined(self, responses: list[Any]) -> Any:
        totals = {name: sum((step[name] for step in responses[1:]), first) for name, first in responses[0].items()}
        return totals | {"first_not_found": totals["first_not_found"][:MAX_NAMED]}

    def preview(self, brevo: Brevo) -> Preview:
        if not (found := find_list(brevo, self.listId)):
            return Preview(warnings=[f"Brevo has no list {self.listId} now, so this will fail."])
        members, size = self._members(), found.get("uniqueSubscribers", 0)
        headline = self._sentence(f"the list \u201c{found['name']}\u201d")
        warnings = scheduled_campaign_warnings(brevo, self.listId, joining=self.joins)
        if self.selection_id:
            return Preview(headline, facts={"On it now": counted(size, "contact")}, warnings=warnings)
        after = f"{size + len(members):,} at most" if self.joins else f"{max(0, size - len(members)):,} at least"
        return Preview(
            headline=headline,
            facts={"Who": self._some(partial(name_for, brevo))},
            changes=[("Members", f"{size:,}", after)],
            people=len(members),
            warnings=warnings,
        )

    def foresee(self, brevo: Brevo, preview: Preview, new_id: object) -> Brevo:
        size = preview.people or len(self._members())
        return with_members(brevo, [self.listId], size if self.joins else 0)

    def _some(self, name: Callable[[Member], str]) -> str:
        members = self._members()
        others = f"; and {len(members) - MEMBERS_SHOWN:,} more" if len(members) > MEMBERS_SHOWN else ""
        return "; ".join(map(name, members[:MEMBERS_SHOWN])) + others

    def _sentence(self, where: str, who: str | None = None) -> str:
        who = who or (SELECTED if self.selection_id else counted(len(self._members()), "contact"))
        return f"Add {who} to {where}" if self.joins else f"Take {who} off {where}"

    def _members(self) -> list[Member]:
        return list(dict.fromkeys([*(self.emails or ()), *(self.ids or ())]))

    def _any_due(self, brevo: Brevo, chunk: list[Member]) -> bool:
        """Whether Brevo should have moved one of them. A few are enough: a real refusal moves nobody."""
        contacts = (find_contact(brevo, member) for member in chunk[:: ceil(len(chunk) / 3)])
        return any(contact and (self.listId in (contact.get("listIds") or ())) != self.joins for contact in contacts)

    def _look_up(self, brevo: Brevo, members: list[Member], exists: dict[Member, bool]) -> None:
        """Singly or by one listing, whichever takes fewer requests."""
        # A contact that exists and was not added must be on the list already, so listing that list is enough.
        among: dict[str, Any] = {"listIds": [self.listId]} if self.joins else {}
        if self._listed is None and len(members) > 2:
            total = brevo.get("/contacts", limit=1, **among).get("count", 0)
            if total / CONTACTS_PER_PAGE < len(members):
                name = "email" if self.emails else "id"
                pages = contact_pager(brevo, **among).pages()
                self._listed = {contact.get(name, "") for page in pages for contact in page}
        for member in members:
            exists[member] = bool(find_contact(brevo, member)) if self._listed is None else member in self._listed


class AddMembers(_Membership):
    """Put a selection, or up to 5,000 existing contacts, on a list. The response names those that do not exist."""

    action = "lists.addMembers"
    gist = "put contacts on a list"
    joins = True


class RemoveMembers(_Membership):
    """Take a selection, or up to 5,000 contacts, off a list. The contacts themselves stay."""

    action = "lists.removeMembers"
    gist = "take contacts off a list"
    joins = False
    only_withdraws = True


ACTIONS = (ListMembers, AddMembers, RemoveMembers)
