"""Everything that the simulation knows of the product's insides. No other module here imports the product.

Records are read as stored JSON, behind the faults' back, and handed on in the simulation's own terms.
"""

from contextlib import ExitStack, contextmanager
from dataclasses import replace
from logging import INFO
from typing import NamedTuple
from unittest.mock import patch

import orjson

import syncward
from syncward.config import Config
from syncward.connectors.brevo import contact_writer, directory
from syncward.connectors.files import locations
from syncward.connectors.files import source as file_source
from syncward.core.clock import Budget
from syncward.core.errors import Refusal, StoreUnavailable
from syncward.core.logs import logger
from syncward.core.models import parse
from syncward.jobs.mail import send_mail
from syncward.jobs.scheduler import tick
from syncward.jobs.worker import work
from syncward.platform.ports import MailError, Platform
from syncward.platform.store import Conflict
from syncward.proposals.decisions import Decision, decide, shown_digest
from syncward.proposals.links import person_with, request_fresh_link
from syncward.records.proposal import Input
from syncward.sandbox.brevo import BrevoSimulator
from syncward.services import Services
from syncward.sync.run import RunOptions, run_sync
from syncward.tools.dispatch import invoke
from tests.support.world import AGENT

__all__ = ["BrevoSimulator", "Conflict", "MailError", "Platform", "Refusal", "Services", "StoreUnavailable", "tick"]

PACKAGE_FILE = syncward.__file__
PARTITION_WITH_VALUES = "input"


# Constants


@contextmanager
def patched(chance, log_handler, after_search_page, needs_imports):
    """A shop of a dozen customers must still meet the routes, guards and slices that are meant for thousands."""

    def everything(source, scope, after=None, real=file_source.FileSource.everything):
        for page in real(source, scope, after):
            after_search_page(source._budget)
            yield page

    import_from = 2 if needs_imports else chance.choice((2, 100))
    with ExitStack() as stack:
        stack.enter_context(patch.object(contact_writer, "IMPORT_FROM", import_from))
        stack.enter_context(patch.object(file_source, "PAGE_ROWS", chance.choice((4, 4, 1000))))
        stack.enter_context(patch.object(file_source.FileSource, "everything", everything))
        stack.enter_context(patch.object(directory, "FEW_REQUESTS", chance.choice((1, 3))))
        stack.enter_context(patch.object(locations, "_version_of", _version_without_ctime))
        stack.enter_context(patch.multiple(logger, handlers=[log_handler], propagate=False, level=INFO, _cache={}))
        yield


def _version_without_ctime(stat, real=locations._version_of):
    """A file's ctime is the real clock's, and so would differ when a seed is replayed."""
    return locations.Version(real(stat).tag.rpartition("-")[0], 0, stat.st_mtime)


def file_version(folder, name):
    """As a stored position names it."""
    return _version_without_ctime((folder / name).stat()).tag


# Entry points


def parse_config(settings):
    return parse(Config, settings)


def call_tool(services, tool, arguments):
    return invoke(lambda: services, tool, AGENT, arguments)


def do_job(services, job, seconds):
    if job["kind"] == "mail":
        send_mail(services, job)
    else:
        work(services, job, Budget(services.clock, seconds))


def run_by_hand(services, name, after_a_page):
    """As the command line does, in its own process."""
    runtime = services.runtime(Budget(services.clock, 300))
    run_sync(runtime, services.syncs.get(name), "cli", RunOptions(on_progress=lambda _: after_a_page()))


def log_entry(record):
    """Whether it reports an unexpected error, and its text."""
    return record.getMessage() == "crash", repr(record.fields)


def approver_of(services, token):
    person = person_with(services.proposals, services.config, token)
    return person if person in services.config.approvers else None


def ask_for_a_fresh_link(services):
    request_fresh_link(services.proposals, None)


class ApprovalPage:
    """What an approver sees of one proposal, and the form on it."""

    def __init__(self, services, proposal_id):
        proposal = services.proposals.get(proposal_id)
        stored = services.table.get(Input, proposal_id)
        self.status = proposal.status
        self.input = stored.input if stored else None
        self._services = services
        self._id = proposal_id
        self._digest = shown_digest(services.proposals, proposal, stored) if stored else None

    def submit(self, approver, verdict):
        services = self._services
        decide(services.proposals, services.config, self._id, Decision(approver, verdict, self._digest))


# Stored records


class Lease(NamedTuple):
    sync: str
    generation: int
    token: str | None  # None once released.
    expires_at: float
    completed: str | None  # Once released: "run" or "plan", if that work reached its end.


class Position(NamedTuple):
    file: str
    version: str
    rows_passed: int | None  # None for the whole file.


class Cursor(NamedTuple):
    sync: str
    positions: list[Position]
    held_removals: int


class Plan(NamedTuple):
    id: str
    sync: str
    status: str


class Proposal(NamedTuple):
    id: str
    target: str  # A sync's name, or a connection's.
    action: str
    status: str
    number: int
    depends_on: list[str]
    history: list


def _lease(body):
    last = body["runs"][0] if body["runs"] else {}
    completed = last["kind"] if last.get("outcome") == "complete" else None
    return Lease(body["key"], body["generation"], body["token"], body["expires_at"], completed)


def _cursor(body):
    positions = []
    for file, state in body["scopes"].items():
        if bookmark := state["position"]:
            rows_passed = None if bookmark["done"] else int(bookmark["after"][0]) - 1  # The header is line 1.
            positions.append(Position(file, bookmark["version"], rows_passed))
    return Cursor(body["key"], positions, (body["held_removals"] or {}).get("count", 0))


def _plan(body):
    return Plan(body["key"], body["sync"], body["status"])


def _proposal(body):
    names = ("key", "target", "action", "status", "number", "depends_on", "history")
    return Proposal(*(body[name] for name in names))


_READERS = {"lease": _lease, "cursor": _cursor, "plan": _plan, "proposal": _proposal}


def _stored(store, partition, key):
    row = store.rows.get(partition, {}).get(key)
    return orjson.loads(row.body) if row else None


def change_in(store, write):
    """The record before and after a write that is about to be committed. Both are None if no check needs it."""
    read = _READERS.get(write.partition)
    is_mail_lease = write.key.startswith("~")
    if not (read and write.row) or is_mail_lease:
        return None, None
    before, after = _stored(store, write.partition, write.key), orjson.loads(write.row.body)
    record = read(after)
    if write.partition == "lease" and before and before["runs"] == after["runs"]:
        record = record._replace(completed=None)  # The newest summary is an earlier holder's.
    return before and read(before), record


def input_of(store, proposal_id):
    stored = _stored(store, "input", proposal_id)
    return stored["input"] if stored else None


def edit_input(store, proposal_id, edit):
    """Change a proposal's stored input, as text."""
    rows = store.rows["input"]
    if row := rows.get(proposal_id):
        rows[proposal_id] = replace(row, body=edit(row.body))
