"""Lists, the folders that hold them, and segments."""

from collections.abc import Iterable
from typing import Any

from pydantic import Field

from syncward.connectors.actions import Attempt
from syncward.connectors.brevo.action import BrevoRead, BrevoWrite, Id, PagedRead, Sort
from syncward.connectors.brevo.client import Brevo

MAX_LISTS_LOOKED_UP = 20  # Each takes a request, and a person is waiting for the page.


def find_list(brevo: Brevo, list_id: int) -> dict[str, Any] | None:
    found: dict[str, Any] | None = brevo.find(f"/contacts/lists/{list_id}")
    return found


def list_names(brevo: Brevo, list_ids: Iterable[int]) -> dict[int, str]:
    names = {list_id: f"list {list_id}" for list_id in list_ids}
    for list_id in list(names)[:MAX_LISTS_LOOKED_UP]:
        found = find_list(brevo, list_id)
        names[list_id] = found["name"] if found else f"list {list_id}, which does not exist"
    return names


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
    risk = "low"
    when_in_doubt = "ask"

    name: str = Field(min_length=1, max_length=255)
    folderId: Id = Field(description="From folders.list")

    def summary(self) -> str:
        return f"Create the list \u201c{self.name}\u201d"

    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        return brevo.send("POST", "/contacts/lists", self.body())


class CreateFolder(BrevoWrite):
    """Create a folder for lists. The response has its id."""

    action = "folders.create"
    risk = "low"
    when_in_doubt = "ask"

    name: str = Field(min_length=1, max_length=255)

    def summary(self) -> str:
        return f"Create the folder \u201c{self.name}\u201d"

    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        return brevo.send("POST", "/contacts/folders", self.body())


ACTIONS = (ListLists, GetList, ListFolders, ListSegments, CreateList, CreateFolder)
