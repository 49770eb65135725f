"""Letting the server work on the next query while the rows of the last are being sent."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

T = TypeVar("T")

# A preview or a small run stops within so many queries, and must not wait for one that it has no use for.
QUERIES_IN_TURN = 4


def read_ahead(results: Iterator[T]) -> Iterator[T]:
    """The same results, and any error in its place. Closing it waits for the query that is under way."""
    yield from islice(results, QUERIES_IN_TURN)
    result = next(results, None)
    with ThreadPoolExecutor(max_workers=1) as background:
        while result is not None:
            coming = background.submit(next, results, None)
            yield result
            result = coming.result()
