"""Convert: give the changed records' values the types that the destination declares. This is the slow step."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property, partial
from itertools import repeat
from typing import Any, NamedTuple

from syncward.connectors.conversion import Converter, converter
from syncward.connectors.destinations import ADDRESS_FIELD, Destination, FieldSpec
from syncward.core.definition import FieldRule
from syncward.core.digests import Digests
from syncward.core.errors import BadValue, Refusal, invalid, suggest
from syncward.core.values import is_blank, to_text
from syncward.records.entries import NO_ADDRESS, Entry
from syncward.sync.catalog import Sync
from syncward.sync.mapping import MappedPage
from syncward.sync.steps.compare import Compared
from syncward.sync.values import Candidate, Decision

_BIRTHDAY = re.compile(r"birth|naissance|geburt|geboorte|nacimiento|nascita|\bdob\b", re.IGNORECASE)
_BLANK = re.compile(rb'null|""')


class FieldConversion(NamedTuple):
    name: str
    rule: FieldRule
    spec: FieldSpec
    convert: Converter


class Converted(NamedTuple):
    values: dict[str, Any]
    problem: BadValue | None  # The first that fails the record.
    dropped: tuple[BadValue, ...]


class Conversion:
    def __init__(self, sync: Sync, digests: Digests, destination: Destination, now: float) -> None:
        self._this_year = datetime.fromtimestamp(now, UTC).year
        self._sync = sync
        self._digests = digests
        self._destination = destination
        self._names = list(sync.definition.fields)
        self._people = sync.destination.takes_people
        self._sms_field = sync.destination.sms_field

    def convert(self, page: MappedPage, compared: Compared, scope: bytes) -> tuple[list[Candidate], list[Decision]]:
        """The records that go on, and those that have failed here."""
        plain, others = self._split(page, compared)
        candidates = self._as_they_are(page, plain, scope)
        failures: list[Decision] = []
        going_on: set[int] = set()
        for row in others:
            record = self._candidate(page, row, compared.changed[row], scope)
            if row in compared.to_reconcile:
                record = record.replace(purpose="reconcile")
            if record.problem and (row in page.problems or not _problem_may_not_matter(record)):
                failures.append(Decision("failed", record))
            else:
                going_on.add(row)
                candidates.append(record)
        if plain and others:
            order = {page.keys[row]: row for row in compared.changed}
            candidates.sort(key=lambda record: order[record.key])
        for row, known in compared.consent_due.items():
            record = self._candidate(page, row, known, scope)
            candidates += _for_consent_alone(record, goes_on=row in going_on)
        return candidates, failures

    def convert_row(self, row: tuple[Any, ...], without: str | None = None) -> Converted:
        values: dict[str, Any] = {}
        failure = None
        dropped: list[BadValue] = []
        for (name, rule, spec, convert), value in zip(self.fields, row, strict=True):
            if name == without:
                continue
            try:
                if not is_blank(value):
                    values[name] = convert(value)
                elif spec.required:
                    raise BadValue("missing_value")
                elif rule.clear:
                    values[name] = None
            except BadValue as problem:
                if rule.on_invalid == "drop" and not spec.required:
                    dropped.append(BadValue(problem.reason, name))
                else:
                    failure = failure or BadValue(problem.reason, name)
        return Converted(values, failure, tuple(dropped))

    @cached_property
    def fields(self) -> list[FieldConversion]:
        """Asks the destination for its fields, and refuses a mapping that does not fit them."""
        rules = self._sync.definition.fields
        specs = self._destination.fields()
        if specs is None:
            specs = dict.fromkeys(rules, FieldSpec("any"))
        if self._people:  # Whatever the connector declares, a person is matched by a valid address.
            specs = specs | {ADDRESS_FIELD: FieldSpec("email", required=True)}
        for name, spec in specs.items():
            if spec.required and name not in rules:
                raise invalid(f"fields.{name}: the destination requires it. Map it.")
        if missing := [name for name in rules if name not in specs]:
            raise self._no_such_field(missing, specs)
        for name in (name for name, rule in rules.items() if rule.write == "add" and specs[name].type != "list"):
            raise invalid(f'fields.{name}: only a multiple-choice field takes `write = "add"`.')
        return [
            FieldConversion(name, rule, specs[name], _converter(name, rule, specs[name], self._this_year))
            for name, rule in rules.items()
        ]

    def _split(self, page: MappedPage, compared: Compared) -> tuple[dict[int, Entry | None], Collection[int]]:
        """The rows that need no converting, and the rest. If no field has a type, only a blank or a problem does."""
        changed = compared.changed
        if not changed or not self._passes_through:
            return {}, changed
        if not (page.has_blanks or page.problems):
            return changed, ()
        # A row's JSON is the quickest place to look for a blank.
        others = dict.fromkeys(row for row in changed if row in page.problems or _BLANK.search(page.encoded[row]))
        return {row: known for row, known in changed.items() if row not in others}, others

    def _as_they_are(self, page: MappedPage, rows: dict[int, Entry | None], scope: bytes) -> list[Candidate]:
        """A column at a time, since every record of a large load may come this way."""
        keys = map(page.keys.__getitem__, rows)
        digests = map(page.digests.__getitem__, rows)
        locators = map(page.locators.__getitem__, rows)
        blank = dict.fromkeys(self._names)
        values = [blank.copy() for _ in rows]  # A copy has its full size at once, and need not grow.
        for name, column in zip(self._names, zip(*map(page.rows.__getitem__, rows), strict=True), strict=False):
            for record, value in zip(values, column, strict=True):
                record[name] = value
        return list(map(Candidate, keys, digests, locators, repeat(scope), rows.values(), values))

    def convert_allowed(self, page: MappedPage, row: int) -> Converted:
        """Only a subscriber's SMS number is written, so nobody else's can fail their record."""
        is_allowed = page.sms_consent_of(row) == "subscribed"
        return self.convert_row(page.rows[row], without=None if is_allowed else self._sms_field)

    def _candidate(self, page: MappedPage, row: int, known: Entry | None, scope: bytes) -> Candidate:
        values, problem, dropped = self.convert_allowed(page, row)
        key, digest, locator = page.keys[row], page.digests[row], page.locators[row]
        problem = page.problems.get(row) or problem
        if not self._people:
            return Candidate(key, digest, locator, scope, known, values, problem, dropped)
        return Candidate(
            *(key, digest, locator, scope, known, values, problem, dropped),
            address=self._digests.address(values[ADDRESS_FIELD]) if ADDRESS_FIELD in values else NO_ADDRESS,
            consent=page.consent_of(row),
            sms_consent=page.sms_consent_of(row),
            number=self._number_in(page.rows[row], values) if known else None,
            withdrawal_key=page.withdrawal_key(row),
            lists=page.lists[row] if page.lists else (),
        )

    def _number_in(self, row: tuple[Any, ...], values: dict[str, Any]) -> object:
        name = self._sms_field
        if name in values or name not in self._names:
            return values.get(name or "")
        at = self._names.index(name)
        with suppress(BadValue):
            return None if is_blank(row[at]) else self.fields[at].convert(row[at])
        return None

    @cached_property
    def _passes_through(self) -> bool:
        return all(_takes_anything(field.rule, field.spec) for field in self.fields)

    def _no_such_field(self, names: list[str], specs: dict[str, FieldSpec]) -> Refusal:
        name, *others = names
        hint = suggest(name, specs) or " connections_describe lists those that it has."
        if name not in self._sync.written.fields:
            source = self._sync.definition.fields[name].source
            hint += f" If it is from the ready-made mapping, map {source!r} to another field yourself."
        if others:
            hint += f" It also lacks {', '.join(other[:64] for other in others)}."
        return invalid(f"fields.{name[:64]}: the destination has no such field.{hint}")


def _problem_may_not_matter(record: Candidate) -> bool:
    """A bad value does not matter if no contact is to be made."""
    assert record.problem
    return record.consent == "unasked" and record.problem.field != ADDRESS_FIELD


def _for_consent_alone(record: Candidate, *, goes_on: bool) -> list[Candidate]:
    """A candidate for each contact that the row's consent concerns, and that the row itself will not reach."""
    known = record.known
    has_contact = known is not None and known.may_have_contact
    address = {name: value for name, value in record.values.items() if name == ADDRESS_FIELD}
    alone = record.replace(purpose="consent", values=address, problem=None, dropped=())
    candidates = [alone] if has_contact and not goes_on else []
    is_reached = known.address == record.address if known and has_contact else goes_on
    if address and record.withdrawn_channels and not is_reached:
        candidates.append(alone.replace(known=None))
    return candidates


def _takes_anything(rule: FieldRule, spec: FieldSpec) -> bool:
    return spec.type == "any" and not (spec.required or spec.normalise or rule.split or _stated_type(rule))


def _converter(name: str, rule: FieldRule, spec: FieldSpec, this_year: int) -> Converter:
    past = rule.past or bool(_BIRTHDAY.search(" ".join([name, *rule.sources])))
    stated = _stated_type(rule) if spec.type in ("any", "text") else None
    wanted = FieldSpec(stated) if stated else spec
    convert = converter(
        wanted,
        date_format=rule.date_format,
        decimal=rule.decimal,
        country=rule.country,
        this_year=this_year,
        past=past,
    )
    if spec.type == "text" and wanted.type != "text":
        convert = partial(_then, convert, to_text)
    if spec.normalise:
        convert = partial(_then, convert, spec.normalise)
    return convert


def _stated_type(rule: FieldRule) -> Any:
    implied = {"date": rule.date_format, "number": rule.decimal, "phone": rule.country}
    return rule.type or next((name for name, setting in implied.items() if setting), None)


def _then(first: Converter, second: Converter, value: object) -> object:
    return second(first(value))
