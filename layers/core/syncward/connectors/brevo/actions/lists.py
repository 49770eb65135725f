"""Lists, the folders that hold them, and segments."""

from collections.abc import Iterable
from typing import Any, Self

from pydantic import Field, model_validator

from syncward.connectors.actions import Attempt, Preview
from syncward.connectors.brevo.action import BrevoRead, BrevoWrite, Id, PagedRead, Sort
from syncward.connectors.brevo.actions.foresight import Foresight, with_changes
from syncward.connectors.brevo.client import Brevo
from syncward.connectors.brevo.names import Names
from syncward.connectors.brevo.sightings import records_named
from syncward.core.errors import ProviderError
from syncward.core.text import counted, quoted

MAX_LISTS_LOOKED_UP = 20  # Each takes a request, and a person is waiting for the page.
_GONE = ", which does not exist"


def find_list(brevo: Brevo, list_id: int) -> dict[str, Any] | None:
    found: dict[str, Any] | None = brevo.find(f"/contacts/lists/{list_id}")
    return found


def list_names(brevo: Brevo, list_ids: Iterable[int]) -> dict[int, str]:
    names = {list_id: f"list {list_id}" for list_id in list_ids}
    for list_id in list(names)[:MAX_LISTS_LOOKED_UP]:
        found = find_list(brevo, list_id)
        names[list_id] = found["name"] if found else missing_list(list_id)
    return names


def missing_list(list_id: int) -> str:
    """What stands in place of its name."""
    return f"list {list_id}{_GONE}"


def missing_list_warnings(names: Iterable[str]) -> list[str]:
    gone = [name.removesuffix(_GONE) for name in names if name.endswith(_GONE)]
    return [f"Brevo has no {name} now, so this will fail." for name in gone]


def scheduled_campaign_warnings(brevo: Brevo, list_id: int, *, joining: bool = False) -> list[str]:
    """Brevo reads a campaign's lists only as it sends, so a change to one changes who is mailed."""
    try:
        scheduled = brevo.get("/emailCampaigns", status="queued", limit=100, excludeHtmlContent=True)
    except ProviderError:  # Campaigns have an hourly allowance, and the rest of the preview should not depend on it.
        return ["Brevo did not say whether a scheduled campaign uses this list."]
    outcome = "will not mail them" if joining else "may then mail them"
    warnings = []
    for campaign in scheduled.get("campaigns") or ():
        recipients = campaign.get("recipients") or {}
        name = f"\u201c{campaign.get('name')}\u201d"
        if list_id in (recipients.get("lists") or ()):
            warnings.append(f"The scheduled campaign {name} goes to this list.")
        if list_id in (recipients.get("exclusionLists") or ()):
            warnings.append(f"The scheduled campaign {name} leaves out this list, and {outcome}.")
    return warnings


def _folder_preview(brevo: Brevo, folder_id: int) -> Preview:
    if not (folder := brevo.find(f"/contacts/folders/{folder_id}")):
        return Preview(warnings=[f"Brevo has no folder {folder_id} now, so this will fail."])
    return Preview(facts={"In folder": folder.get("name")})


class ListLists(PagedRead):
    """A page of contact lists. `uniqueSubscribers` is a list's size; the other totals always read 0."""

    action = "lists.list"
    path = "/contacts/lists"
    records = "lists"

    sort: Sort = None


class GetList(BrevoRead):
    """One list, with its size and the statistics of campaigns sent to it."""

    action = "lists.get"
    path = "/contacts/lists/{listId}"

    listId: Id


class ListFolders(PagedRead):
    """A page of the folders that hold lists."""

    action = "folders.list"
    path = "/contacts/folders"
    records = "folders"

    sort: Sort = None


class ListSegments(PagedRead):
    """A page of segments. contacts.list with `segmentId` gives one's members."""

    action = "segments.list"
    path = "/contacts/segments"
    records = "segments"

    sort: Sort = None


class CreateList(BrevoWrite):
    """Create an empty list. The response has its id."""

    action = "lists.create"
    gist = "create a list"
    where_to_look = "Contacts, then Lists"
    risk = "low"
    when_in_doubt = "ask"
    id_goes_in = ("listId", "listIds", "unlinkListIds", "exclusionListIds")

    name: str = Field(min_length=1, max_length=255)
    folderId: Id = Field(description="From folders.list")

    def sentence(self, names: Names) -> str:
        return f"Create the list \u201c{self.name}\u201d"

    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        return brevo.send("POST", "/contacts/lists", self.body())

    def lines(self, names: Names) -> list[str]:
        return [f"In {names.of('folder', self.folderId)}"]

    def sightings(self, brevo: Brevo, since: float) -> list[str]:
        return records_named(brevo, "/contacts/lists", "lists", self.name)

    def preview(self, brevo: Brevo) -> Preview:
        return _folder_preview(brevo, self.folderId)

    def foresee(self, brevo: Brevo, preview: Preview, new_id: object) -> Brevo:
        return Foresight(brevo, f"/contacts/lists/{new_id}", self.body() | {"id": new_id, "uniqueSubscribers": 0})


class UpdateList(BrevoWrite):
    """Rename a list, or move it to another folder. Its members stay."""

    action = "lists.update"
    gist = "rename or move a list"
    risk = "low"
    when_in_doubt = "repeat"

    listId: Id
    name: str | None = Field(None, min_length=1, max_length=255, description="Either this")
    folderId: Id | None = Field(None, description="Or this, from folders.list")

    @model_validator(mode="after")
    def _changes_one_thing(self) -> Self:
        if bool(self.name) == bool(self.folderId):
            raise ValueError("needs either `name` or `folderId`; Brevo changes one at a time, so use `steps` for both")
        return self

    def sentence(self, names: Names) -> str:
        which = names.of("list", self.listId)
        if self.name:
            return f"Rename {which} to {quoted(self.name)}"
        return f"Move {which} to {names.of('folder', self.folderId)}"

    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        return brevo.send("PUT", f"/contacts/lists/{self.listId}", self.body("listId"))

    def preview(self, brevo: Brevo) -> Preview:
        if not find_list(brevo, self.listId):
            return Preview(warnings=missing_list_warnings([missing_list(self.listId)]))
        return _folder_preview(brevo, self.folderId) if self.folderId else Preview()

    def foresee(self, brevo: Brevo, preview: Preview, new_id: object) -> Brevo:
        return with_changes(brevo, f"/contacts/lists/{self.listId}", self.body("listId"))


class DeleteList(BrevoWrite):
    """Delete a list for good. Its contacts stay in the account, and on their other lists."""

    action = "lists.delete"
    gist = "delete a list"
    risk = "high"
    when_in_doubt = "repeat"
    warning = "This cannot be undone. The contacts stay, but nothing records who was on the list."

    listId: Id

    def sentence(self, names: Names) -> str:
        return f"Delete {names.of('list', self.listId)}"

    def deleted_list(self) -> str | None:
        return str(self.listId)

    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        return brevo.send("DELETE", f"/contacts/lists/{self.listId}")

    def preview(self, brevo: Brevo) -> Preview:
        if not (found := find_list(brevo, self.listId)):
            return Preview(warnings=[f"Brevo has no list {self.listId} now, so this changes nothing."])
        preview = Preview(facts={"On it now": counted(found.get("uniqueSubscribers", 0), "contact")})
        preview.warnings += scheduled_campaign_warnings(brevo, self.listId)
        return preview

    def foresee(self, brevo: Brevo, preview: Preview, new_id: object) -> Brevo:
        return Foresight(brevo, f"/contacts/lists/{self.listId}", None)


class CreateFolder(BrevoWrite):
    """Create a folder for lists. The response has its id."""

    action = "folders.create"
    gist = "create a folder"
    where_to_look = "Contacts, then Lists"
    risk = "low"
    when_in_doubt = "ask"
    id_goes_in = ("folderId",)

    name: str = Field(min_length=1, max_length=255)

    def sentence(self, names: Names) -> str:
        return f"Create the folder \u201c{self.name}\u201d"

    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        return brevo.send("POST", "/contacts/folders", self.body())

    def sightings(self, brevo: Brevo, since: float) -> list[str]:
        return records_named(brevo, "/contacts/folders", "folders", self.name)

    def foresee(self, brevo: Brevo, preview: Preview, new_id: object) -> Brevo:
        return Foresight(brevo, f"/contacts/folders/{new_id}", self.body() | {"id": new_id})


ACTIONS = (ListLists, GetList, ListFolders, ListSegments, CreateList, UpdateList, DeleteList, CreateFolder)
