"""Reading a table by keyset. A pass is a few phases, and `Bookmark.after` is a phase and the last row read in it."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import cached_property
from operator import itemgetter
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from syncward.connectors.batches import chunks
from syncward.connectors.context import Context
from syncward.connectors.postgres.database import TOO_DEEP, Database, Rows
from syncward.connectors.postgres.queries import Choice, measured, narrow
from syncward.connectors.postgres.read_ahead import read_ahead
from syncward.connectors.postgres.relation import Relation, as_address, inspect, quoted_table
from syncward.connectors.postgres.row_security import require_rows_not_hidden
from syncward.connectors.postgres.settings import DatabaseSettings, TableSettings
from syncward.connectors.sources import PAGE_BYTES, Page, Source, next_pass
from syncward.core.bookmarks import Bookmark
from syncward.core.clock import HOUR
from syncward.core.errors import BadValue, ProviderError

PAGE_ROWS = 1000
MAX_ROWS_PER_QUERY = 5000  # Without an index every query scans the table, so a long read asks for more at once.
MAX_KEYLESS_ROWS = 100

_KEYLESS = "NULL #"  # Begins the locator of a row that has no key.


class _Phase(NamedTuple):
    name: str
    condition: str = "true"
    by_cursor: bool = False
    baseline: bool = False


class _Result(NamedTuple):
    rows: Rows
    shared_keys: set[Any]
    is_measured: bool  # Each row ends with the bytes up to it.


class PostgresSource(Source):
    def __init__(
        self, context: Context, connection: DatabaseSettings, settings: TableSettings, fields: Sequence[str]
    ) -> None:
        self._database = Database(context, connection)
        self._context = context
        self._zone = connection.time_zone
        self._settings = settings
        self._fields = fields
        self._met_undated_baseline = False
        self._shared_addresses: set[str] | None = None  # Found once in each reading.

    def identity(self) -> str:
        table = self._settings.table
        return self._database.identity(quoted_table(table) if table else None)

    def scopes(self) -> list[str]:
        return [self._settings.table or "query"]

    def begin(self, scope: str, previous: Bookmark | None, floor: float | None) -> Bookmark:
        if previous and not previous.done:
            return previous
        if not self._relation.cursor:
            return Bookmark()
        return next_pass(previous, floor, self._database.now(), self._settings.lookback_seconds)

    def read(self, scope: str, start: Bookmark, page_size: int) -> Iterator[Page]:
        self._shared_addresses = None
        phases = self._phases(start)
        after = list(map(self._context.unseal, start.after[1:]))
        if start.after:
            phases = phases[[phase.name for phase in phases].index(start.after[0]) :]
        is_empty = True
        for phase in phases:
            for page, last in self._pages(phase, after, page_size):
                is_empty = False
                sealed = [*last[:-1], self._context.seal(last[-1])]
                page.bookmark = start.model_copy(update={"after": [phase.name, *sealed]})
                page.baseline = phase.baseline
                self._met_undated_baseline |= phase.baseline
                yield page
            after = []
        if is_empty:
            require_rows_not_hidden(self._database, self._relation.source)
        page = self._keyless(start.since)
        page.baseline = start.first and not self._relation.cursor
        page.bookmark = start.model_copy(update={"after": [], "done": True})
        yield page

    def fetch(self, scope: str, locators: Sequence[str]) -> Iterator[Page]:
        self._shared_addresses = None
        keys = [locator for locator in locators if not locator.startswith(_KEYLESS) and "\0" not in locator]
        for start in range(0, len(keys), PAGE_ROWS):
            yield from self._fetch(keys[start : start + PAGE_ROWS])
        if len(keys) < len(locators):
            yield self._keyless(None)

    def everything(self, scope: str, after: Bookmark | None = None) -> Iterator[Page]:
        self._shared_addresses = None
        last_key = list(map(self._context.unseal, after.after)) if after else []
        for page, last in self._pages(_Phase("all"), last_key, PAGE_ROWS):
            page.bookmark = Bookmark(after=list(map(self._context.seal, last)))
            yield page
        require_rows_not_hidden(self._database, self._relation.source)  # A policy may also have changed meanwhile.
        yield Page([], [], Bookmark(done=True))

    def changed_at(self) -> float | None:
        relation, cursor = self._relation, self._relation.cursor
        if not cursor:
            return None
        now = "now()" if relation.cursor_has_zone else "now()::timestamp"
        newest = f"SELECT max({cursor}) FROM {relation.source} WHERE {cursor} <= {now} AND {cursor} > '-infinity'"
        with self._database.snapshot():
            ((moment,),) = self._database.select(f"SELECT extract(epoch FROM ({newest})::timestamptz)::float8")
        return None if moment is None else float(moment)

    def warnings(self) -> list[str]:
        undated = "Rows with no time of change were taken to be older than `start`. Each is sent once it changes."
        return [undated] if self._met_undated_baseline else []

    def close(self) -> None:
        self._database.close()

    @cached_property
    def _relation(self) -> Relation:
        return inspect(self._database, self._settings, self._fields)

    def _phases(self, bookmark: Bookmark) -> list[_Phase]:
        """A row that changes after `until` is in none of them. The next pass has it."""
        cursor = self._relation.cursor
        if not cursor or bookmark.until is None:
            return [_Phase("all", baseline=bookmark.first)]
        until = self._bound(bookmark.until)
        now = "clock_timestamp()" if self._relation.cursor_has_zone else "clock_timestamp()::timestamp"
        future = f"{cursor} > (SELECT {now})"  # A subquery is worked out once, so an index can serve it.
        if bookmark.since is None:
            return [_Phase("all", f"({cursor} <= {until} OR {cursor} IS NULL OR {future})")]
        since = self._bound(bookmark.since, reaching=bookmark.until)
        return [
            _Phase("dated", f"{cursor} BETWEEN {since} AND {until}", by_cursor=True),
            _Phase("undated", f"({cursor} IS NULL OR {cursor} = '-infinity')", baseline=bookmark.first),
            _Phase("future", f"{future} AND {cursor} >= {since}"),
        ]

    def _bound(self, moment: float, reaching: float | None = None) -> str:
        exact = datetime.fromtimestamp(moment, UTC)
        if self._relation.cursor_has_zone:
            return f"'{exact.isoformat()}'"
        # When clocks go back, later rows get earlier local times, so a lower bound takes the smaller offset.
        moments = (moment, min(max(moment, reaching or moment), moment + HOUR))
        offset = min(datetime.fromtimestamp(at, ZoneInfo(self._zone)).utcoffset() or timedelta() for at in moments)
        return f"'{(exact + offset).replace(tzinfo=None).isoformat()}'"

    def _pages(self, phase: _Phase, after: list[str], page_size: int) -> Iterator[tuple[Page, list[str]]]:
        """Each page, and its last row's place in the order."""
        for result, shared, is_measured in read_ahead(self._results(phase, after, page_size)):
            while rows := result.fetchmany(page_size):
                yield self._page(rows, shared), _place(phase, rows[-1], is_measured)
            result.close()

    def _results(self, phase: _Phase, after: list[str], page_size: int) -> Iterator[_Result]:
        """One for each query. The queries grow as long as the rows are narrow."""
        relation, limit = self._relation, page_size
        order = f"{relation.cursor}, {relation.key}" if phase.by_cursor else relation.key
        placeholders = "$1, $2" if phase.by_cursor else "$1"
        most_rows = max(1, MAX_ROWS_PER_QUERY // page_size) * page_size
        expects_narrow = False
        may_be_narrow = True
        while True:
            beyond = f"({order}) > ({placeholders})" if after else "true"
            choice = Choice(f"{phase.condition} AND {relation.key} IS NOT NULL AND {beyond}", limit, phase.by_cursor)
            result, shared = self._select((narrow if expects_narrow else measured)(relation, choice), after)
            count = result.rowcount
            if expects_narrow and count < limit:  # Either a row is wide or the table has ended.
                expects_narrow = may_be_narrow = False
                continue
            size = 0
            if count:
                last = _last_row(result)
                after = _place(phase, last, is_measured=not expects_narrow)
                size = 0 if expects_narrow else last[-1]
                yield _Result(result, shared, is_measured=not expects_narrow)
            if size >= PAGE_BYTES:
                limit = min(limit, count * 2)  # The server measures every row up to the limit.
            elif count < limit:
                return
            else:
                limit = min(limit * 4, most_rows)
            expects_narrow = may_be_narrow and size / count * limit < PAGE_BYTES / 2

    def _fetch(self, keys: list[str]) -> Iterator[Page]:
        choice = f"{self._relation.key} = ANY($1)"
        if self.keys_are_addresses:  # The spelling that failed may be the one that has since been deleted.
            choice = f"{as_address(self._relation.key)} IN (SELECT {as_address('k')} FROM unnest($1::text[]) k)"
        try:
            result, shared = self._select(measured(self._relation, Choice(choice)), [keys])
        except ProviderError as error:
            if error.reason != "bad_value":
                raise
            if len(keys) > 1:
                for key in keys:
                    yield from self._fetch([key])
            elif self._fits(keys[0]):
                raise
        else:
            rows = result.fetchall()
            result.close()
            if len(keys) > 1 and rows and rows[-1][-1] >= PAGE_BYTES:  # It was cut short.
                fitting = max(1, min(len(rows) - 1, len(keys) // 2))
                rows.clear()
                for some in chunks(keys, fitting):
                    yield from self._fetch(list(some))
                return
            places = {self._spelling(key): place for place, key in enumerate(keys)}
            rows.sort(key=lambda row: places.get(self._spelling(str(row[0])), len(keys)))
            yield self._page(rows, shared)

    def _spelling(self, key: str) -> str:
        return key.strip().lower() if self.keys_are_addresses else key

    def _fits(self, key: str) -> bool:
        """Text that the key's type cannot hold names no row. Any other bad value is the query's own fault."""
        try:
            self._select(f"SELECT FROM {self._relation.source} WHERE {self._relation.key} = $1 LIMIT 0", [key])
        except ProviderError as error:
            if error.reason != "bad_value":
                raise
            return False
        return True

    def _keyless(self, since: float | None) -> Page:
        """Rows without a key have no place in the order. They are read so that they are reported."""
        relation = self._relation
        if relation.key_is_never_null:
            return Page([], [])
        recent = f"({relation.cursor} < {self._bound(since)}) IS NOT TRUE" if relation.cursor and since else "true"
        result, _ = self._select(
            measured(relation, Choice(f"{relation.key} IS NULL AND {recent}", MAX_KEYLESS_ROWS)), []
        )
        page = self._page(result.fetchall(), set())
        page.locators = [f"{_KEYLESS}{number + 1}" for number in range(len(page.rows))]
        return page

    def _select(self, query: str, parameters: Sequence[object]) -> tuple[Rows, set[Any]]:
        """The query's rows, and those of their keys that more than one row has, wherever the others are."""
        relation, database = self._relation, self._database
        with database.snapshot():
            result = database.select(query, parameters)
            if not result.rowcount:
                return result, set()
            if self.keys_are_addresses:
                return result, self._find_shared_addresses()
            if relation.key_is_unique:
                return result, set()
            keys = [str(row[0]) for row in result.fetchall() if row[0] is not None]
            result.scroll(0, "absolute")
            shared = database.select(
                f"SELECT unnest(array_agg({relation.key_value})) FROM {relation.source} "
                f"WHERE {relation.key} = ANY($1) GROUP BY {relation.key} HAVING count(*) > 1",
                [keys],
            )
            return result, {key for (key,) in shared}

    def _find_shared_addresses(self) -> set[str]:
        """Each spelling of an address that several rows have. No ordinary index helps, so it is asked only once."""
        shared = self._shared_addresses
        if shared is None:
            relation, address = self._relation, as_address(self._relation.key)
            spellings = self._database.select(
                f"SELECT DISTINCT {relation.key_value} FROM {relation.source} WHERE {address} IN "
                f"(SELECT {address} FROM {relation.source} WHERE {address} <> '' GROUP BY 1 HAVING count(*) > 1)"
            )
            shared = self._shared_addresses = {key for (key,) in spellings}
        return shared

    def _page(self, rows: list[Any], shared: set[Any]) -> Page:
        width = len(self._fields)
        page = Page(rows, list(map(itemgetter(0), rows)))
        if shared:
            problem = BadValue("shared_key", self._fields[0])
            page.problems = {index: problem for index, key in enumerate(page.locators) if key in shared}
        if self._relation.is_deleted:
            page.deleted = {index for index, row in enumerate(rows) if row[width]}
        if rows and len(rows[0]) > width:
            page.rows = list(map(itemgetter(slice(width)), rows))
        for column in self._relation.json_columns:
            for index in [index for index, row in enumerate(page.rows) if row[column] is TOO_DEEP]:
                page.rows[index] = [None if value is TOO_DEEP else value for value in page.rows[index]]
                page.problems.setdefault(index, BadValue("nested_too_deeply", self._fields[column]))
        return page


def _last_row(result: Rows) -> Any:
    result.scroll(result.rowcount - 1, "absolute")
    last = result.fetchone()
    result.scroll(0, "absolute")
    return last


def _place(phase: _Phase, row: tuple[Any, ...], is_measured: bool) -> list[str]:
    """Where the row stands in the phase's order."""
    if not phase.by_cursor:
        return [str(row[0])]
    return [row[-2] if is_measured else row[-1], str(row[0])]
