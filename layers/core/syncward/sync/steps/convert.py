"""Convert: give the changed records' values the types that the destination declares. This is the slow step."""

import re
from collections.abc import Collection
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
    def __init__(self, sync: Sync, digests: Digests, destination: Destination) -> None:
        self._sync = sync
        self._digests = digests
        self._destination = destination
        self._names = list(sync.definition.fields)
        self._people = sync.destination.takes_people

    def convert(self, page: MappedPage, compared: Compared, scope: bytes) -> tuple[list[Candidate], list[Decision]]:
        """The records that go on, and those that have failed here."""
        plain, others = self._split(page, compared)
        candidates = self._as_they_are(page, plain, scope)
        failures: list[Decision] = []
        for row in others:
            record = self._candidate(page, row, compared, scope)
            if record.problem and not _goes_on_regardless(record, row_is_sound=row not in page.problems):
                failures.append(Decision("failed", record))
            else:
                candidates.append(record)
        if plain and others:
            order = {page.keys[row]: row for row in compared.changed}
            candidates.sort(key=lambda record: order[record.key])
        return candidates, failures

    def convert_row(self, row: tuple[Any, ...]) -> Converted:
        values: dict[str, Any] = {}
        failure = None
        dropped: list[BadValue] = []
        for (name, rule, spec, convert), value in zip(self.fields, row, strict=True):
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
        for name in rules:
            if name not in specs:
                raise self._no_such_field(name, specs)
        return [FieldConversion(name, rule, specs[name], _converter(rule, specs[name])) for name, rule in rules.items()]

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
        values = map(dict, map(zip, repeat(self._names), map(page.rows.__getitem__, rows)))
        return list(map(Candidate, keys, digests, locators, repeat(scope), rows.values(), values))

    def _candidate(self, page: MappedPage, row: int, compared: Compared, scope: bytes) -> Candidate:
        values, problem, dropped = self.convert_row(page.rows[row])
        has_address = self._people and ADDRESS_FIELD in values
        return Candidate(
            key=page.keys[row],
            digest=page.digests[row],
            locator=page.locators[row],
            scope=scope,
            known=compared.changed[row],
            values=values,
            consent=page.consent_of(row),
            address=self._digests.address(values[ADDRESS_FIELD]) if has_address else NO_ADDRESS,
            problem=page.problems.get(row) or problem,
            dropped=dropped,
            purpose="reconcile" if row in compared.to_reconcile else "change",
        )

    @cached_property
    def _passes_through(self) -> bool:
        return all(_takes_anything(field.rule, field.spec) for field in self.fields)

    def _no_such_field(self, name: str, specs: dict[str, FieldSpec]) -> Refusal:
        hint = suggest(name, specs) or " connections_describe lists those that it has."
        if name not in self._sync.written.fields:
            source = self._sync.definition.fields[name].source
            hint += f" If it is from the ready-made mapping, map {source!r} to another field yourself."
        return invalid(f"fields.{name[:64]}: the destination has no such field.{hint}")


def _goes_on_regardless(record: Candidate, row_is_sound: bool) -> bool:
    """A withdrawal is honoured whatever else is wrong, and a bad value does not matter if no contact is to be made."""
    assert record.problem
    can_be_found = ADDRESS_FIELD in record.values or bool(record.known and record.known.destination_id)
    may_not_matter = record.consent == "unasked" and row_is_sound and record.problem.field != ADDRESS_FIELD
    return can_be_found and (record.consent == "withdrawn" or may_not_matter)


def _takes_anything(rule: FieldRule, spec: FieldSpec) -> bool:
    return spec.type == "any" and not (spec.required or spec.normalise or rule.split or _stated_type(rule))


def _converter(rule: FieldRule, spec: FieldSpec) -> Converter:
    stated = _stated_type(rule) if spec.type in ("any", "text") else None
    wanted = FieldSpec(stated) if stated else spec
    convert = converter(wanted, date_format=rule.date_format, decimal=rule.decimal, country=rule.country)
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
