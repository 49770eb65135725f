"""Trying each connection, sync and the mail, without writing to any of them."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, Literal, NamedTuple

from syncward.config import Config
from syncward.connectors.connector import CheckResult
from syncward.connectors.destinations import ADDRESS_FIELD
from syncward.connectors.sources import Page
from syncward.core.clock import Budget
from syncward.core.definition import ConsentRule
from syncward.core.errors import OutOfTime, Refusal
from syncward.core.reasons import REASONS
from syncward.core.values import to_text
from syncward.platform.ports import MailError
from syncward.platform.smtp import SmtpMailer
from syncward.platform.webhook import post_alert, webhook_address
from syncward.proposals import mail
from syncward.records.control import Control
from syncward.runtime import Runtime
from syncward.services import Services
from syncward.sync.catalog import Sync
from syncward.sync.mapping import consents_in, fields_read_by
from syncward.sync.offers import consent_values_line
from syncward.sync.open_sync import OpenSync
from syncward.sync.pipeline import Pipeline

SECONDS_FOR_EACH = 30
RECORDS_TRIED = 100
PAGES_SEARCHED = 20  # For a record that says yes.
VALUES_SHOWN = 8
SMS_FIELD = "SMS"

Outcome = Literal["ok", "warning", "failed"]
Findings = Iterator[CheckResult]


class Check(NamedTuple):
    subject: str
    outcome: Outcome
    message: str


class _Sample(NamedTuple):
    """The start of a source."""

    scope: str
    pages: list[Page]
    warnings: list[str]


def run_checks(services: Services, send_mail: bool, *, on_aws: bool) -> Iterator[Check]:
    yield from check_connections_and_syncs(services)
    yield from check_mail(services, send_mail, on_aws=on_aws)


def check_offline(config: Config) -> Iterator[Check]:
    """For a configuration that has been read, and so is valid."""
    yield _configuration(config)
    syncs = [Sync(name, written, config) for name, written in config.syncs.items()]
    for sync in syncs:
        yield from (Check(f"sync {sync.name}, fields", *finding) for finding in _fields(sync, syncs))


def _configuration(config: Config) -> Check:
    sizes = f"Connections: {len(config.connections)}. Syncs: {len(config.syncs)}."
    return Check("configuration", "ok", f"It is valid. {sizes}")


def check_mail(services: Services, send_mail: bool, *, on_aws: bool) -> Iterator[Check]:
    """Apart from the rest, because on a stack no one function has both the mail's secrets and the providers'."""
    for outcome, message in _mail(services, send_mail, on_aws):
        yield Check("mail", outcome, message)
    if webhook := services.config.alert_webhook:
        for outcome, message in _webhook(services, webhook, send_mail):
            yield Check("alert_webhook", outcome, message)


def check_connections_and_syncs(services: Services, seconds: float = math.inf) -> Iterator[Check]:
    config, whole = services.config, Budget(services.clock, seconds)
    yield _configuration(config)
    checks: dict[str, Callable[[Runtime], Findings]] = {
        f"connection {name}": partial(_connection, services, name) for name in config.connections
    }
    syncs = services.syncs.all()
    samples: dict[str, _Sample | Refusal] = {}
    for sync, control in syncs:
        checks[f"sync {sync.name}, fields"] = partial(_fields, sync, [other for other, _ in syncs])
        checks[f"sync {sync.name}, destination"] = partial(_destination, sync)
        checks[f"sync {sync.name}, source"] = partial(_source, sync, samples)
        checks[f"sync {sync.name}, state"] = partial(_state, sync, control)
    answers: dict[str, dict[str, Any]] = {}
    for subject, check in checks.items():
        if whole.remaining() < SECONDS_FOR_EACH:
            yield Check(subject, "failed", "It was not tried, because the checks before it took all the time.")
            continue
        try:
            runtime = services.runtime(Budget(services.clock, SECONDS_FOR_EACH), read_only=True)
            for outcome, message in check(replace(runtime, answers=answers)):
                yield Check(subject, outcome, message)
        except Refusal as refusal:
            yield Check(subject, "failed", refusal.message)
        except OutOfTime:
            yield Check(subject, "failed", f"It did not answer within {SECONDS_FOR_EACH} seconds. Try again.")


def _connection(services: Services, name: str, runtime: Runtime) -> Findings:
    connection = services.config.connections[name]
    return connection.check(runtime.context_for(name, connection))


def _fields(sync: Sync, all_syncs: list[Sync], runtime: Runtime | None = None) -> Findings:
    written = _fields_written(sync)
    if written and sync.destination.takes_people and SMS_FIELD in written and not sync.definition.sms_consent:
        message = f"It writes {SMS_FIELD} with no `sms_consent`, so people who never agreed to SMS can be texted."
        yield "warning", f"{message} Add that rule, or remove the field."
    for other in all_syncs:
        if other is sync or _target(other) != _target(sync):
            continue
        theirs = _fields_written(other)
        # A rule that only fills gaps never replaces the other's value.
        if shared := [name for name, write in written.items() if write == theirs.get(name) == "always"]:
            message = (
                f"The sync {other.name!r} also writes {', '.join(shared)}. Where both have a record, the last wins."
            )
            yield "warning", f'{message} Map each field in one sync, or give the other `write = "if_empty"`.'


def _target(sync: Sync) -> tuple[str, object]:
    destination = sync.written.destination
    return destination.connection, destination.setting("object")


def _fields_written(sync: Sync) -> dict[str, str]:
    """The `write` setting of each field, apart from the one that says which record it is."""
    try:
        identifier = ADDRESS_FIELD if sync.destination.takes_people else "id"
    except Refusal:
        return {}  # Its other checks say why.
    return {name: rule.write for name, rule in sync.definition.fields.items() if name != identifier}


def _destination(sync: Sync, runtime: Runtime) -> Findings:
    fields = Pipeline(OpenSync(runtime, sync)).conversion.fields
    name = sync.destination.connection
    connection = sync.config.connections[name]
    context = runtime.context_for(name, connection, sync.name)
    yield from connection.try_destination(context, sync.destination, list(sync.definition.fields))
    list_id = sync.destination.mailing_list
    about_list = f", and list {list_id} exists" if list_id else ""
    yield "ok", f"All {len(fields)} mapped fields can be written{about_list}."


def _source(sync: Sync, samples: dict[str, _Sample | Refusal], runtime: Runtime) -> Findings:
    opened, definition = OpenSync(runtime, sync), sync.definition
    question = repr((definition.source, fields_read_by(definition), definition.consent))
    try:
        if question not in samples:
            samples[question] = _sample_of(opened)
        sample = samples[question]
        if isinstance(sample, Refusal):
            raise sample
        mapping = opened.mapping
    finally:
        opened.close()
    yield "ok", f"{sample.scope} has every field that the sync reads."
    yield from (("warning", warning) for warning in sample.warnings)
    if not sample.pages:
        yield "warning", f"{sample.scope} has no records. Check the export, or what the connection may read."
        return
    page = mapping.map(sample.scope, sample.pages[0])
    tried = [row for row in range(len(page.rows)) if row not in page.left_out]
    if not tried:
        yield "warning", f"All of the first {len(page.rows)} records are filtered out, deleted or have no address."
    try:
        conversion = Pipeline(opened).conversion
        problems = [page.problems.get(row) or conversion.convert_row(page.rows[row]).problem for row in tried]
    except Refusal:
        problems = []  # The destination's own check has said why.
    for (field, reason), count in Counter((one.field, one.reason) for one in problems if one).items():
        where = f" at {field}" if field else ""
        message = f"{count} of the first {len(tried)} records would fail{where}. {REASONS.get(reason, '')}"
        yield "failed" if all(problems) else "warning", message
    yield from _consent("consent", definition.consent, "failed", sync, sample.pages)
    # Few people agree to SMS, so finding none proves less.
    yield from _consent("sms_consent", definition.sms_consent, "warning", sync, sample.pages)


def _sample_of(opened: OpenSync) -> _Sample | Refusal:
    """One page, or as many as it takes to find someone who says yes."""
    try:
        scope = next(iter(opened.scopes), "")
        start = opened.source.begin(scope, None, None) if opened.scopes else None
        pages = []
        for page in islice(opened.source.read(scope, start, RECORDS_TRIED), PAGES_SEARCHED) if start else ():
            if not page.rows:
                continue
            pages.append(page)
            consents = opened.mapping.map(scope, page).consents
            if not consents or "subscribed" in consents or opened.runtime.budget.remaining() < SECONDS_FOR_EACH / 2:
                break
        return _Sample(scope or "The source", pages, list(opened.source.warnings()))
    except Refusal as refusal:
        return refusal


def _consent(setting: str, rule: ConsentRule | None, outcome: Outcome, sync: Sync, pages: list[Page]) -> Findings:
    if not (rule and rule.field):
        return
    column = fields_read_by(sync.definition).index(rule.field)
    values = [row[column] for page in pages for row in page.rows]
    meanings = set(consents_in(rule, {rule.field: tuple(values)}) or ())
    if "subscribed" in meanings or ("withdrawn" in meanings and rule.suppress):
        return
    if meanings == {"withdrawn"}:
        outcome = "warning"  # A file of nothing but withdrawals is of use.
    commonest = Counter(to_text(value)[:40] for value in values).most_common(VALUES_SHOWN)
    seen = consent_values_line([value for value, _ in commonest])
    yield outcome, f"None of the first {len(values):,} records says yes. {seen} Check `{setting}.subscribed`."


def _state(sync: Sync, control: Control, runtime: Runtime) -> Findings:
    if known := sum(1 for _ in OpenSync(runtime, sync).ledger):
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


def _webhook(services: Services, reference: str, send: bool) -> Findings:
    try:
        webhook_address(services.platform, reference)
        if send:
            post_alert(services.platform, reference, ["Syncward can reach you", "This is a test."])
        yield "ok", "A test was posted." if send else "It has an address. `--send-mail` posts a test to it."
    except MailError as error:
        yield "failed", f"It cannot be used ({error}). Check the address at {reference}."
