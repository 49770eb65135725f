"""Which text an open file holds: a sheet of a workbook, or its own bytes in one of a few encodings."""

import codecs
import gzip
import zlib
from contextlib import suppress
from functools import partial
from typing import Any, BinaryIO, NamedTuple

from syncward.connectors.files.locations import is_workbook

SAMPLE_BYTES = 64 * 1024
MAX_BYTES_SEARCHED = 4_000_000_000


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
        for count, sample in enumerate(iter(partial(unpacked.read, SAMPLE_BYTES), b""), 1):
            if not (
                searches and sample.isascii() and b"\0" not in sample and count * SAMPLE_BYTES < MAX_BYTES_SEARCHED
            ):
                break
        if sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return sample[:2]
        sample += unpacked.readline(SAMPLE_BYTES)
    return sample
