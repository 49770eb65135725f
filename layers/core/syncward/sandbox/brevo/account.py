"""Everything one simulated account holds."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ..outbox import Outbox
from .contact_book import ContactBook
from .protocol import Json, Refusal, invalid, not_found, timestamp
from .quirks import Quirks
from .schema import default_attributes, stored_email

OWNER_EMAIL = "owner@shop.example"
SENDER = {"id": 1, "name": "Shop", "email": "shop@shop.example"}


@dataclass(slots=True)
class Job:
    due_at: float
    run: Callable[[], None]


@dataclass(slots=True)
class LogEntry:
    visible_at: float
    record: Json


class Account:
    def __init__(self, now: Callable[[], float], import_seconds: float, language: str) -> None:
        self.now = now
        self.import_seconds = import_seconds
        self.log_delay_seconds = 0.0
        self.credits: int | None = None
        self.organization_id = "000000000000000000000001"
        self.clears_sms = False  # Whether Brevo does is not known.
        self.filters_by_ids = False  # Only Brevo's SDK has this filter on contacts.
        self.takes_anonymous_orders = False  # Its guide requires an identifier, and its API description does not.
        self.lists_all_statistics = False  # Both say that a listing counts the last six months only.
        self.ecommerce = False  # Until it is activated.
        self.quirks = Quirks()
        self.fail_imports = 0
        self.refused_addresses: set[str] = set()

        self.book = ContactBook()
        self.contacts = self.book.by_id
        self.attributes = default_attributes(language)
        self.deleted_opt_outs: set[str] = set()
        self.resubscribed: list[str] = []

        created = timestamp(now())
        self.folders: dict[int, Json] = {1: {"id": 1, "name": "Your first folder"}}
        self.lists: dict[int, Json] = {
            2: {"id": 2, "name": "Customers", "folderId": 1, "createdAt": created},
            3: {"id": 3, "name": "Newsletter", "folderId": 1, "createdAt": created},
        }
        self.deleted_list_ids: list[int] = []
        self.segments: dict[int, Json] = {
            1: {"id": 1, "segmentName": "VIP customers", "categoryName": "Default", "updatedAt": created}
        }
        self.senders: list[Json] = [{**SENDER, "active": True, "ips": []}]
        self.templates: dict[int, Json] = {1: welcome_template(created)}

        self.jobs: list[Job] = []
        self.processes: dict[int, Json] = {}
        self.import_reports: dict[str, str] = {}

        self.emails: list[Json] = []
        self.sms: list[Json] = []
        self.events: list[Json] = []
        self.logs: dict[str, list[LogEntry]] = {"email": [], "sms": [], "event": []}
        self.idempotency_keys: dict[str, float] = {}
        self.campaigns: dict[int, Json] = {}
        self.campaigns_sent: list[int] = []
        self.recipients: dict[int, dict[str, dict[str, float]]] = {}  # By campaign and address: what happened when.
        self.export_origin: str | None = None  # Where exports are said to be, if not at the API's own host.
        self.campaign_tests: list[Json] = []
        self.automations_fired: list[Json] = []
        self.webhooks: dict[int, Json] = {}
        self.outbox = Outbox()
        self.opt_out_moves_modified_at = True  # Whether it does is not known.

        self.products: dict[str, Json] = {}
        self.categories: dict[str, Json] = {}
        self.orders: dict[str, Json] = {}
        self.companies: dict[str, Json] = {}
        self.deals: dict[str, Json] = {}
        self._serial = 0

    def next_serial(self) -> int:
        self._serial += 1
        return self._serial

    def run_jobs(self, until: float) -> None:
        """Assumed: jobs keep no order among themselves, so those found due together run newest first."""
        due = [job for job in self.jobs if job.due_at <= until]
        self.jobs = [job for job in self.jobs if job.due_at > until]
        for job in reversed(due):
            job.run()

    def start_process(self, name: str, run: Callable[[Json], None]) -> int:
        process: Json = {"id": len(self.processes) + 1, "name": name, "status": "queued"}
        self.processes[process["id"]] = process

        def finish() -> None:
            process["status"] = "completed"
            run(process)

        self.jobs.append(Job(self.now() + self.import_seconds, finish))
        return len(self.processes)

    def log(self, name: str, record: Json) -> None:
        now = self.now()
        self.logs[name].append(LogEntry(now + self.log_delay_seconds, record))

    def logged(self, name: str) -> list[Json]:
        now = self.now()
        return [entry.record for entry in self.logs[name] if entry.visible_at <= now]

    def spend(self, credits: int) -> None:
        if self.credits is None:
            return
        if self.credits < max(credits, 1):
            raise Refusal(402, "not_enough_credits", "Not enough credits")
        self.credits -= credits

    def accepted_email(self, value: object) -> str:
        email = stored_email(value)
        if email is None or email in self.refused_addresses:
            raise invalid("Invalid email address")
        return str(value) if self.quirks.minds_case else email

    def check_lists(self, list_ids: Iterable[int]) -> None:
        if any(list_id not in self.lists for list_id in list_ids):
            raise not_found("List ID does not exist")

    def sender(self, wanted: Json) -> Json:
        for sender in self.senders:
            if sender["id"] == wanted.get("id") or sender["email"] == stored_email(wanted.get("email")):
                return {"id": sender["id"], "name": wanted.get("name") or sender["name"], "email": sender["email"]}
        raise invalid("Sender is invalid / inactive")


def welcome_template(created: str) -> Json:
    return {
        "id": 1,
        "name": "Welcome",
        "subject": "Welcome to the shop",
        "isActive": True,
        "testSent": False,
        "sender": {**SENDER, "id": "1"},
        "replyTo": SENDER["email"],
        "toField": "",
        "tag": "",
        "htmlContent": "<html><body><p>Welcome, {{ params.name }}!</p></body></html>",
        "createdAt": created,
        "modifiedAt": created,
    }
