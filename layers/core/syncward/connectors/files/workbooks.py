"""One sheet of an .xlsx or .ods file, turned into CSV so that it is read like any other export."""

import csv
import io
import re
import zipfile
import zlib
from datetime import date, datetime, time
from typing import Any, BinaryIO

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from syncward.connectors.files.headers import SHEET_LINE_BREAK
from syncward.connectors.files.locations import unreadable
from syncward.core.errors import Refusal, suggest

# A sheet is held in memory as a full grid, however few of its cells are filled.
MAX_UNPACKED_BYTES = 300_000_000
MAX_CELLS = 10_000_000
EXACT_DIGITS = 15  # A spreadsheet keeps no more of a number.

_CELL = re.compile(rb'<(?:\w+:)?c\s[^>]*?\br="([A-Z]{1,3})(\d{1,7})"[^>]*[^/]>')


def sheet_as_csv(name: str, stream: BinaryIO, sheet: str | None) -> BinaryIO:
    content = stream.read(MAX_UNPACKED_BYTES + 1)
    try:
        _check_size(name, content)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        found = workbook.get_sheet_by_name(_choose_sheet(name, workbook, sheet))
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, CalamineError):
        cause = "it is cut off, has a password, or is not a workbook. Save it again, or as CSV."
        raise unreadable(name, cause) from None
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerows(map(_as_text, row) for row in found.to_python(skip_empty_area=False))
    return io.BytesIO(text.getvalue().encode())


def _check_size(name: str, content: bytes) -> None:
    too_large = Refusal("too_large", f"{name} is too large to read as a workbook. Save the sheet as CSV.")
    if len(content) > MAX_UNPACKED_BYTES:
        raise too_large
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise too_large
        for member in archive.namelist():
            xml = archive.read(member)  # This also refuses a member that is larger than it says.
            if member.startswith("xl/worksheets/") and _grid_size(xml) > MAX_CELLS:
                raise too_large


def _grid_size(xml: bytes) -> int:
    columns, rows = set(), 0
    for cell in _CELL.finditer(xml):
        columns.add(cell[1])
        rows = max(rows, int(cell[2]))
    numbers = (sum((letter - 64) * 26**place for place, letter in enumerate(column[::-1])) for column in columns)
    return rows * max(numbers, default=0)


def _choose_sheet(name: str, workbook: CalamineWorkbook, wanted: str | None) -> str:
    names = workbook.sheet_names
    if wanted is not None:
        if wanted not in names:
            raise unreadable(name, f"it has no sheet {wanted!r}.{suggest(wanted, names) or ' Correct `source.sheet`.'}")
        return wanted
    visible = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
    filled = [sheet for sheet in visible if len(visible) == 1 or workbook.get_sheet_by_name(sheet).height]
    if len(filled) > 1:
        raise unreadable(name, f"it has the sheets {', '.join(map(repr, filled))}. Name one in `source.sheet`.")
    return filled[0] if filled else names[0]


def _as_text(value: Any) -> str:
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int | float):
        return f"{value:.{EXACT_DIGITS}G}"  # A longer whole number has lost digits, and shows it with an exponent.
    if isinstance(value, datetime) and value.time() == time.min:
        value = value.date()
    if isinstance(value, date | time):
        return value.isoformat()
    return re.sub(r"\r\n?|\n", SHEET_LINE_BREAK, str(value))
