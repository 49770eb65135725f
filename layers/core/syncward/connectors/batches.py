"""Cutting work into pieces that a provider takes."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")


def chunks(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def send_in_halves(items: Sequence[T], send: Callable[[Sequence[T]], bool]) -> Iterator[tuple[Sequence[T], bool]]:
    """Send the items together, and halve whatever `send` refuses until the refused items stand alone.

    Yields each part, with whether it was taken, before the next one is sent.
    """
    if send(items):
        yield items, True
    elif len(items) == 1:
        yield items, False
    else:
        middle = len(items) // 2
        yield from send_in_halves(items[:middle], send)
        yield from send_in_halves(items[middle:], send)
