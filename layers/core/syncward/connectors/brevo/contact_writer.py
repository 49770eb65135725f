"""Writing contacts by the quickest route that is safe, and reading them back, since Brevo drops values silently."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

from syncward.connectors.batches import chunks
from syncward.connectors.brevo.attributes import PHONE_ATTRIBUTES
from syncward.connectors.brevo.client import Brevo, BrevoError
from syncward.connectors.brevo.directory import Directory
from syncward.connectors.brevo.imports import Imports, Row
from syncward.connectors.brevo.staging import StagingLists
from syncward.connectors.destinations import ADDRESS_FIELD, Found, Write, WriteResult, WriteResults
from syncward.core.errors import BadValue, Fault

IMPORT_FROM = 100  # Below this, single calls finish sooner than an import and its polling.
MEMBERS_PER_REQUEST = 150

CONFLICT = WriteResult("conflict")


class ContactWriter:
    def __init__(self, brevo: Brevo, directory: Directory) -> None:
        self._brevo = brevo
        self._directory = directory
        self._imports = Imports(brevo)
        self._staging = StagingLists(brevo)

    def write(self, writes: Sequence[Write], on_job: Callable[[str], None]) -> WriteResults:
        imported = self._import_updates(writes, on_job) | self._import_inserts(writes, on_job)
        direct: list[tuple[Write, Write]] = []
        for write in writes:
            contact = imported.get(write.token)
            if write.delete:
                yield write, self._delete(write)
            elif not contact:
                direct.append((write, write))
            elif not write.found and write.join[0] not in contact.lists:
                yield write, CONFLICT  # Someone else made it first, so the import passed it by.
            elif rest := _rest_of(write, contact):
                direct.append((write, rest))
            else:
                yield write, WriteResult("stored", contact)
        yield from self._send_directly(direct)

    def wait_for(self, job: str | None) -> None:
        self._imports.wait_for_all(job)
        self._staging.remove_leftovers()

    def _import_updates(self, writes: Sequence[Write], on_job: Callable[[str], None]) -> dict[bytes, Found]:
        """Returns the contacts as they are afterwards, by the token of their write."""
        chosen = [(write, write.found) for write in writes if write.found and _can_update_by_import(write, write.found)]
        staging = self._staging.create(self._directory.latest_creation) if len(chosen) >= IMPORT_FROM else None
        if not staging:
            return {}
        # The contact's own address, since the one in the source may be one that it no longer has.
        rows = [_row(contact.values[ADDRESS_FIELD], write) for write, contact in chosen]
        self._imports.run(rows, staging[0], on_job, update=True)
        self._staging.remove(*staging)
        contacts = self._directory.read_written([str(contact.id) for _, contact in chosen])
        return {write.token: contacts[before.id] for write, before in chosen if before.id in contacts}

    def _import_inserts(self, writes: Sequence[Write], on_job: Callable[[str], None]) -> dict[bytes, Found]:
        """Returns the contacts that arrived. For each of the others, a single call will get Brevo's reason."""
        by_first_list: defaultdict[str, list[Write]] = defaultdict(list)
        for write in writes:
            if not write.found and write.join and not write.blocklist_sms:
                by_first_list[write.join[0]].append(write)
        arrived: dict[bytes, Found] = {}
        for chosen in by_first_list.values():
            if len(chosen) >= IMPORT_FROM:
                arrived |= self._import_into_one_list(chosen, on_job)
        return arrived

    def _import_into_one_list(self, chosen: list[Write], on_job: Callable[[str], None]) -> dict[bytes, Found]:
        since = self._directory.latest_creation
        rows = [_row(write.values[ADDRESS_FIELD], write) for write in chosen]
        self._imports.run(rows, chosen[0].join[0], on_job, update=False)
        arrived = self._directory.read_created(since, (row["email"] for row in rows))
        return {
            write.token: arrived[address] for write in chosen if (address := write.values[ADDRESS_FIELD]) in arrived
        }

    def _send_directly(self, pairs: list[tuple[Write, Write]]) -> WriteResults:
        """Each pair is a write, and the part of it that is still to be sent."""
        sent: list[tuple[Write, str]] = []
        lists_only: list[Write] = []
        has_confirmed = False
        for write, rest in pairs:
            if rest.found and not (rest.values or rest.blocklist or rest.blocklist_sms):
                lists_only.append(rest)
                sent.append((write, str(rest.found.id)))
                continue
            try:
                sent.append((write, self._send_alone(rest)))
            except BrevoError as error:
                if error.fault is not Fault.RECORD:
                    raise
                if sent and not has_confirmed:  # Refusals alone would look as if Brevo took nothing.
                    yield from self._read_back(sent, lists_only)
                    sent, lists_only, has_confirmed = [], [], True
                yield write, self._refusal(rest, error)
        yield from self._read_back(sent, lists_only)

    def _read_back(self, sent: list[tuple[Write, str]], lists_only: list[Write]) -> WriteResults:
        self._change_lists(lists_only)
        contacts = self._directory.read_written([contact_id for _, contact_id in sent])
        for write, contact_id in sent:
            if contact_id in contacts:
                yield write, WriteResult("stored", contacts[contact_id])
            elif write.found:
                yield write, CONFLICT
            else:
                yield write, WriteResult("refused", Found(contact_id, {}), BadValue("value_not_stored", ADDRESS_FIELD))

    def _send_alone(self, write: Write) -> str:
        """Returns the contact's id."""
        attributes = _attributes(write)
        if write.found and ADDRESS_FIELD in write.values:
            attributes["EMAIL"] = write.values[ADDRESS_FIELD]
        parts = {
            "attributes": attributes,
            "listIds": list(map(int, write.join)),
            "unlinkListIds": list(map(int, write.leave)),
            "emailBlacklisted": write.blocklist,
            "smsBlacklisted": write.blocklist_sms,
        }
        # Empty parts are left out. Above all, a false `emailBlacklisted` would lift an opt-out.
        body: dict[str, Any] = {name: part for name, part in parts.items() if part}
        if write.found:
            self._brevo.send("PUT", f"/contacts/{write.found.id}", body, identifierType="contact_id")
            return str(write.found.id)
        # Not an upsert: that could take over, and so resubscribe, a contact with the same phone or EXT_ID.
        body |= {"email": write.values[ADDRESS_FIELD], "updateEnabled": False}
        return str(self._brevo.send("POST", "/contacts", body)["id"])

    def _refusal(self, write: Write, error: BrevoError) -> WriteResult:
        if write.found and error.status == 404:
            self._directory.forget(str(write.found.id))
            return CONFLICT
        is_duplicate = error.clashes or error.reason == "duplicate_parameter"
        if is_duplicate and not write.found and self._directory.by_address(write.values[ADDRESS_FIELD]):
            return CONFLICT
        return WriteResult("refused", write.found, _problem_in(error, write))

    def _change_lists(self, writes: list[Write]) -> None:
        members: defaultdict[str, list[int]] = defaultdict(list)  # By path.
        for write in writes:
            assert write.found and write.found.id
            for verb, list_ids in (("add", write.join), ("remove", write.leave)):
                for list_id in list_ids:
                    members[f"/contacts/lists/{list_id}/contacts/{verb}"].append(int(write.found.id))
        for path, ids in members.items():
            for some in chunks(ids, MEMBERS_PER_REQUEST):
                try:
                    self._brevo.send("POST", path, {"ids": some})
                except BrevoError as error:
                    # One 400 stands for "already so" and for a real refusal. Reading back tells them apart.
                    if error.fault is not Fault.RECORD:
                        raise

    def _delete(self, write: Write) -> WriteResult:
        assert write.found and write.found.id
        try:
            # Not repeated, since the person may opt out in between, and deleting them would erase that.
            self._brevo.send("DELETE", f"/contacts/{write.found.id}", repeat=False, identifierType="contact_id")
        except BrevoError as error:
            if error.fault is Fault.RECORD:  # Such as the account owner's own address.
                return WriteResult("refused", write.found, BadValue("refused"))
            if error.fault is not Fault.ALREADY_DONE:
                raise
        self._directory.forget(write.found.id)
        return WriteResult("stored")


def _can_update_by_import(write: Write, contact: Found) -> bool:
    if not write.values or not contact.values[ADDRESS_FIELD]:
        return False
    # An opt-out must not wait in Brevo's queue, and nobody who opted out is put at risk of being created again.
    if write.blocklist or write.blocklist_sms or contact.opted_out:
        return False
    # Only a single update is known to clear a field, and to change an identifier without matching by it.
    return None not in write.values.values() and write.values.keys().isdisjoint((ADDRESS_FIELD, "EXT_ID"))


def _rest_of(write: Write, contact: Found) -> Write | None:
    """What an import has left undone. It drops booleans, for one."""
    if not write.leave and write.join == contact.lists and write.values.items() <= contact.values.items():
        return None
    values = {name: value for name, value in write.values.items() if contact.values.get(name) != value}
    join = [list_id for list_id in write.join if list_id not in contact.lists]
    leave = [list_id for list_id in write.leave if list_id in contact.lists]
    if not (values or join or leave):
        return None
    return write.replace(values=values, found=contact, join=join, leave=leave)


def _row(address: str, write: Write) -> Row:
    return {"email": address, "attributes": _attributes(write)}


def _attributes(write: Write) -> dict[str, Any]:
    """Brevo ignores null, and clears on an empty string."""
    attributes = write.values.copy()
    attributes.pop(ADDRESS_FIELD, None)
    if None in attributes.values():
        return {name: "" if value is None else value for name, value in attributes.items()}
    return attributes


def _problem_in(error: BrevoError, write: Write) -> BadValue:
    """Brevo names the field only for a clash. Otherwise its text is the only hint."""
    phone = next((name for name in PHONE_ATTRIBUTES if name in write.values), None)
    said = error.detail.lower()
    field: str | None
    if "EMAIL" in error.clashes:
        reason, field = "address_taken", ADDRESS_FIELD
    elif error.clashes:
        field = error.clashes[0]
        reason = "phone_taken" if field in PHONE_ATTRIBUTES else "refused"
    elif phone and "phone" in said:
        reason, field = "invalid_phone", phone
    else:
        reason, field = "refused", ADDRESS_FIELD if "email" in said else None
    return BadValue(reason, field if field in write.values else None)
