"""The tools' names and published descriptions. The endpoint needs these, and no tool's code."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import orjson

from syncward.core.callers import Scope

SCOPES: dict[str, Scope] = {
    "brevo_actions": "read",
    "brevo_read": "read",
    "brevo_query": "read",
    "brevo_propose": "propose",
    "brevo_apply": "apply",
    "proposals_list": "read",
    "proposals_get": "read",
    "proposals_cancel": "propose",
    "connections_describe": "read",
    "syncs_list": "read",
    "syncs_status": "read",
    "syncs_explain": "read",
    "syncs_dryRun": "read",
    "syncs_apply": "apply",
    "syncs_run": "apply",
    "syncs_propose": "propose",
    "plans_get": "read",
    "admin_runCode": "admin",
}
LISTED = [name for name, scope in SCOPES.items() if scope != "admin"]

RECORD_ID = re.compile(r"(prop|plan)_[0-9a-f]{23}")
LISTING_FILE = Path(__file__).with_name("listing.json")


def resolve(name: str) -> str | None:
    """Dotted spellings are accepted, though common clients refuse to list them."""
    name = name.replace(".", "_", 1)
    return name if name in SCOPES else None


def module_of(name: str) -> str:
    return "syncward.tools." + re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)


@cache
def listing() -> list[dict[str, Any]]:
    """Made from the tools' models by `make generate`."""
    return list(orjson.loads(LISTING_FILE.read_bytes()))
