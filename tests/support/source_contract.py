"""What the engine relies on in every source. Subclass it, with a `system` fixture.

That fixture configures the sync "customers", with the key `id` and a field `name`, and returns an object with
`add(name) -> key`, `rename(key, name)`, `remove(key)` and `go_down()`.
"""

import pytest

from syncward.core.bookmarks import Bookmark
from syncward.core.clock import Budget
from syncward.core.errors import OutOfTime, Refusal
from syncward.sync.open_sync import OpenSync


def rows_of(pages):
    return [(str(key), name) for page in pages for key, name in page.rows]


class SourceContract:
    @pytest.fixture
    def records(self, system):
        return [(str(system.add(f"Name{number}")), f"Name{number}") for number in range(7)]

    @pytest.fixture
    def opened(self, world, system):
        """Each call gives a fresh source and its scope, as each run has."""
        syncs = []

        def open_source(budget=None):
            services = world.services()
            context = services.runtime(budget or Budget(world.clock), read_only=True)
            syncs.append(OpenSync(context, services.syncs.get("customers")))
            (scope,) = syncs[-1].source.scopes()
            return syncs[-1].source, scope

        yield open_source
        for sync in syncs:
            sync.close()

    def whole_pass(self, opened, previous=None):
        source, scope = opened()
        start = source.begin(scope, previous, None)
        return list(source.read(scope, start, 3)) if start else []

    def test_a_pass_gives_each_record_once_in_pages_and_only_its_last_mark_is_done(self, opened, records):
        pages = self.whole_pass(opened)
        assert rows_of(pages) == records
        assert all(len(page.rows) == len(page.locators) <= 3 for page in pages)
        assert [page.bookmark.done for page in pages] == [False] * (len(pages) - 1) + [True]

    def test_an_empty_source_ends_its_pass(self, opened, system):
        system.remove(system.add("Gone"))
        pages = self.whole_pass(opened)
        assert (rows_of(pages), pages[-1].bookmark.done) == ([], True)

    def test_another_process_goes_on_from_any_stored_mark(self, opened, records):
        pages = self.whole_pass(opened)
        for done, page in enumerate(pages[:-1], 1):
            stored = Bookmark.model_validate_json(page.bookmark.model_dump_json())
            assert rows_of(pages[:done] + self.whole_pass(opened, stored)) == records

    def test_a_pass_can_be_read_again(self, opened, records):
        source, scope = opened()
        start = source.begin(scope, None, None)
        assert rows_of(source.read(scope, start, 2)) == rows_of(opened()[0].read(scope, start, 5)) == records

    def test_a_change_behind_the_position_is_in_the_next_pass(self, opened, system, records):
        first = self.whole_pass(opened)[0].bookmark
        system.rename(records[0][0], "Changed")
        rest = self.whole_pass(opened, first)
        assert (records[0][0], "Changed") in rows_of(rest + self.whole_pass(opened, rest[-1].bookmark))

    def test_a_locator_gives_the_current_value_or_nothing(self, opened, system, records):
        locators = [str(locator) for page in self.whole_pass(opened) for locator in page.locators]
        system.rename(records[1][0], "Changed")
        system.remove(records[-1][0])
        source, scope = opened()
        assert rows_of(source.fetch(scope, [locators[1], locators[-1]])) == [(records[1][0], "Changed")]
        assert rows_of(source.fetch(scope, [])) == []

    def test_everything_is_what_is_left(self, opened, system, records):
        system.remove(records.pop(2)[0])
        source, scope = opened()
        assert sorted(rows_of(source.everything(scope))) == sorted(records)

    def test_a_source_that_is_down_refuses_rather_than_look_empty(self, opened, system, records):
        system.go_down()
        with pytest.raises(Refusal):
            self.whole_pass(opened)
        source, scope = opened()
        with pytest.raises(Refusal):
            list(source.everything(scope))

    def test_reading_stops_with_the_budget(self, world, opened, records):
        budget = Budget(world.clock)
        source, scope = opened(budget)
        start = source.begin(scope, None, None)
        budget.end_now()
        with pytest.raises(OutOfTime):
            list(source.read(scope, start, 3))

    def test_one_record_can_be_explained_and_an_unknown_key_is_not_found(self, world, records):
        key, name = records[3]
        assert world.call("syncs_explain", sync="customers", key=key)["mapped"]["name"] == name
        for unknown in ("999999", "x' OR 1=1", "9" * 30):
            assert world.refusal("syncs_explain", sync="customers", key=unknown).code == "not_found"
