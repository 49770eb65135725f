"""Contact imports and the background processes that run them."""

import csv
import io
from dataclasses import dataclass

from .account import Account, Job
from .contact_book import identifiers
from .contact_writes import Change, kept_attributes, write_contact
from .lists import new_list
from .protocol import Call, Json, Reply, array, invalid, missing, not_found, optional, required, required_array
from .routes import Routes
from .schema import stored_email, stored_phone

routes = Routes()

MAX_BYTES = 10_000_000
REPORT_BY_CLASH = {"email": "duplicate_email_id", "ext_id": "duplicate_ext_id", "SMS": "duplicate_phone_id"}
REPORTS = (
    "invalid_emails",
    "duplicate_contact_id",
    *REPORT_BY_CLASH.values(),
    "duplicate_whatsapp_id",
    "duplicate_landline_number_id",
)


@dataclass(slots=True)
class Row:
    email: object
    attributes: Json


@dataclass(slots=True)
class Import:
    account: Account
    origin: str
    rows: list[Row]
    list_ids: list[int]
    update_existing: bool
    empty_clears: bool
    block_email: bool
    block_sms: bool
    fails: bool

    def run(self, process: Json) -> None:
        # Assumed: an import whose list was deleted while it waited fails.
        if self.fails or not self.account.lists.keys() >= set(self.list_ids):
            process["status"] = "failed"
            return
        if seconds := self.account.quirks.import_lag_seconds:
            self.account.jobs.append(Job(self.account.now() + seconds, lambda: self._write_all(process)))
        else:
            self._write_all(process)

    def _write_all(self, process: Json) -> None:
        # Assumed: when empty values clear, a name that only other rows carry counts as empty.
        blanks = {name: "" for row in self.rows for name in row.attributes} if self.empty_clears else {}
        left_out: dict[str, list[str]] = {name: [] for name in REPORTS}
        seen: set[str] = set()
        for row in self.rows:
            if report := self._write(row.email, blanks | row.attributes, seen):
                left_out[report].append(str(row.email or ""))
        links = {name: self._publish(process["id"], name, emails) for name, emails in left_out.items()}
        process["info"] = {"import": links}

    def _write(self, sent_email: object, sent: Json, seen: set[str]) -> str | None:
        """Write one row, or name the report that lists it."""
        account = self.account
        email = stored_email(sent_email)
        attributes = self._kept(sent)
        key = next(identifiers(email, attributes), None)
        if key is None or (sent_email and email is None) or email in account.refused_addresses:
            return "invalid_emails"
        if email:
            # Assumed: of two rows with one email, the first wins.
            if email in seen:
                return "duplicate_email_id"
            seen.add(email)
        contact = account.book.holder(*key)
        if contact and not self.update_existing:
            return None
        # Assumed: a clash loses the whole row, and an EXT_ID never moves a contact to a new address.
        if kinds := account.book.clashes(contact, email, attributes):
            return REPORT_BY_CLASH[kinds[0]]
        change = Change(email, attributes, self.list_ids, [], self.block_email or None, self.block_sms or None)
        change.by_import = True
        if contact and account.quirks.import_replaces_lists:
            change.unlink = list(contact.list_ids.difference(self.list_ids))
        if account.quirks.import_unblocks:
            change.email_blacklisted = self.block_email
        write_contact(account, contact, change)
        return None

    def _kept(self, sent: Json) -> Json:
        # Assumed: true is lost as well as false, and a bad phone number is dropped without a report.
        keeps_booleans = self.account.quirks.import_keeps_booleans
        usable = {
            name: value
            for name, value in sent.items()
            if (keeps_booleans or not isinstance(value, bool)) and (name != "SMS" or stored_phone(value))
        }
        return kept_attributes(self.account, usable, empty_clears=self.empty_clears)

    def _publish(self, process_id: int, name: str, emails: list[str]) -> str | None:
        if not emails:
            return None
        text = io.StringIO()
        csv.writer(text, delimiter=";", lineterminator="\n").writerows([email] for email in ["EMAIL", *emails])
        path = f"/reports/{process_id}/{name}.csv"
        self.account.import_reports[path] = text.getvalue()
        return self.origin + path


def _csv_rows(account: Account, text: str) -> list[Row]:
    try:
        header, *lines = csv.reader(io.StringIO(text, newline=""), delimiter=";")
    except csv.Error:
        raise invalid("fileBody is not valid CSV") from None
    rows = []
    for line in filter(None, lines):
        cells = dict(zip(header, line, strict=False))
        known = {name: account.attributes[name].from_cell(cells[name]) for name in cells if name in account.attributes}
        rows.append(Row(cells.get("EMAIL"), known))
    return rows


def _rows(account: Account, body: Json) -> list[Row]:
    match [name for name in ("jsonBody", "fileBody", "fileUrl") if body.get(name)]:
        case ["jsonBody"]:
            rows = required_array(body, "jsonBody", dict)
            return [Row(row.get("email"), optional(row, "attributes", dict) or {}) for row in rows]
        case ["fileBody"]:
            return _csv_rows(account, required(body, "fileBody", str))
        case ["fileUrl"]:
            raise invalid("The sandbox fetches no fileUrl; send jsonBody or fileBody")
        case []:
            raise missing("jsonBody, fileBody or fileUrl")
        case _:
            raise invalid("Only one of jsonBody, fileBody and fileUrl can be passed")


@routes.on("POST", "/contacts/import")
def start_import(account: Account, call: Call) -> Reply:
    body = call.body | account.quirks.forced_import_options
    if call.size > MAX_BYTES:
        raise invalid("The import is larger than 10 MB")
    job = Import(
        account,
        call.origin,
        _rows(account, body),
        list(array(body, "listIds", int)),
        update_existing=optional(body, "updateExistingContacts", bool) is not False,
        empty_clears=bool(optional(body, "emptyContactsAttributes", bool)),
        block_email=bool(optional(body, "emailBlacklist", bool)),
        block_sms=bool(optional(body, "smsBlacklist", bool)),
        fails=account.fail_imports > 0,
    )
    account.check_lists(job.list_ids)
    if wanted := optional(body, "newList", dict):
        job.list_ids.append(new_list(account, required(wanted, "listName", str), required(wanted, "folderId", int)))
    if not job.list_ids:
        raise missing("listIds or newList")
    if job.fails:
        account.fail_imports -= 1
    return Reply(202, {"processId": account.start_process("IMPORTUSER", job.run)})


@routes.on("GET", "/processes")
def list_processes(account: Account, call: Call) -> Reply:
    return call.listing("processes", list(account.processes.values()), 10, 50)


@routes.on("GET", "/processes/{}")
def get_process(account: Account, call: Call) -> Reply:
    process = account.processes.get(call.path_id)
    if process is None:
        raise not_found("Process ID does not exist")
    reply = Reply(200, dict(process))
    # Successive polls meet each of the three words that Brevo has for "not finished".
    process["status"] = {"queued": "in_process", "in_process": "processing"}.get(process["status"], process["status"])
    return reply
