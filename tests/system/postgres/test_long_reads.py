"""A long read asks for its next rows while the last are being sent."""

from itertools import islice

import pytest

from syncward.connectors.postgres.database import Database
from syncward.core.bookmarks import Bookmark
from tests.system.postgres.test_limits import opened

pytestmark = pytest.mark.system

ROWS = 32_500


def keys_of(pages):
    return [key for page in pages for key in page.locators]


def test_every_row_comes_once_and_in_order_while_others_are_fetched_between_pages(db, world):
    db.add(1, ROWS)
    keys = []
    with opened(world) as source:
        for page in source.everything("people"):
            keys += page.locators
            assert keys_of(source.fetch("people", ["7"])) == [7]
    assert keys == list(range(1, ROWS + 1))


def test_a_read_that_was_cut_goes_on_after_the_last_page_given_and_not_the_last_asked_for(db, world):
    db.add(1, ROWS)
    with opened(world) as source:
        first = list(islice(source.everything("people"), 22))
    with opened(world) as source:
        rest = list(source.everything("people", first[-1].bookmark))
    assert keys_of(first + rest) == list(range(1, ROWS + 1))


def test_a_query_that_fails_ahead_stops_the_run_only_after_the_rows_before_it(db, world):
    db.add(1, ROWS)
    db.sync["source"] = {"connection": "db", "query": "SELECT id, name || 1 / (id - 27000) AS name FROM people"}
    summary = world.run()
    assert summary.outcome == "error"
    assert "A value does not fit its type" in summary.error
    assert summary.counts.insert == 25_000


def test_a_short_read_asks_for_nothing_that_it_does_not_use(db, world, monkeypatch):
    db.add(1, ROWS)
    counts, select = [], Database.select

    def counting(*arguments):
        result = select(*arguments)
        counts.append(result.rowcount)
        return result

    with opened(world) as source:
        source.begin("people", None, None)
        monkeypatch.setattr(Database, "select", counting)
        assert len(keys_of(islice(source.read("people", Bookmark(), 1000), 11))) == 11_000
    assert counts == [1000, 4000, 5000, 5000]
