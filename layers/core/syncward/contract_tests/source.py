"""What the engine relies on in every source."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import pytest

from syncward.connectors.sources import Page, Source
from syncward.contract_tests.clock import VirtualClock
from syncward.contract_tests.fakes import FakeSource
from syncward.contract_tests.installation import SYNC, Installation
from syncward.contract_tests.suite import Suite
from syncward.core.bookmarks import Bookmark
from syncward.core.clock import Budget
from syncward.core.errors import OutOfTime, Refusal
from syncward.sync.open_sync import OpenSync

Records = list[tuple[str, str]]  # Each key, with its name.
Opener = Callable[..., tuple[Source, str]]


def rows_of(pages: Iterable[Page]) -> Records:
    return [(str(key), name) for page in pages for key, name in page.rows]


def bookmark_of(page: Page) -> Bookmark:
    assert page.bookmark, "Each page of a pass needs a bookmark."
    return page.bookmark


def whole_pass(open_source: Opener, previous: Bookmark | None = None) -> list[Page]:
    source, scope = open_source()
    start = source.begin(scope, previous, None)
    return list(source.read(scope, start, 3)) if start else []


def stored(bookmark: Bookmark) -> Bookmark:
    return Bookmark.model_validate_json(bookmark.model_dump_json())


def keys_found(pages: Sequence[Page]) -> set[str]:
    """By a complete read. What was read before its version last changed does not count."""
    version = bookmark_of(pages[-1]).version
    return {key for key, _ in rows_of(page for page in pages if bookmark_of(page).version == version)}


class SourceSuite(Suite):
    """Subclass it with a fixture `fake` that gives a `FakeSource`."""

    @pytest.fixture
    def _engine(self, _folder: Path, clock: VirtualClock, fake: FakeSource) -> Installation:
        sync = {
            "source": {"connection": "tested", **fake.settings},
            "destination": {"connection": "sink"},
            "key": fake.key_field,
            "fields": {"id": fake.key_field, "name": fake.name_field},
        }
        return Installation(_folder, clock, fake, sync)

    @pytest.fixture
    def _records(self, fake: FakeSource) -> Records:
        return [(fake.add(f"Name{number}"), f"Name{number}") for number in range(7)]

    @pytest.fixture
    def _open(self, _engine: Installation) -> Iterator[Opener]:
        """Each call gives a fresh source and its scope, as each run has."""
        syncs: list[OpenSync] = []

        def open_source(budget: Budget | None = None) -> tuple[Source, str]:
            services = _engine.services()
            runtime = services.runtime(budget or Budget(_engine.clock), read_only=True)
            sync = OpenSync(runtime, services.syncs.get(SYNC))
            syncs.append(sync)
            (scope,) = sync.source.scopes()
            return sync.source, scope

        yield open_source
        for sync in syncs:
            sync.close()

    def test_a_pass_gives_each_record_once_in_pages_and_only_its_last_mark_is_done(
        self, _open: Opener, _records: Records
    ) -> None:
        pages = whole_pass(_open)
        assert rows_of(pages) == _records
        assert all(len(page.rows) == len(page.locators) <= 3 for page in pages)
        assert [bookmark_of(page).done for page in pages] == [False] * (len(pages) - 1) + [True]

    def test_an_empty_source_ends_its_pass(self, _open: Opener, fake: FakeSource) -> None:
        fake.remove(fake.add("Gone"))
        pages = whole_pass(_open)
        assert (rows_of(pages), bookmark_of(pages[-1]).done) == ([], True)

    def test_another_process_goes_on_from_any_stored_mark(self, _open: Opener, _records: Records) -> None:
        pages = whole_pass(_open)
        for done, page in enumerate(pages[:-1], 1):
            assert rows_of(pages[:done] + whole_pass(_open, stored(bookmark_of(page)))) == _records

    def test_a_pass_can_be_read_again(self, _open: Opener, _records: Records) -> None:
        source, scope = _open()
        start = source.begin(scope, None, None)
        assert start
        assert rows_of(source.read(scope, start, 2)) == rows_of(_open()[0].read(scope, start, 5)) == _records

    def test_a_change_behind_the_position_is_in_the_next_pass(
        self, _open: Opener, fake: FakeSource, _records: Records
    ) -> None:
        first = bookmark_of(whole_pass(_open)[0])
        fake.rename(_records[0][0], "Changed")
        rest = whole_pass(_open, first)
        assert (_records[0][0], "Changed") in rows_of(rest + whole_pass(_open, bookmark_of(rest[-1])))

    def test_a_locator_gives_the_current_value_or_nothing(
        self, _open: Opener, fake: FakeSource, _records: Records
    ) -> None:
        locators = [str(locator) for page in whole_pass(_open) for locator in page.locators]
        fake.rename(_records[1][0], "Changed")
        fake.remove(_records[-1][0])
        source, scope = _open()
        assert rows_of(source.fetch(scope, [locators[1], locators[-1]])) == [(_records[1][0], "Changed")]
        assert rows_of(source.fetch(scope, [])) == []

    def test_records_are_fetched_in_the_order_of_their_locators(self, _open: Opener, _records: Records) -> None:
        locators = [str(locator) for page in whole_pass(_open) for locator in page.locators]
        source, scope = _open()
        assert rows_of(source.fetch(scope, locators)) == _records

    def test_a_source_that_tells_its_age_is_younger_after_a_change(
        self, _open: Opener, fake: FakeSource, _records: Records
    ) -> None:
        before = _open()[0].changed_at()
        fake.rename(_records[2][0], "Changed")
        assert before is None or (_open()[0].changed_at() or 0) > before

    def test_everything_is_what_is_left(self, _open: Opener, fake: FakeSource, _records: Records) -> None:
        fake.remove(_records.pop(2)[0])
        source, scope = _open()
        assert sorted(rows_of(source.everything(scope))) == sorted(_records)

    def test_a_complete_read_has_a_mark_on_each_page_and_only_its_last_is_done(
        self, _open: Opener, _records: Records
    ) -> None:
        source, scope = _open()
        bookmarks = list(map(bookmark_of, source.everything(scope)))
        assert [bookmark.done for bookmark in bookmarks] == [False] * (len(bookmarks) - 1) + [True]
        assert not any("Name" in bookmark.model_dump_json() for bookmark in bookmarks)

    def test_a_complete_read_of_an_empty_source_ends(self, _open: Opener, fake: FakeSource) -> None:
        fake.remove(fake.add("Gone"))
        source, scope = _open()
        pages = list(source.everything(scope))
        assert (rows_of(pages), bookmark_of(pages[-1]).done) == ([], True)

    @pytest.mark.parametrize("is_edited", [False, True])
    def test_another_process_finishes_a_complete_read_and_misses_nothing(
        self, _open: Opener, fake: FakeSource, is_edited: bool
    ) -> None:
        keys = fake.add_many([f"Name{number}" for number in range(fake.records_in_two_pages)])
        source, scope = _open()
        first = next(source.everything(scope))
        assert len(first.rows) < len(keys), "Raise the fake's `records_in_two_pages`."
        if is_edited:
            fake.remove(keys.pop(0))  # This would shift a position that is an offset.
            fake.rename(keys[-1], "Changed")
        rest = list(_open()[0].everything(scope, stored(bookmark_of(first))))
        assert keys_found([first, *rest]) >= set(keys)
        if not is_edited:
            assert len(rows_of(rest)) < len(keys), "It started again from the top."

    def test_a_source_that_is_down_refuses_rather_than_look_empty(
        self, _open: Opener, fake: FakeSource, _records: Records
    ) -> None:
        fake.go_down()
        with pytest.raises(Refusal):
            whole_pass(_open)
        source, scope = _open()
        with pytest.raises(Refusal):
            list(source.everything(scope))

    def test_reading_stops_with_the_budget(self, clock: VirtualClock, _open: Opener, _records: Records) -> None:
        budget = Budget(clock)
        source, scope = _open(budget)
        start = source.begin(scope, None, None)
        assert start
        budget.end_now()
        with pytest.raises(OutOfTime):
            list(source.read(scope, start, 3))

    def test_one_record_can_be_explained_and_an_unknown_key_is_not_found(
        self, _engine: Installation, _records: Records
    ) -> None:
        key, name = _records[3]
        assert _engine.call("syncs_explain", sync=SYNC, key=key)["mapped"]["name"] == name
        for unknown in ("999999", "x' OR 1=1", "9" * 30):
            with pytest.raises(Refusal) as raised:
                _engine.call("syncs_explain", sync=SYNC, key=unknown)
            assert raised.value.code == "not_found"

    def test_a_run_delivers_every_record_and_then_a_change(
        self, _engine: Installation, fake: FakeSource, _records: Records
    ) -> None:
        assert _engine.counts() == {"insert": 7}
        fake.rename(_records[2][0], "Changed")
        counts = _engine.counts()
        counts.pop("unchanged", None)  # How many are read again is up to the source.
        assert counts == {"update": 1}
