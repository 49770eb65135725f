"""The temporary list through which contacts are updated in bulk.

An import must name a list, and puts every row on it. Naming one of the shop's own could list again someone who was
taken off it, and start that list's automations. So each import of updates gets a list of its own.
"""

from datetime import datetime

from syncward.connectors.brevo.attributes import to_found
from syncward.connectors.brevo.client import Brevo, BrevoError
from syncward.connectors.brevo.pager import contact_pager, just_after, moment_of
from syncward.core.errors import Fault


class StagingLists:
    """A list's name says whose it is and which contacts are newer than it, so a successor can clear it away."""

    def __init__(self, brevo: Brevo) -> None:
        self._brevo = brevo
        self._prefix = f"Syncward temporary {brevo.context.label} "
        self._folder_id: int | None = None

    def create(self, latest_creation: float) -> tuple[str, str] | None:
        """The list's id and name, or None if Brevo refuses. No contact to update is newer than `latest_creation`."""
        name = self._prefix + just_after(latest_creation)
        try:
            folder_id = self._folder()
            if not folder_id:
                return None
            reply = self._brevo.send("POST", "/contacts/lists", {"name": name, "folderId": folder_id}, repeat=False)
        except BrevoError as error:
            if error.fault is not Fault.RECORD:
                raise
            return None
        return str(reply["id"]), name

    def remove(self, list_id: str, name: str) -> None:
        """Call it only once the import has ended."""
        self._delete_recreated(list_id, created_since=name.removeprefix(self._prefix))
        self._brevo.delete(f"/contacts/lists/{list_id}")

    def remove_leftovers(self) -> None:
        newest = self._brevo.get("/contacts/lists", limit=50, sort="desc").get("lists") or []
        for found in newest:
            if self._is_ours(found["name"]):
                self.remove(str(found["id"]), found["name"])

    def _is_ours(self, name: str) -> bool:
        try:
            datetime.fromisoformat(name.removeprefix(self._prefix))
        except ValueError:
            return False
        return name.startswith(self._prefix)

    def _folder(self) -> int | None:
        if not self._folder_id:
            folders = self._brevo.get("/contacts/folders", limit=1, offset=0, sort="asc").get("folders")
            self._folder_id = folders[0]["id"] if folders else None
        return self._folder_id

    def _delete_recreated(self, list_id: str, created_since: str) -> None:
        """An import matches by address, so it creates again anyone who was deleted or readdressed while it waited."""
        pages = contact_pager(self._brevo, listIds=[list_id], createdSince=created_since).pages()
        # Each time is tested here too. If Brevo ignored the filter, real contacts would be deleted.
        since = datetime.fromisoformat(created_since).timestamp()
        newer = [to_found(reply, {}) for page in pages for reply in page if moment_of(reply, "createdAt") >= since]
        for contact in newer:
            # One who is on another list, or has opted out, came back by some other way.
            if list(contact.lists) == [list_id] and not contact.opted_out:
                # Not repeated without another look, since deleting would erase an opt-out made in between.
                self._brevo.delete(f"/contacts/{contact.id}", repeat=False, identifierType="contact_id")
