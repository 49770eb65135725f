"""Rows that two writers share read as a dictionary would, whether or not they have been indexed."""

import random

import pytest

from syncward.records import shared_rows
from syncward.records.shared_rows import SharedRows
from syncward.records.table import Table

PREFIXES = [bytes([number]) * 3 for number in range(1, 6)]  # They also turn up across the edges of rows.
KEYS = [prefix + bytes([number]) for prefix in PREFIXES for number in range(1, 7)]


class Writer:
    def __init__(self, table, stored):
        self.rows = SharedRows(table, "account", 5)
        self.stored, self.changes = stored, {}
        self.refresh()

    @property
    def expected(self):
        return {key + bytes([value]) for key, value in (self.seen | self.changes).items() if value}

    def put(self, key, value):
        self.rows.put(key, value)
        if (self.seen | self.changes).get(key, 0) != value:
            self.changes[key] = value

    def refresh(self):
        self.rows.refresh()
        self.seen = dict(self.stored)

    def flush(self):
        self.rows.flush()
        if self.changes:
            self.stored.update(self.changes)
            self.seen, self.changes = dict(self.stored), {}


@pytest.mark.parametrize("searches", [0, 15, 10_000])
@pytest.mark.parametrize("seed", range(3))
def test_each_writer_reads_what_it_last_saw_under_its_own_changes(local_platform, monkeypatch, searches, seed):
    monkeypatch.setattr(shared_rows, "SEARCHES_BEFORE_INDEXING", searches)
    chance, table, stored = random.Random(seed), Table(local_platform), {}
    writers = [Writer(table, stored), Writer(table, stored)]
    for _ in range(400):
        at, draw = chance.randrange(2), chance.random()
        writer = writers[at]
        if draw < 0.65:
            writer.put(chance.choice(KEYS), chance.randrange(4))
        elif draw < 0.82:
            writer.flush()
        elif draw < 0.92:
            writer.refresh()
        elif draw < 0.94:
            assert sorted(writer.rows.all()) == sorted(writer.expected)
        else:
            writer = writers[at] = Writer(table, stored)
        prefix = chance.choice(PREFIXES)
        expected = sorted(row for row in writer.expected if row.startswith(prefix))
        assert sorted(writer.rows.starting_with(prefix)) == expected
