"""The terminal: results on standard output, everything else on standard error."""

import logging
import sys
from enum import IntEnum
from functools import cache
from typing import TYPE_CHECKING

import orjson

from syncward.core.clock import iso
from syncward.core.logs import logger
from syncward.core.text import visible

if TYPE_CHECKING:
    from rich.console import Console


class Exit(IntEnum):
    OK = 0
    REFUSED = 1
    USAGE = 2
    WAITING = 3  # It ran, but records failed or something waits for a person.
    INTERRUPTED = 130


@cache
def rich_console(stderr: bool = False) -> "Console":
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def say(text: str = "", style: str | None = None, *, stderr: bool = False) -> None:
    """Text from files and providers may hold escape codes, which are shown and not obeyed."""
    stream = sys.stderr if stderr else sys.stdout
    if style and stream.isatty():
        rich_console(stderr).print(visible(text), style=style)
    else:
        print(visible(text), file=stream, flush=True)


def warn(text: str) -> None:
    say(f"Warning: {text}", "yellow", stderr=True)


def print_json(value: object) -> None:
    text = orjson.dumps(value, default=str, option=orjson.OPT_INDENT_2).decode()
    # orjson escapes C0 controls only. The other hidden characters get JSON's own escapes, and so stay the same data.
    print(text if visible(text) == text and (sys.stdout.encoding or "").lower() == "utf-8" else _ascii(value))


def _ascii(value: object) -> str:
    import json

    return json.dumps(value, default=str, indent=2)


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {"at": iso(record.created), "event": record.getMessage(), **getattr(record, "fields", {})}
        return visible(orjson.dumps(line, default=str).decode())


def log_to_standard_error(level: int) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(level)
