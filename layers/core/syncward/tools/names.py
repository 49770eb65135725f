"""The tools' names and published descriptions. The endpoint needs these, and no tool's code."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import orjson

from syncward.core.callers import Scope

# `make generate` writes these two files from the tools' modules.
SCOPES_FILE = Path(__file__).with_name("scopes.json")
LISTING_FILE = Path(__file__).with_name("listing.json")

SCOPES: dict[str, Scope] = orjson.loads(SCOPES_FILE.read_bytes())
LISTED = [name for name, scope in SCOPES.items() if scope != "admin"]

RECORD_ID = re.compile(r"(prop|plan)_[0-9a-f]{23}")


def resolve(name: str) -> str | None:
    """Dotted spellings are accepted, though common clients refuse to list them."""
    name = name.replace(".", "_", 1)
    return name if name in SCOPES else None


def module_of(name: str) -> str:
    return "syncward.tools." + re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)


@cache
def listing() -> list[dict[str, Any]]:
    return list(orjson.loads(LISTING_FILE.read_bytes()))
