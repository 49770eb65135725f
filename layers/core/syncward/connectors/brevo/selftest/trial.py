"""One run's lists and contacts, and the few things that probes do with them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from syncward.connectors.brevo.attributes import to_found, writable_fields
from syncward.connectors.brevo.by_id import contact_by
from syncward.connectors.brevo.client import Brevo, segment
from syncward.connectors.brevo.imports import RUNNING, Row
from syncward.connectors.brevo.pager import CONTACTS_PER_PAGE, Reply, moment_of, timestamp
from syncward.connectors.brevo.selftest.scratch import Role, address_of, list_name
from syncward.connectors.destinations import FieldSpec, Found
from syncward.connectors.selftest import Untried
from syncward.core.errors import Fault, ProviderError, Refusal

# Seconds before each look at an import. The looks come out of an hourly allowance.
POLL_WAITS = (1, 3, 9, 27, 60, 60, 60)
LATE_ROW_WAITS = (2, 8, 20, 30)
POLLS_FOR_CLEANING = 8
TICK_SECONDS = 1.1  # Enough for a time to move, even if Brevo keeps whole seconds.
FICTIONAL_NUMBERS = "+3363998"  # France keeps 06 39 98 xx xx for films and books.
NUMBERS_DRAWN = 5
SPECIAL_ATTRIBUTES = ("EXT_ID", "CONTACT_TIMEZONE", "LINKEDIN")  # Text of which Brevo may check the form.


class Headers(NamedTuple):
    limit: float | None
    remaining: float | None
    reset_seconds: float | None


class Trial:
    def __init__(self, brevo: Brevo, headers: dict[str, Headers]) -> None:
        self.brevo = brevo
        self.headers = headers  # What Brevo last said about each rate limit, by its name.
        self.token = brevo.context.random_hex(4)
        self.list_ids: list[int] = []
        self.import_may_be_running = False
        self.import_was_late = False
        self._ids: dict[Role, int] = {}

    def begin(self) -> None:
        """The list comes first, because it is how a later run finds the contacts."""
        self.new_list("main")
        self.id_of("first")
        self.let_time_pass()
        self.id_of("second")

    @property
    def list_id(self) -> int:
        return self.list_ids[0]

    @cached_property
    def fields(self) -> dict[str, FieldSpec]:
        return writable_fields(self.brevo)

    def attributes(self, kind: str, count: int = 1) -> list[str]:
        """Some of the account's own. None is created, since that would show on every contact."""
        names = [name for name, spec in self.fields.items() if spec.type == kind and name not in SPECIAL_ATTRIBUTES]
        if len(names) < count:
            raise Untried(f"The account has too few attributes of the type {kind}.")
        return names[:count]

    def attribute(self, kind: str) -> str:
        return self.attributes(kind)[0]

    def address(self, role: Role) -> str:
        return address_of(self.token, role)

    def new_list(self, purpose: str) -> int:
        folders = self.brevo.get("/contacts/folders", limit=1, offset=0, sort="asc").get("folders")
        if not folders:
            raise Refusal("provider_error", "Brevo has no folder to put a list in. Make one on its page of lists.")
        body = {"name": list_name(self.token, purpose), "folderId": folders[0]["id"]}
        self.list_ids.append(self.brevo.send("POST", "/contacts/lists", body, repeat=False)["id"])
        return self.list_ids[-1]

    def id_of(self, role: Role) -> int:
        """The contact is made when it is first asked for."""
        if role not in self._ids:
            body = {"email": self.address(role), "listIds": [self.list_id], "updateEnabled": False}
            self._ids[role] = self.brevo.send("POST", "/contacts", body, repeat=False)["id"]
        return self._ids[role]

    def update(self, role: Role, **body: object) -> None:
        self.brevo.send("PUT", f"/contacts/{self.id_of(role)}", body, identifierType="contact_id")

    def accepts(self, role: Role, **body: object) -> bool:
        """For the update that a probe is about, whose refusal is an answer."""
        self.id_of(role)
        try:
            self.update(role, **body)
        except ProviderError as error:
            if error.fault is not Fault.RECORD:
                raise
            return False
        return True

    def stores(self, role: Role, name: str, value: object) -> bool:
        if not self.accepts(role, attributes={name: value}):
            return False
        return bool(self.read(role).values.get(name, "") == value)

    def give(self, role: Role, name: str, value: object) -> None:
        """Set a value that a probe needs before it can start."""
        if not self.stores(role, name, value):
            raise Untried("Brevo did not store the value to start from.")

    def blocklist(self, role: Role) -> None:
        self.update(role, emailBlacklisted=True)
        if not self.read(role).blocklisted:
            raise Untried("Brevo did not store the blocklisting to start from.")

    def unused_number(self) -> str:
        if "SMS" not in self.fields:
            raise Untried("The account has no SMS attribute.")
        for _ in range(NUMBERS_DRAWN):
            number = f"{FICTIONAL_NUMBERS}{int(self.brevo.context.random_hex(4), 16) % 10_000:04}"
            if not contact_by(self.brevo, "phone_id", number):
                return number
        raise Untried("Other contacts have the numbers that were drawn.")

    def reply(self, role: Role) -> Reply:
        reply: Reply = self.brevo.get(f"/contacts/{self.id_of(role)}", identifierType="contact_id")
        return reply

    def read(self, role: Role) -> Found:
        return to_found(self.reply(role), self.fields)

    def find(self, address: str) -> Found | None:
        reply = contact_by(self.brevo, "email_id", address)
        return to_found(reply, self.fields) if reply else None

    def listed(self, **filters: Any) -> list[int]:
        """The ids in a listing of the run's own list, newest first unless `sort` says otherwise."""
        query = {"listIds": [self.list_id], "sort": "desc", "limit": CONTACTS_PER_PAGE} | filters
        return [contact["id"] for contact in self.brevo.get("/contacts", **query).get("contacts") or ()]

    def let_time_pass(self) -> None:
        self.brevo.context.budget.sleep(TICK_SECONDS)

    def mark(self, role: Role) -> str:
        """A `modifiedSince` that leaves the contact out until it next changes."""
        since = timestamp(moment_of(self.reply(role), "modifiedAt") + 1)
        self.let_time_pass()
        return since

    def is_listed_since(self, role: Role, since: str) -> bool:
        return self.id_of(role) in self.listed(modifiedSince=since)

    def require_polls(self, count: int) -> None:
        for request in ("GET /processes", "GET /processes/1"):
            allowance = self.brevo.allowance(request)
            if allowance and allowance.spare < count:
                raise Untried("Too little of this hour's allowance is spare. Run the self-test again in an hour.")

    def ask_about_processes(self) -> None:
        """The answer's headers tell the rate limiter what others have left of the allowance."""
        if "GET /processes" not in self.headers:
            self.require_polls(1)
            self.brevo.get("/processes", limit=1)

    def run_import(self, newcomer: Role, rows: Sequence[Row], list_id: int, **options: bool) -> None:
        """Import the rows and one new contact, whose arrival shows that the import has really run."""
        if self.import_may_be_running:
            raise Untried("An earlier import has not ended.")
        self.ask_about_processes()
        self.require_polls(len(POLL_WAITS) + POLLS_FOR_CLEANING)
        address = self.address(newcomer)
        body = {"jsonBody": [*rows, {"email": address}], "listIds": [list_id], "disableNotification": True}
        self.import_may_be_running = True
        try:
            job = self.brevo.send("POST", "/contacts/import", body | options, repeat=False)["processId"]
        except ProviderError as error:
            self.import_may_be_running = error.fault is Fault.IN_DOUBT
            raise
        status = self._final_status(job)
        has_arrived = status == "completed" and self._arrives(address)
        self.import_may_be_running = False
        if not has_arrived:
            raise Untried("The import failed, or left out the test's new contact.")

    def _final_status(self, job: object) -> str:
        for seconds in POLL_WAITS:
            self.brevo.context.budget.sleep(seconds)
            status: str = self.brevo.get(f"/processes/{segment(job)}")["status"]
            if status not in RUNNING:
                return status
        raise Untried(f"The import had not ended after {sum(POLL_WAITS)} seconds.")

    def _arrives(self, address: str) -> bool:
        if self.find(address):
            return True
        for seconds in LATE_ROW_WAITS:
            self.brevo.context.budget.sleep(seconds)
            if self.find(address):
                self.import_was_late = True
                return True
        return False
