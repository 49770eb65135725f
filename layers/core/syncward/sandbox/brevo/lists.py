"""Endpoints for folders, lists and their members."""

from collections import Counter
from typing import Any

from .account import Account
from .contact_book import Contact
from .contacts import contact_page
from .protocol import Call, Json, Reply, invalid, not_found, optional, required, required_array, timestamp
from .routes import Routes

routes = Routes()

MEMBERS_PER_CALL = 150
RETIRED_TOTALS = {"totalSubscribers": 0, "totalBlacklisted": 0}


def new_list(account: Account, name: str, folder_id: int) -> int:
    """Names need not be unique, so a repeated call makes a second list."""
    if folder_id not in account.folders:
        raise not_found("Folder ID does not exist")
    list_id = _next_id(account)
    account.lists[list_id] = {"id": list_id, "name": name, "folderId": folder_id, "createdAt": timestamp(account.now())}
    return list_id


def _next_id(account: Account) -> int:
    return max([0, *account.folders, *account.lists, *account.deleted_list_ids]) + 1


def _described_lists(account: Account) -> dict[int, Json]:
    sizes = Counter(list_id for contact in account.contacts.values() for list_id in contact.list_ids)
    return {key: stored | RETIRED_TOTALS | {"uniqueSubscribers": sizes[key]} for key, stored in account.lists.items()}


@routes.on("GET", "/contacts/folders")
def list_folders(account: Account, call: Call) -> Reply:
    folders = [folder | RETIRED_TOTALS | {"uniqueSubscribers": 0} for folder in account.folders.values()]
    return call.listing("folders", folders, 10, 50)


@routes.on("GET", "/contacts/folders/{}")
def get_folder(account: Account, call: Call) -> Reply:
    if call.path_id not in account.folders:
        raise not_found("Folder ID does not exist")
    return Reply(200, account.folders[call.path_id] | RETIRED_TOTALS | {"uniqueSubscribers": 0})


@routes.on("POST", "/contacts/folders")
def create_folder(account: Account, call: Call) -> Reply:
    folder_id = _next_id(account)
    account.folders[folder_id] = {"id": folder_id, "name": required(call.body, "name", str)}
    return Reply(201, {"id": folder_id})


@routes.on("GET", "/contacts/lists")
def list_lists(account: Account, call: Call) -> Reply:
    return call.listing("lists", list(_described_lists(account).values()), 10, 50)


@routes.on("POST", "/contacts/lists")
def create_list(account: Account, call: Call) -> Reply:
    return Reply(201, {"id": new_list(account, required(call.body, "name", str), required(call.body, "folderId", int))})


@routes.on("GET", "/contacts/lists/{}")
def get_list(account: Account, call: Call) -> Reply:
    account.check_lists([call.path_id])
    return Reply(200, _described_lists(account)[call.path_id] | {"dynamicList": False, "campaignStats": []})


@routes.on("PUT", "/contacts/lists/{}")
def update_list(account: Account, call: Call) -> Reply:
    account.check_lists([call.path_id])
    name, folder_id = optional(call.body, "name", str), optional(call.body, "folderId", int)
    if bool(name) == bool(folder_id):
        raise invalid("Either name or folderId can be updated at a time")
    if folder_id and folder_id not in account.folders:
        raise not_found("Folder ID does not exist")
    account.lists[call.path_id].update({"name": name} if name else {"folderId": folder_id})
    return Reply(204)


@routes.on("DELETE", "/contacts/lists/{}")
def delete_list(account: Account, call: Call) -> Reply:
    """Its contacts stay. Assumed: each of them counts as modified."""
    list_id = call.path_id
    account.check_lists([list_id])
    del account.lists[list_id]
    account.deleted_list_ids.append(list_id)
    for contact in list(account.contacts.values()):
        if list_id in contact.list_ids:
            contact.list_ids.remove(list_id)
            account.book.touch(contact, account.now())
            if account.quirks.list_takes_contacts_along and not contact.list_ids:
                account.book.remove(contact)
    return Reply(204)


@routes.on("GET", "/contacts/lists/{}/contacts")
def list_members(account: Account, call: Call) -> Reply:
    account.check_lists([call.path_id])
    call.query = call.query | {"listIds": str(call.path_id)}
    return contact_page(account, call, at_most=500)


@routes.on("POST", "/contacts/lists/{}/contacts/add")
def add_members(account: Account, call: Call) -> Reply:
    account.check_lists([call.path_id])
    return _change_members(account, call, joining=True)


@routes.on("POST", "/contacts/lists/{}/contacts/remove")
def remove_members(account: Account, call: Call) -> Reply:
    list_id = call.path_id
    account.check_lists([list_id])
    if not optional(call.body, "all", bool):
        return _change_members(account, call, joining=False)

    def members() -> list[Contact]:
        return [contact for contact in account.contacts.values() if list_id in contact.list_ids]

    def empty_list(process: Json) -> None:
        for contact in members():
            contact.list_ids.remove(list_id)
            account.book.touch(contact, account.now())

    process_id = account.start_process("REMOVE_FROM_LIST", empty_list)
    return Reply(201, {"contacts": {"total": len(members()), "processId": process_id}})


def _change_members(account: Account, call: Call, *, joining: bool) -> Reply:
    list_id = call.path_id
    success: list[Any] = []
    failure: list[Any] = []
    for name, contact in _named_contacts(account, call.body):
        if contact is None or (list_id in contact.list_ids) == joining:
            failure.append(name)
            continue
        contact.list_ids ^= {list_id}
        account.book.touch(
            contact, contact.modified_at if "list" in account.quirks.unnoticed_changes else account.now()
        )
        success.append(name)
    if not success:
        state = "in list" if joining else "removed from list"
        raise invalid(f"Contact already {state} and/or does not exist")
    return Reply(201, {"contacts": {"success": success, "failure": failure}})


def _named_contacts(account: Account, body: Json) -> list[tuple[Any, Contact | None]]:
    match [name for name in ("emails", "ids", "extIds") if body.get(name) is not None]:
        case ["emails"]:
            emails = required_array(body, "emails", str, at_most=MEMBERS_PER_CALL)
            return [(email.lower(), account.book.holder("email", email.lower())) for email in emails]
        case ["ids"]:
            ids = required_array(body, "ids", int, at_most=MEMBERS_PER_CALL)
            return [(contact_id, account.contacts.get(contact_id)) for contact_id in ids]
        case ["extIds"]:
            ext_ids = required_array(body, "extIds", str, at_most=MEMBERS_PER_CALL)
            return [(ext_id, account.book.holder("ext_id", ext_id)) for ext_id in ext_ids]
        case _:
            raise invalid("Exactly one of emails, ids and extIds is needed")
