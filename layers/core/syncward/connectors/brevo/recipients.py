"""Who was sent a campaign, and what each of them did. Brevo tells that only by an export, made in the background."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from syncward.connectors.brevo.client import Brevo
from syncward.connectors.brevo.export_files import ExportFiles
from syncward.connectors.brevo.pager import Position, Reply, contact_pager
from syncward.connectors.brevo.query_fields import field_names
from syncward.connectors.brevo.scan import SOME_MISSED
from syncward.connectors.scans import Scan, ScanRequest
from syncward.core.errors import Fault, ProviderError, Refusal, invalid

MOST_CAMPAIGNS = 10
FIRST_WAIT_SECONDS = 1.0  # It doubles, since asking after a process draws on an hourly allowance.

_NEVER_SENT = ("draft", "queued")
_COLUMNS = (
    "Email_ID",
    "Delivered_Date",
    "Open_Date",
    "Clicked_Links_Count",
    "Hard_Bounce_Date",
    "Soft_Bounce_Date",
    "Unsubscribe_Date",
)


class Recipient(NamedTuple):
    campaignId: int
    email: str
    delivered: bool
    opened: bool
    clicked: bool
    bounced: bool
    hardBounced: bool
    unsubscribed: bool


class Recipients(Scan):
    """Every call of one query reads the same files again, so its position holds and none of them is stored."""

    has_contacts = True

    def __init__(self, brevo: Brevo, files: ExportFiles, request: ScanRequest) -> None:
        self._brevo = brevo
        self._files = files
        self._campaigns = _campaigns_in(request)
        self._needs_contacts = request.selects or any(path.startswith("contact") for path in request.paths)
        position = request.position
        # These two are in the order of the campaigns. An address opens its file to anyone, so it is sealed.
        self._processes: list[int] = list(position.get("processes", ()))
        self._addresses: list[str] = list(position.get("addresses", ()))
        self._done: int = position.get("done", 0)
        self._before_contact = Position(*position.get("before_contact", ()))
        self._done_of_contact: int = position.get("done_of_contact", 0)
        self._left_out = 0

    def position(self) -> dict[str, Any]:
        return {
            "processes": self._processes,
            "addresses": self._addresses,
            "done": self._done,
            "before_contact": list(self._before_contact),
            "done_of_contact": self._done_of_contact,
        }

    def contact_of(self, record: Reply) -> str | None:
        return str(record["contact_id"])

    def field_names(self) -> list[str]:
        return field_names(self._brevo, "campaign_recipients")

    def may_have_missed(self) -> bool:
        return self._before_contact.shifted

    def warnings(self) -> list[str]:
        if self.may_have_missed():
            return [SOME_MISSED]
        if self._left_out:
            return [f"{self._left_out:,} recipients are left out, since no contact has their address now."]
        return []

    def records(self) -> Iterator[Reply]:
        recipients = self._read_exports()
        self.total = len(recipients)
        if self._needs_contacts:
            yield from self._with_contacts(recipients)
            return
        for recipient in recipients[self._done :]:
            self._done += 1
            yield recipient._asdict()

    def _with_contacts(self, recipients: list[Recipient]) -> Iterator[Reply]:
        """An export has no ids. One listing of the contacts finds a thousand a request, and can stop anywhere."""
        by_address: dict[str, list[Recipient]] = defaultdict(list)
        for recipient in recipients:
            by_address[recipient.email].append(recipient)
        pager = contact_pager(self._brevo)
        pager.position = self._before_contact
        for page in pager.pages():
            self._before_contact = pager.position
            for contact in page:
                for recipient in by_address.get((contact.get("email") or "").lower(), [])[self._done_of_contact :]:
                    self._done += 1
                    self._done_of_contact += 1
                    yield recipient._asdict() | {"contact_id": contact["id"], "contact": contact}
                self._before_contact = self._before_contact.after([contact])
                self._done_of_contact = 0
            if self._done >= len(recipients):
                return
        self._left_out = len(recipients) - self._done

    def _read_exports(self) -> list[Recipient]:
        context = self._brevo.context
        for campaign in self._campaigns[len(self._processes) :]:
            self._processes.append(self._start_export(campaign))
        for process in self._processes[len(self._addresses) :]:
            self._addresses.append(context.seal(self._wait_for(process)))
        recipients = []
        for campaign, address in zip(self._campaigns, self._addresses, strict=True):
            recipients += _parse(campaign, self._files.fetch(context.unseal(address)))
        return recipients

    def _start_export(self, campaign_id: int) -> int:
        path = f"/emailCampaigns/{campaign_id}"
        campaign = self._brevo.find(path, statistics="globalStats")
        if not campaign:
            raise Refusal("not_found", f"campaignId: Brevo has no campaign {campaign_id}. Query `campaigns` for ids.")
        if campaign.get("status") in _NEVER_SENT:
            raise invalid(f"campaignId: campaign {campaign_id} has not been sent, so it has no recipients yet.")
        return int(self._brevo.send("POST", f"{path}/exportRecipients", {"recipientsType": "all"})["processId"])

    def _wait_for(self, process_id: int) -> str:
        seconds = FIRST_WAIT_SECONDS
        while True:
            process = self._brevo.get(f"/processes/{process_id}")
            if process["status"] == "completed" and process.get("export_url"):
                return str(process["export_url"])
            if process["status"] in ("completed", "failed", "cancelled"):
                raise _unusable("ended without a file")
            self._brevo.context.budget.sleep(seconds)
            seconds *= 2


def _campaigns_in(request: ScanRequest) -> list[int]:
    for condition in request.filter:
        if condition.field == "campaignId" and condition.op in ("eq", "in"):
            values = condition.value if isinstance(condition.value, list) else [condition.value]
            if len(values) <= MOST_CAMPAIGNS and all(str(value).isdecimal() for value in values):
                return sorted({int(str(value)) for value in values})
    raise invalid(
        'filter: campaign_recipients needs a campaign, as {"field": "campaignId", "value": 12}, '
        f"or up to {MOST_CAMPAIGNS} with `in`."
    )


def _parse(campaign_id: int, content: bytes) -> list[Recipient]:
    """A column that is missing must not be read as "nobody opened it"."""
    text = content.decode("utf-8-sig", errors="replace")
    delimiter = ";" if ";" in text.partition("\n")[0] else ","
    try:
        rows = filter(None, csv.reader(io.StringIO(text, newline=""), delimiter=delimiter))
        header = [name.strip().lower() for name in next(rows, [])]
        if lacking := [name for name in _COLUMNS if name.lower() not in header]:
            raise _unusable(f"has no column {lacking[0]}")
        places = [header.index(name.lower()) for name in _COLUMNS]
        return [_recipient(campaign_id, [row[place].strip() for place in places]) for row in rows]
    except (csv.Error, IndexError):
        raise _unusable("is cut or malformed") from None


def _recipient(campaign_id: int, cells: list[str]) -> Recipient:
    email, delivered_at, opened_at, clicks, hard_bounce_at, soft_bounce_at, unsubscribed_at = cells
    clicked = clicks not in ("", "0")
    return Recipient(
        campaignId=campaign_id,
        email=email.lower(),
        delivered=bool(delivered_at),
        opened=bool(opened_at) or clicked,  # Someone who blocks images is seen only when they click.
        clicked=clicked,
        bounced=bool(hard_bounce_at or soft_bounce_at),
        hardBounced=bool(hard_bounce_at),
        unsubscribed=bool(unsubscribed_at),
    )


def _unusable(what: str) -> ProviderError:
    message = f"Brevo's export of the recipients {what}. Start the query again."
    return ProviderError(Fault.CONNECTION, message, reason="export_failed")
