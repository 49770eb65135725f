"""A file's rows as a page, without what a database or a spreadsheet put in that is not data."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from syncward.connectors.files.csv_rows import TOTALS
from syncward.connectors.files.headers import SHEET_LINE_BREAK
from syncward.connectors.files.lines import FileRow
from syncward.connectors.sources import Page
from syncward.core.errors import BadValue
from syncward.core.values import ZERO_DATES


def page_of(rows: list[FileRow], blanks: dict[str, frozenset[str]], *, is_last: bool, is_sheet: bool) -> Page:
    """`blanks` has each field, in the rows' order, with the values that mean none in it."""
    notices: list[tuple[object, BadValue]] = []
    if is_last and rows and rows[-1][2] is TOTALS:
        notices.append((rows[-1][0], TOTALS))
        rows = rows[:-1]
    page = Page([row[1] for row in rows], [row[0] for row in rows], notices=notices)
    if _may_hold(page.rows, set[str]().union(*blanks.values())):
        notices += _blank_out(rows, blanks)
    if is_sheet:
        for _, values, _, _ in rows:
            values[:] = [value.replace(SHEET_LINE_BREAK, "\n").strip() for value in values]
    page.problems = {index: problem for index, row in enumerate(rows) if row[2] and (problem := _problem_of(row))}
    return page


def _may_hold(rows: Sequence[Sequence[Any]], wanted: set[str]) -> bool:
    try:
        return not wanted.isdisjoint(chain.from_iterable(rows))
    except TypeError:  # A value is a JSON array or object.
        return True


def _blank_out(rows: list[FileRow], blanks: dict[str, frozenset[str]]) -> list[tuple[object, BadValue]]:
    notices: list[tuple[object, BadValue]] = []
    for line, values, _, _ in rows:
        for at, (field, value) in enumerate(zip(blanks, values, strict=True)):
            if type(value) is str and value in blanks[field]:
                values[at] = ""
                if value not in ZERO_DATES:  # That one can mean nothing else.
                    notices.append((line, BadValue("placeholder", field)))
    return notices


def _problem_of(row: FileRow) -> BadValue | None:
    """Anywhere but at the end, what looks like totals is a record like any other."""
    _, values, problem, _ = row
    if problem is not TOTALS:
        return problem
    return None if any(values) else BadValue("wrong_column_count")
