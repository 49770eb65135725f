"""Which text an open file holds: a sheet of a workbook, or its own bytes in one of a few encodings."""

import codecs
import gzip
import zlib
from contextlib import suppress
from typing import Any, BinaryIO, NamedTuple

from syncward.connectors.files.lines import MAX_FILE_CHARACTERS
from syncward.connectors.files.locations import is_workbook

SAMPLE_BYTES = 1024
SEARCHED_AT_ONCE = 64 * 1024


class Text(NamedTuple):
    stream: BinaryIO
    encoding: str | None  # None for UTF-8.


def text_of(name: str, stream: BinaryIO, encoding: str | None, sheet: str | None) -> Text:
    if is_workbook(name):
        from syncward.connectors.files.workbooks import sheet_as_csv

        return Text(sheet_as_csv(name, stream, sheet), None)
    sample = _sample(name, stream, searches=encoding is not None)
    if sample.isascii():
        return Text(stream, encoding)
    from charset_normalizer import from_bytes

    # The next export may be saved otherwise than the last, so the stated encoding is only one of the candidates.
    candidates = ["utf_8", "utf_16", *([codecs.lookup(encoding).name] if encoding else [])]
    match = from_bytes(sample, cp_isolation=candidates, threshold=10, preemptive_behaviour=False).best()
    return Text(stream, match.encoding if match else encoding)


def _sample(name: str, stream: BinaryIO, *, searches: bool) -> bytes:
    """Whole lines from the file's start. With `searches`, the first that are not plain ASCII, which tells nothing."""
    stream.seek(0)
    unpacked: Any = gzip.GzipFile(fileobj=stream) if name.lower().endswith(".gz") else stream
    sample = b""
    with suppress(EOFError, zlib.error, gzip.BadGzipFile):  # Reading the rows says what is wrong with it.
        sample = bytes(unpacked.read(SAMPLE_BYTES))
        if sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in sample:
            return sample[:8]  # Of UTF-16, any more might end inside a character.
        while searches and sample and sample.isascii() and unpacked.tell() < MAX_FILE_CHARACTERS:
            sample = unpacked.read(SEARCHED_AT_ONCE)
        sample += unpacked.readline(SEARCHED_AT_ONCE)
    return sample
