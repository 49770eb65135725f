"""JSON that is nested too deeply to be digested or sent. It must cost its own record, and no other."""

import re
from typing import Any

MAX_DEPTH = 250  # orjson writes 254 levels, and a request puts a few around each value.

_STRING_OR_BRACKET = re.compile(r""""(?:[^"\\]|\\.)*+"?|[\[\]{}]""")


def is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        containers = [found for found in level if isinstance(found, list | dict)]
        if not containers:
            return False
        level = [inner for found in containers for inner in (found.values() if isinstance(found, dict) else found)]
    return True


def pruned(text: str) -> str:
    """The JSON with its deepest parts cut away, so that a parser can read the rest. What was too deep still is."""
    kept: list[str] = []
    depth = kept_from = 0
    for token in _STRING_OR_BRACKET.finditer(text):
        if token[0] in "[{":
            depth += 1
            if depth == 2 * MAX_DEPTH:
                kept.append(text[kept_from : token.start()] + "null")
                kept_from = len(text)
        elif token[0] in "]}":
            if depth == 2 * MAX_DEPTH:
                kept_from = token.end()
            depth -= 1
    return "".join(kept) + text[kept_from:]
