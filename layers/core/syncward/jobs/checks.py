"""Trying each connection, sync and the mail, without writing to any of them."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal, NamedTuple

from syncward.connectors.brevo.client import Brevo
from syncward.connectors.contract import Context
from syncward.connectors.registry import describe
from syncward.core.clock import Budget
from syncward.core.config import BrevoConnection, HttpConnection
from syncward.core.errors import OutOfTime, Refusal
from syncward.core.reasons import REASONS
from syncward.platform.ports import MailError
from syncward.platform.smtp import SmtpMailer
from syncward.proposals import mail
from syncward.records.cursor import Control
from syncward.services import Services
from syncward.sync.catalog import Sync
from syncward.sync.state import OpenSync

SECONDS_FOR_EACH = 30
RECORDS_TRIED = 100

Outcome = Literal["ok", "warning", "failed"]
Findings = Iterator[tuple[Outcome, str]]


class Check(NamedTuple):
    subject: str
    outcome: Outcome
    message: str


def run_checks(services: Services, send_mail: bool, *, on_aws: bool) -> Iterator[Check]:
    config = services.config
    yield Check(
        "configuration", "ok", f"It is valid. Connections: {len(config.connections)}. Syncs: {len(config.syncs)}."
    )
    checks: dict[str, Callable[[Context], Findings]] = {
        f"connection {name}": partial(_connection, services, name) for name in config.connections
    }
    for sync, control in services.syncs.all():
        checks[f"sync {sync.name}, destination"] = partial(_destination, sync)
        checks[f"sync {sync.name}, source"] = partial(_source, sync)
        checks[f"sync {sync.name}, state"] = partial(_state, sync, control)
    checks["mail"] = lambda context: _mail(services, send_mail, on_aws)
    for subject, check in checks.items():
        try:
            for outcome, message in check(services.context(Budget(services.clock, SECONDS_FOR_EACH), read_only=True)):
                yield Check(subject, outcome, message)
        except Refusal as refusal:
            yield Check(subject, "failed", refusal.message)
        except OutOfTime:
            yield Check(subject, "failed", f"It did not answer within {SECONDS_FOR_EACH} seconds. Try again.")


def _connection(services: Services, name: str, context: Context) -> Findings:
    connection = services.config.connections[name]
    if isinstance(connection, BrevoConnection):
        Brevo(context, name, connection).get("/account")
        yield "ok", "Brevo accepts the key from this IP address."
        yield (
            "warning",
            "After 30 days without a new caller, Brevo blocks unknown IP addresses by itself. Give Syncward a fixed "
            "address and authorise it under Security, Authorised IPs, or switch the blocking off there.",
        )
    elif isinstance(connection, HttpConnection):
        for reference in connection.headers.values():
            services.platform.secrets.resolve(reference)
        yield "ok", "Its secrets are set. The endpoint is not called, since any call would be a write."
    elif connection.type != "shopify":  # Its credential and scopes are tried with each sync, for the object read.
        objects, more = describe(context, services.config, name, 0)
        kind = "files" if connection.type == "files" else "tables"
        yield "ok", f"It can be read. Its {kind}: {'over ' * more}{len(objects)}."


def _destination(sync: Sync, context: Context) -> Findings:
    converters = OpenSync(context, sync).mapping.converters
    list_id = sync.definition.destination.list_id
    yield "ok", f"All {len(converters)} mapped fields can be written{f', and list {list_id} exists' * bool(list_id)}."


def _source(sync: Sync, context: Context) -> Findings:
    opened = OpenSync(context, sync)
    try:
        scope = next(iter(opened.scopes))
        start = opened.source.begin(scope, None, None)
        assert start
        shaped = opened.mapping.shape(scope, next(opened.source.read(scope, start, RECORDS_TRIED)))
        yield "ok", f"{scope} has every field that the sync reads."
        yield from (("warning", warning) for warning in opened.source.warnings())
    finally:
        opened.close()
    tried = [number for number in range(len(shaped.rows)) if number not in shaped.left_out]
    try:
        problems = [shaped.problems.get(number) or opened.mapping.convert(shaped.rows[number])[1] for number in tried]
    except Refusal:
        problems = []  # The destination's own check has said why.
    for (field, reason), count in Counter((one.field, one.reason) for one in problems if one).items():
        message = f"{count} of the first {len(tried)} records would fail{f' at {field}' * bool(field)}."
        yield "failed" if all(problems) else "warning", f"{message} {REASONS[reason]}"
    if shaped.consents and "subscribed" not in shaped.consents:
        yield "warning", "None of the first records is subscribed. Check the values in `consent.subscribed`."


def _state(sync: Sync, control: Control, context: Context) -> Findings:
    if known := sum(1 for _ in OpenSync(context, sync).ledger):
        yield "ok", f"Its ledger of {known:,} records is whole."
    if control.paused:
        yield "warning", "It is paused. `syncward status` says how to resume it."


def _mail(services: Services, send_mail: bool, on_aws: bool) -> Findings:
    config, mailer = services.config, services.platform.mailer
    if not config.approvers:
        yield "warning", 'Nobody can approve an agent\'s write. Add your address: approvers = ["you@shop.example"].'
    try:
        if isinstance(mailer, SmtpMailer):
            mailer.try_connecting()
            yield "ok", f"{config.mail.smtp_host} accepts the connection."
        elif on_aws:
            yield "ok", "It goes by SES. `--send-mail` shows whether SES delivers it."
        else:
            yield "warning", "It lands in the state folder's outbox. Before an agent uses this, set `mail.smtp_host`."
        for approver in config.approvers if send_mail else ():
            letter = mail.Letter("Syncward can reach you", ["Requests for your approval will come from this address."])
            mail.send(services.platform, config, approver, letter)
            yield "ok", f"A test mail went to {approver}."
    except MailError as error:
        yield "failed", f"It could not be sent ({error}). Check the `mail` settings, and that the sender is verified."
