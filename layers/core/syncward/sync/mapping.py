"""From a source's rows to a destination's values, in two steps.

Shaping is cheap and works on whole columns; its result is what gets digested. Converting and validating is slow,
and is done only for the records whose digest has changed.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import repeat
from typing import Any

import orjson

from syncward.connectors.contract import ADDRESS_FIELD, Consent, Destination, FieldSpec, Page
from syncward.connectors.conversion import Converter, converter
from syncward.core.definition import FieldRule, SyncDefinition
from syncward.core.digests import Digests
from syncward.core.errors import BadValue, invalid, suggest
from syncward.core.values import comparable, is_blank, to_text

MOST_VALUE_CHARACTERS = 100_000

_CONVERSION_SETTINGS = {"type", "date_format", "decimal", "country", "clear", "write", "on_invalid"}
_BLANK = re.compile(rb'null|""')


@dataclass(slots=True)
class Shaped:
    """One page, by row."""

    keys: list[bytes]
    digests: list[bytes]
    rows: list[tuple[Any, ...]]  # A value for each destination field.
    consents: Sequence[Consent] | None
    problems: dict[int, BadValue]
    left_out: dict[int, str]  # Why: "deleted", "filtered" or "no_address".
    keyless: set[int]  # Rows that cannot be told apart by key. Theirs is made from where they are.
    encoded: list[bytes]  # What was digested.
    has_blanks: bool  # If not, no row has one.


class Mapping:
    def __init__(self, definition: SyncDefinition, digests: Digests, destination: Destination) -> None:
        self._definition = definition
        self._digests = digests
        self._destination = destination
        self._rules = definition.fields
        self.names = list(self._rules)
        self.address_at = self.names.index(ADDRESS_FIELD) if destination.by_address else None
        consent = definition.consent
        read = [
            definition.key,
            *(source for rule in self._rules.values() for source in rule.sources),
            *([consent.field] if consent and consent.field else []),
            *(condition.field for condition in definition.filter),
        ]
        self.source_fields = list(dict.fromkeys(read))
        self._tests = [(condition.field, condition.compile()) for condition in definition.filter]
        self._keyed_by_address = destination.by_address and self._rules[ADDRESS_FIELD].sources == [definition.key]
        source = definition.source
        # The same id in another system is another person, and must not inherit this one's contact.
        origin = [source.connection, source.table, source.object, definition.key] if destination.by_address else []
        self.keyed_by = digests.of("key", origin)
        self._values_salt = digests.of(
            "values", {name: rule.model_dump(include=_CONVERSION_SETTINGS) for name, rule in self._rules.items()}
        )
        # The order in which fields are written down must not change a record's digest.
        self._digest_order = sorted(range(len(self.names)), key=self.names.__getitem__)

    def key_of(self, source_key: object) -> str:
        return to_text(source_key).strip().lower() if self._keyed_by_address else to_text(source_key)

    def shape(self, scope: str, page: Page) -> Shaped:
        count = len(page.rows)
        columns = dict(zip(self.source_fields, zip(*page.rows, strict=True) if count else repeat(()), strict=False))
        shaped = [_shape(rule, columns, count) for rule in self._rules.values()]
        problems, left_out = dict(page.problems), dict[int, str]()
        if self.address_at is not None:
            addresses = shaped[self.address_at] = [to_text(value).strip().lower() for value in shaped[self.address_at]]
            left_out = {row: "no_address" for row, address in enumerate(addresses) if not address}
        for field, test in self._tests:
            for row, value in enumerate(columns[field]):
                try:
                    if not test(value):
                        left_out[row] = "filtered"
                except BadValue as problem:
                    problems.setdefault(row, BadValue(problem.reason, field))
        left_out |= dict.fromkeys(page.deleted, "deleted")
        for row in page.problems:  # Such a row's values prove nothing about it.
            left_out.pop(row, None)
        source_keys = columns[self._definition.key]
        is_plain = not self._keyed_by_address and set(map(type, source_keys)) <= {int, str}
        texts = list(map(str if is_plain else self.key_of, source_keys))
        keyless = {row for row, problem in problems.items() if problem.reason in ("duplicate_key", "rounded_number")}
        for row in [row for row, text in enumerate(texts) if not text] if "" in texts else ():
            problems.setdefault(row, BadValue("missing_key", self._definition.key))
            keyless.add(row)
        for row in keyless:
            texts[row] = f"\0{scope}\0{page.locators[row]}"
        consents = self._consents(columns)
        digested = [shaped[at] for at in self._digest_order] + ([consents] if consents else [])
        dumps, options = orjson.dumps, orjson.OPT_SORT_KEYS
        # The slice frees the kilobytes of spare room that orjson leaves in each result.
        encoded = [dumps(values, str, options)[1:] for values in zip(*digested, strict=True)]
        if max(map(len, encoded), default=0) > MOST_VALUE_CHARACTERS:
            self._find_oversized(shaped, problems)
        return Shaped(
            self._digests.short(self.keyed_by, map(str.encode, texts)),
            self._digests.short(self._values_salt, encoded),
            list(zip(*shaped, strict=True)),
            consents,
            problems,
            left_out,
            keyless,
            encoded,
            has_blanks=b"null" in (joined := b"".join(encoded)) or b'""' in joined,
        )

    def as_they_are(self, shaped: Shaped, row: int) -> dict[str, Any] | None:
        """The row's values, if none is blank and none needs converting. Its JSON shows that quickest."""
        if self._passes_through and not (shaped.has_blanks and _BLANK.search(shaped.encoded[row])):
            return dict(zip(self.names, shaped.rows[row]))  # noqa: B905 (the keyword costs a third of the call)
        return None

    def convert(self, row: tuple[Any, ...]) -> tuple[dict[str, Any], BadValue | None, tuple[BadValue, ...]]:
        """The values to write, the first problem that fails the record, and the fields that were dropped."""
        values: dict[str, Any] = {}
        failure, dropped = None, list[BadValue]()
        for (name, rule, spec, convert), value in zip(self.converters, row, strict=True):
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
        return values, failure, tuple(dropped)

    @cached_property
    def converters(self) -> list[tuple[str, FieldRule, FieldSpec, Converter]]:
        """Asks the destination for its fields, and refuses a mapping that does not fit them."""
        specs = self._destination.fields()
        for name in [name for name, spec in (specs or {}).items() if spec.required and name not in self._rules]:
            raise invalid(f"fields.{name}: the destination requires it. Map it.")
        converters = []
        for name, rule in self._rules.items():
            if specs is not None and name not in specs:
                hint = suggest(name, specs) or " connections_describe lists those that it has."
                if self._definition.source.object and self._definition.source.ready_made is not False:
                    hint += f" If it is from the ready-made mapping, map {rule.source!r} to another field yourself."
                raise invalid(f"fields.{name[:64]}: the destination has no such field.{hint}")
            spec = specs[name] if specs is not None else FieldSpec("any")
            if spec.type in ("any", "text") and (stated := rule.type or _implied_type(rule)):
                spec = FieldSpec(stated, required=spec.required)
            convert = converter(spec, date_format=rule.date_format, decimal=rule.decimal, country=rule.country)
            if specs is not None and specs[name].type == "text" != spec.type:
                convert = partial(_as_text, convert)
            converters.append((name, rule, spec, convert))
        return converters

    @cached_property
    def _passes_through(self) -> bool:
        return all(spec.type == "any" and not (rule.split or spec.required) for _, rule, spec, _ in self.converters)

    def _consents(self, columns: dict[str, tuple[Any, ...]]) -> list[Consent] | None:
        rule = self._definition.consent
        if not rule or not rule.field:
            return None
        meanings: dict[str, Consent] = dict.fromkeys(map(comparable, rule.subscribed), "subscribed")
        meanings |= dict.fromkeys(map(comparable, rule.withdrawn), "withdrawn")
        return [meanings.get(comparable(value), "unasked") for value in columns[rule.field]]

    def _find_oversized(self, shaped: list[Sequence[Any]], problems: dict[int, BadValue]) -> None:
        for name, column in zip(self.names, shaped, strict=True):
            for row, value in enumerate(column):
                if isinstance(value, str) and len(value) > MOST_VALUE_CHARACTERS:
                    problems.setdefault(row, BadValue("value_too_long", name))


def _implied_type(rule: FieldRule) -> Any:
    return "date" if rule.date_format else "number" if rule.decimal else "phone" if rule.country else None


def _as_text(convert: Converter, value: object) -> str:
    return to_text(convert(value))


def _shape(rule: FieldRule, columns: dict[str, tuple[Any, ...]], count: int) -> Sequence[Any]:
    column: Sequence[Any]
    if not rule.sources:
        column = [rule.value] * count
    elif len(rule.sources) == 1:
        column = columns[rule.sources[0]]
    else:
        rows = zip(*(columns[source] for source in rule.sources), strict=True)
        column = [rule.join.join(to_text(part) for part in parts if not is_blank(part)) for parts in rows]
    for step in _steps(rule):
        column = list(map(step, column))
    return column


def _steps(rule: FieldRule) -> list[Callable[[Any], Any]]:
    replacements = {comparable(found): wanted for found, wanted in (rule.map or {}).items()}

    def split(value: object) -> object:
        pieces = value if isinstance(value, list) else to_text(value).split(rule.split)
        parts = [part for piece in pieces if (part := to_text(piece).strip())]
        if not rule.part:
            return parts
        return (rule.split or "").join({"first": parts[:1], "rest": parts[1:], "last": parts[-1:]}[rule.part])

    def replace(value: object) -> object:
        return list(map(replace, value)) if isinstance(value, list) else replacements.get(comparable(value), value)

    def fill(value: object) -> object:
        return rule.default if is_blank(value) else value

    wanted = ((split, rule.split), (replace, rule.map), (fill, rule.default is not None))
    return [step for step, is_wanted in wanted if is_wanted]
