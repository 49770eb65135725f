"""One installation with a simulated Brevo, an export, an agent and an approver, on a virtual clock."""

import csv
import email
import email.policy
import os
import re
from contextlib import contextmanager
from dataclasses import replace

import httpx
import pytest
from starlette.applications import Starlette
from starlette.testclient import TestClient

from syncward.config import Config
from syncward.core.callers import AGENT_PERMISSIONS, Caller
from syncward.core.clock import Budget
from syncward.core.errors import Refusal
from syncward.core.models import parse
from syncward.jobs.mail import send_mail
from syncward.jobs.scheduler import tick
from syncward.jobs.worker import work
from syncward.records.cursor import Cursor
from syncward.sandbox.brevo import BrevoSimulator
from syncward.services import Services
from syncward.sync.run import RunOptions, run_sync
from syncward.tools import dispatch
from syncward.tools.tool import Call
from syncward.web.approvals import approval_routes

AGENT = Caller("agent", list(AGENT_PERMISSIONS))
APPROVER = "ops@shop.example"

EMAIL = {
    "sender": {"email": "shop@shop.example"},
    "to": [{"email": "mira@example.com"}],
    "subject": "Your parcel",
    "htmlContent": "<p>It is on its way.</p>",
}
SMS = {"sender": "Shop", "recipient": "+33639980001", "content": "Your parcel is on its way."}


class Crash(BaseException):
    """The process dies here. Nothing catches it, so nothing more is stored."""


def crashing(work, *arguments, **options):
    with pytest.raises(Crash):
        work(*arguments, **options)


def refusal_of(work, *arguments, **options):
    with pytest.raises(Refusal) as raised:
        work(*arguments, **options)
    return raised.value


def customer(number, **changes):
    row = {"id": number, "Email": f"person{number}@example.com", "Name": f"Name{number}", "City": "Lyon"}
    return row | {"Consent": "yes"} | changes


def customers(count, start=1):
    return [customer(number) for number in range(start, start + count)]


def base_config():
    return {
        "approvers": [APPROVER],
        "connections": {
            "brevo": {"type": "brevo", "api_key": "env:BREVO_API_KEY", "base_url": "https://brevo.test/v3"},
            "exports": {"type": "files", "url": "exports"},
        },
        "syncs": {
            "customers": {
                "source": {"connection": "exports", "path": "customers.csv"},
                "destination": {"connection": "brevo", "object": "contacts", "list_id": 2},
                "key": "id",
                "consent": {"field": "Consent", "subscribed": ["yes"], "withdrawn": ["withdrawn"]},
                "fields": {"email": "Email", "FIRSTNAME": "Name", "CITY": "City"},
            }
        },
    }


class World:
    """Change `config` (or `sync`, its one sync) at any time. Every call starts from the store, as on Lambda."""

    def __init__(self, platform, **simulator):
        self.clock = platform.clock
        self.brevo = BrevoSimulator(now=self.clock.now, **simulator)
        self.brevo.ecommerce = True
        self.hosts = {"brevo.test": lambda request: self.brevo.handle(request)}
        self.on_request = None  # Called with each provider request, and a function that carries it out.
        client = httpx.Client(transport=httpx.MockTransport(self._route))
        self.platform = replace(platform, http=lambda: client)
        self.config = base_config()
        self.sync = self.config["syncs"]["customers"]
        self.exports = platform.folder / "exports"
        self.exports.mkdir(exist_ok=True)
        self.browser = TestClient(Starlette(routes=approval_routes(self.services)))

    def services(self):
        return Services(self.platform, parse(Config, self.config))

    @property
    def table(self):
        return self.services().table

    def cursor(self, name="customers"):
        return self.table.get(Cursor, name)

    def export(self, rows, name="customers.csv"):
        path = self.exports / name
        path.parent.mkdir(exist_ok=True)
        with path.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0] if rows else customer(1)))
            writer.writeheader()
            writer.writerows(rows)
        self.touch(path)

    def touch(self, path):
        self.clock.advance(1)
        os.utime(path, (self.clock.now(), self.clock.now()))

    def call(self, tool, caller=AGENT, /, **arguments):
        """The tool's result. A refusal is raised, and so is a bug, with its traceback."""
        budget = Budget(self.clock, dispatch.CALL_SECONDS)
        return dispatch.run(tool, Call(self.services(), caller, budget), arguments)

    def refusal(self, tool, caller=AGENT, /, **arguments):
        return refusal_of(self.call, tool, caller, **arguments)

    def run(self, name="customers", seconds=float("inf"), **options):
        services = self.services()
        context = services.runtime(Budget(self.clock, seconds))
        return run_sync(context, services.syncs.get(name), "test", RunOptions(**options))

    def counts(self, name="customers", **options):
        """Run to the end, and give the counts that are not zero."""
        summary = self.run(name, **options)
        assert summary.outcome == "complete", summary.error
        return nonzero(summary.counts.model_dump())

    def plan(self, name="customers"):
        return self.call("syncs_dryRun", sync=name)

    def status(self, name="customers"):
        return self.call("syncs_status", sync=name)

    def work(self, seconds=float("inf")):
        while job := self.platform.queue.take():
            if job["kind"] == "mail":
                send_mail(self.services(), job)
            else:
                work(self.services(), job, Budget(self.clock, seconds))

    def tick(self, after=60, seconds=float("inf")):
        self.clock.advance(after)
        jobs = tick(self.services())
        self.work(seconds)
        return jobs

    def propose(self, action="contacts.upsert", content=None, **arguments):
        content = {"email": "mira@example.com"} if content is None else content
        return self.call("brevo_propose", action=action, input=content, **arguments)["proposal_id"]

    def approved(self, action="contacts.upsert", content=None, **arguments):
        proposal_id = self.propose(action, content, **arguments)
        self.decide(proposal_id)
        return proposal_id

    def control(self, action, sync="customers", **content):
        """Propose a change to a sync, have it approved, and apply it."""
        proposal = self.call("syncs_propose", sync=sync, action=action, input=content)
        if proposal["status"] == "pending":
            self.decide(proposal["proposal_id"])
        return self.call("syncs_apply", proposal_id=proposal["proposal_id"])

    def proposal(self, proposal_id):
        return self.call("proposals_get", proposal_id=proposal_id)

    def mails(self):
        paths = sorted(self.platform.mailer.folder.glob("*.eml"))
        return [email.message_from_bytes(path.read_bytes(), policy=email.policy.default) for path in paths]

    def token(self):
        """From the latest approval mail. Any of an approver's tokens opens all that waits."""
        services = self.services()
        send_mail(services, {"kind": "mail", "name": "approvals"})
        texts = [mail.get_body(("plain",)).get_content() for mail in self.mails()]
        return re.findall(r"\?token=(\w+)", "".join(texts))[-1]

    def link(self, proposal_id):
        return f"/approvals/{proposal_id}?token={self.token()}"

    def form(self, link):
        return dict(re.findall(r'type="hidden" name="(\w+)" value="(\w*)"', self.browser.get(link).text))

    def decide(self, proposal_id, decision="approve", **fields):
        link = self.link(proposal_id)
        response = self.browser.post(link, data=self.form(link) | {"confirm": "yes", "decision": decision} | fields)
        assert response.status_code == 200, response.text[-3000:]
        return response

    def contact(self, number):
        return self.brevo.contact(f"person{number}@example.com")

    def emails_in_brevo(self):
        return {contact.email for contact in self.brevo.contacts.values()}

    @property
    def writes(self):
        """Those that Brevo looked at. One that it throttled had no effect."""
        return [write for write in self.brevo.writes if write.status != 429]

    @contextmanager
    def watching(self):
        """Yields a list that afterwards holds the writes that Brevo received meanwhile."""
        seen, before = [], len(self.writes)
        yield seen
        seen += self.writes[before:]

    def at_write(self, number, happen, *, after=True):
        """Call `happen` at Brevo's nth write from now: once it has taken effect, or just before."""
        writes = 0

        def on_request(request, carry_out):
            nonlocal writes
            if request.method == "GET" or request.url.path.endswith("graphql.json"):
                return carry_out()
            is_the_one = writes + 1 == number
            response = carry_out() if after or not is_the_one else None
            if response and response.status_code == 429:  # It had no effect, and comes again.
                return response
            writes += 1
            if is_the_one:
                self.on_request = None
                happen()
            return response or carry_out()

        self.on_request = on_request

    def crash_at_write(self, number, *, after=True):
        def crash():
            raise Crash

        self.at_write(number, crash, after=after)

    def _route(self, request):
        def carry_out():
            return self.hosts[request.url.host](request)

        return self.on_request(request, carry_out) if self.on_request else carry_out()


def nonzero(counts):
    return {op: count for op, count in counts.items() if count}
