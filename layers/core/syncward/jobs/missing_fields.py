"""The mapped fields that a destination lacks, each with the type that its values suggest."""

from collections.abc import Iterator
from contextlib import closing, suppress
from typing import NamedTuple

from syncward.connectors.destinations import Destination
from syncward.connectors.sources import Page
from syncward.core.errors import Refusal
from syncward.core.values import is_blank, to_text
from syncward.runtime import Runtime
from syncward.sync.catalog import Sync
from syncward.sync.field_types import VALUES_TRIED, likely_type
from syncward.sync.open_sync import OpenSync


class MissingFields(NamedTuple):
    connection: str
    destination: Destination
    types: dict[str, str]


def find_missing_fields(runtime: Runtime, syncs: list[Sync]) -> Iterator[MissingFields]:
    """For each connection in which they could be created. A sync that has some other fault is passed over."""
    found: dict[str, MissingFields] = {}
    for sync in syncs:
        with suppress(Refusal), closing(OpenSync(runtime, sync)) as opened:
            if types := _missing_in(opened):
                name = sync.destination.connection
                found.setdefault(name, MissingFields(name, opened.destination, {})).types.update(types)
    return iter(found.values())


def _missing_in(sync: OpenSync) -> dict[str, str]:
    specs = sync.destination.fields() if sync.destination.creates_fields else None
    rules = sync.definition.fields
    if specs is None or rules.keys() <= specs.keys():
        return {}
    scope = next(iter(sync.scopes))
    rows = sync.source.first_rows(scope, VALUES_TRIED)
    mapped = sync.mapping.map(scope, Page(rows, range(len(rows))))
    types: dict[str, str] = {}
    for at, (name, rule) in enumerate(rules.items()):
        if name not in specs:
            values = [to_text(row[at]) for row in mapped.rows if not is_blank(row[at])]
            types[name] = "date" if rule.date_format else "number" if rule.decimal else likely_type(name, values)
    return types
