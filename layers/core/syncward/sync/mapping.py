"""Map: from a source's rows to the destination's fields, and their digests.

This runs on every record, so it works on whole columns, and leaves types and validation to `convert`.
"""

from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import repeat
from operator import itemgetter
from typing import Any

import orjson

from syncward.connectors.destinations import ADDRESS_FIELD
from syncward.connectors.sources import Page
from syncward.core.definition import ConsentRule, FieldRule, SyncDefinition
from syncward.core.digests import Digests
from syncward.core.errors import BadValue
from syncward.core.filters import Requirement
from syncward.core.values import comparable, is_blank, items_in, to_text
from syncward.records.people import Channel
from syncward.sync.values import NO_KEY, Consent

MAX_VALUE_CHARACTERS = 100_000
CONSENT_VALUES_SHOWN = 8

_CONVERSION_SETTINGS = {"type", "date_format", "decimal", "country", "clear", "write", "on_invalid"}

Columns = dict[str, tuple[Any, ...]]
Tests = list[tuple[list[str], Callable[..., bool]]]  # Each takes a value for each of its fields.


@dataclass(frozen=True)
class MappedPage:
    """Each list and dictionary is by row."""

    scope: str
    keys: list[bytes]
    digests: list[bytes]
    locators: Sequence[object]
    rows: list[tuple[Any, ...]]  # A value for each destination field.
    consents: Sequence[Consent] | None
    sms_consents: Sequence[Consent] | None
    lists: Sequence[tuple[str, ...]] | None  # Those whose filter the row passes.
    problems: dict[int, BadValue]
    unreadable: Container[int]  # Rows that the source itself found fault with. Their values prove nothing.
    left_out: dict[int, str]  # Why: "deleted", "filtered" or "no_address".
    keyless: set[int]  # Rows that cannot be told apart by key. Theirs is made from where they are.
    baseline: bool
    encoded: list[bytes]  # What was digested.
    size: int  # Of that, in bytes.
    has_blanks: bool  # False means that no row has one.

    def consent_of(self, row: int) -> Consent:
        return self.consents[row] if self.consents else "subscribed"

    def sms_consent_of(self, row: int) -> Consent:
        return self.sms_consents[row] if self.sms_consents else "subscribed"

    def states_consent(self, channel: Channel) -> bool:
        """False if everyone is only assumed to have said yes."""
        return bool(self.consents if channel is Channel.EMAIL else self.sms_consents)

    def is_live(self, row: int) -> bool:
        return self.left_out.get(row) not in ("deleted", "filtered")

    def withdrawal_key(self, row: int) -> bytes:
        return NO_KEY if row in self.keyless else self.keys[row]


class Mapping:
    def __init__(self, definition: SyncDefinition, digests: Digests, key_salt: str, *, people: bool) -> None:
        self._definition = definition
        self._digests = digests
        self._rules = definition.fields
        self._names = list(self._rules)
        self.address_at = self._names.index(ADDRESS_FIELD) if people else None
        self.source_fields = fields_read_by(definition)
        self._tests = _compiled(definition.filter)
        self._list_tests = {str(rule.id): _compiled(rule.filter) for rule in definition.lists}
        self._keyed_by_address = people and is_keyed_by_address(definition)
        self.keyed_by = key_salt
        self.unknown_consents: dict[str, None] = {}  # The first few, for a person. They are never stored.
        conversions = {name: rule.model_dump(include=_CONVERSION_SETTINGS) for name, rule in self._rules.items()}
        for name in (name for name, rule in self._rules.items() if rule.past):  # Only then, so no older digest changes.
            conversions[name]["past"] = True
        self._values_salt = digests.of("values", conversions)
        # The order in which fields are written down must not change a record's digest.
        self._digest_order = sorted(range(len(self._names)), key=self._names.__getitem__)

    def key_text(self, source_key: object) -> str:
        text = to_text(source_key)
        return text.strip().lower() if self._keyed_by_address else text

    def key_digest(self, source_key: object) -> bytes:
        return self._digests.short_of_text(self.keyed_by, self.key_text(source_key))

    def map(self, scope: str, page: Page) -> MappedPage:
        count = len(page.rows)
        source_columns = zip(*page.rows, strict=True) if count else [()] * len(self.source_fields)
        columns = dict(zip(self.source_fields, source_columns, strict=False))
        mapped = [_map_field(rule, columns, count) for rule in self._rules.values()]
        if self.address_at is not None:
            mapped[self.address_at] = list(map(str.lower, map(str.strip, _texts(mapped[self.address_at]))))
        problems = dict(page.problems)
        left_out = self._left_out(page, columns, mapped, problems)
        key_texts, keyless = self._key_texts(scope, page, columns, problems)
        consents = consents_in(self._definition.consent, columns)
        if consents and "subscribed" not in consents:
            self._keep_unknown_consents(consents, columns)
        sms_consents = consents_in(self._definition.sms_consent, columns)
        lists = self._lists_in(columns, count, problems) if self._list_tests else None
        try:
            encoded = self._encode(mapped, consents, sms_consents, lists)
            if b"[" in (joined := b"".join(encoded)) or b"{" in joined:
                orjson.dumps([[mapped]], str)  # A request nests each value a little deeper than its digest does.
        except orjson.JSONEncodeError:
            mapped = self._without_what_json_cannot_hold(mapped, problems)
            encoded = self._encode(mapped, consents, sms_consents, lists)
            joined = b"".join(encoded)
        if len(joined) > MAX_VALUE_CHARACTERS and max(map(len, encoded)) > MAX_VALUE_CHARACTERS:
            self._find_oversized(mapped, problems)
        return MappedPage(
            scope=scope,
            keys=self._digests.short(self.keyed_by, map(str.encode, key_texts)),
            digests=self._digests.short(self._values_salt, encoded),
            locators=page.locators,
            rows=list(zip(*mapped, strict=True)),
            consents=consents,
            sms_consents=sms_consents,
            lists=lists,
            problems=problems,
            unreadable=page.problems,
            left_out=left_out,
            keyless=keyless,
            baseline=page.baseline,
            encoded=encoded,
            size=len(joined),
            has_blanks=b"null" in joined or b'""' in joined,
        )

    def _keep_unknown_consents(self, consents: list[Consent], columns: Columns) -> None:
        assert self._definition.consent
        for consent, value in zip(consents, columns[self._definition.consent.field], strict=True):
            if len(self.unknown_consents) >= CONSENT_VALUES_SHOWN:
                return
            if consent == "unasked":
                self.unknown_consents[to_text(value)[:40]] = None

    def _left_out(
        self, page: Page, columns: Columns, mapped: list[Sequence[Any]], problems: dict[int, BadValue]
    ) -> dict[int, str]:
        """A value that the filter cannot read is added to `problems`."""
        left_out: dict[int, str] = {}
        if self.address_at is not None:
            left_out = {row: "no_address" for row, address in enumerate(mapped[self.address_at]) if not address}
        left_out |= dict.fromkeys(_rows_failing(self._tests, columns, problems), "filtered")
        left_out |= dict.fromkeys(page.deleted, "deleted")
        for row in page.problems:  # Such a row's values prove nothing about it.
            left_out.pop(row, None)
        return left_out

    def _lists_in(self, columns: Columns, count: int, problems: dict[int, BadValue]) -> list[tuple[str, ...]]:
        failing = {name: set(_rows_failing(tests, columns, problems)) for name, tests in self._list_tests.items()}
        return [tuple(name for name in sorted(failing) if row not in failing[name]) for row in range(count)]

    def _key_texts(
        self, scope: str, page: Page, columns: Columns, problems: dict[int, BadValue]
    ) -> tuple[list[str], set[int]]:
        """Each row's key, and the rows that have no usable one. An empty key is added to `problems`."""
        source_keys = columns[self._definition.key]
        is_plain = not self._keyed_by_address and set(map(type, source_keys)) <= {int, str}
        texts = list(map(str if is_plain else self.key_text, source_keys))
        keyless = {row for row, problem in problems.items() if problem.reason in ("duplicate_key", "rounded_number")}
        if "" in texts:
            for row in (row for row, text in enumerate(texts) if not text):
                problems.setdefault(row, BadValue("missing_key", self._definition.key))
                keyless.add(row)
        for row in keyless:
            texts[row] = f"\0{scope}\0{page.locators[row]}"
        return texts, keyless

    def _encode(self, mapped: list[Sequence[Any]], *others: Sequence[object] | None) -> list[bytes]:
        digested = [mapped[at] for at in self._digest_order]
        digested += filter(None, others)
        encoded = map(orjson.dumps, zip(*digested, strict=True), repeat(str), repeat(orjson.OPT_SORT_KEYS))
        # The slice frees the kilobytes of spare room that orjson leaves in each result.
        return list(map(itemgetter(slice(1, None)), encoded))

    def _without_what_json_cannot_hold(
        self, mapped: list[Sequence[Any]], problems: dict[int, BadValue]
    ) -> list[Sequence[Any]]:
        """Each such value fails its own record."""
        columns = [list(column) for column in mapped]
        for name, column in zip(self._names, columns, strict=True):
            for row, value in enumerate(column):
                try:
                    orjson.dumps([[[[value]]]], str, orjson.OPT_SORT_KEYS)  # As deep as it lies in a request.
                except orjson.JSONEncodeError:
                    problems.setdefault(row, BadValue("value_not_json", name))
                    column[row] = None
        return list(columns)

    def _find_oversized(self, mapped: list[Sequence[Any]], problems: dict[int, BadValue]) -> None:
        for name, column in zip(self._names, mapped, strict=True):
            for row, value in enumerate(column):
                if isinstance(value, str) and len(value) > MAX_VALUE_CHARACTERS:
                    problems.setdefault(row, BadValue("value_too_long", name))


def _texts(column: Sequence[Any]) -> Sequence[str]:
    return column if set(map(type, column)) <= {str} else list(map(to_text, column))


def _compiled(requirements: Sequence[Requirement]) -> Tests:
    return [(part.fields, part.compile()) for part in requirements]


def _rows_failing(tests: Tests, columns: Columns, problems: dict[int, BadValue]) -> Iterator[int]:
    """A value that a test cannot read is added to `problems`."""
    for fields, test in tests:
        for row, values in enumerate(zip(*(columns[field] for field in fields), strict=True)):
            try:
                if not test(*values):
                    yield row
            except BadValue as problem:
                problems.setdefault(row, BadValue(problem.reason, problem.field or fields[0]))


def fields_read_by(definition: SyncDefinition) -> list[str]:
    """The key comes first."""
    fields = [definition.key]
    fields += (source for rule in definition.fields.values() for source in rule.sources)
    fields += (rule.field for rule in (definition.consent, definition.sms_consent) if rule and rule.field)
    fields += (condition.field for condition in definition.conditions)
    return list(dict.fromkeys(fields))


def values_named_by(definition: SyncDefinition) -> dict[str, set[str]]:
    named: defaultdict[str, list[object]] = defaultdict(list)
    for condition in definition.conditions:
        named[condition.field] += condition.value if isinstance(condition.value, list) else [condition.value]
    for rule in filter(None, (definition.consent, definition.sms_consent)):
        named[rule.field] += (*rule.subscribed, *rule.withdrawn)
    for field in definition.fields.values():
        for source in field.sources:
            named[source] += field.map or ()
    return {name: {to_text(value).casefold() for value in values} for name, values in named.items()}


def is_keyed_by_address(definition: SyncDefinition) -> bool:
    return definition.fields[ADDRESS_FIELD].sources == [definition.key]


def consents_in(rule: ConsentRule | None, columns: Columns) -> list[Consent] | None:
    if not rule or not rule.field:
        return None
    meanings: dict[str, Consent] = dict.fromkeys(map(comparable, rule.subscribed), "subscribed")
    meanings |= dict.fromkeys(map(comparable, rule.withdrawn), "withdrawn")

    @cache
    def meaning_of(text: str) -> Consent:
        if meaning := meanings.get(comparable(text)):
            return meaning
        if rule.withdrawn_if_set and text.strip():
            return "withdrawn"
        found = {meanings.get(comparable(item)) for item in items_in(text.strip()) or ()}
        return "withdrawn" if "withdrawn" in found else "subscribed" if "subscribed" in found else "unasked"

    return list(map(meaning_of, _texts(columns[rule.field])))


def _map_field(rule: FieldRule, columns: Columns, count: int) -> Sequence[Any]:
    column: Sequence[Any]
    if not rule.sources:
        column = [rule.value] * count
    elif len(rule.sources) == 1:
        column = columns[rule.sources[0]]
    else:
        rows = zip(*(columns[source] for source in rule.sources), strict=True)
        column = [rule.join.join(to_text(part) for part in parts if not is_blank(part)) for parts in rows]
    for step in _transforms(rule):
        column = list(map(step, column))
    return column


def _transforms(rule: FieldRule) -> list[Callable[[Any], Any]]:
    replacements = {comparable(found): wanted for found, wanted in (rule.map or {}).items()}

    def split(value: object) -> object:
        pieces = value if isinstance(value, list) else items_in(to_text(value))
        if pieces is None:
            pieces = list(to_text(value).split(rule.split))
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
