"""The tools' names and published descriptions. The endpoint needs these, and no tool's code."""

import re
from functools import cache
from pathlib import Path
from typing import Any

import orjson

from syncward.connectors.registry import find_connector, installed
from syncward.core.callers import Permission
from syncward.core.errors import Refusal
from syncward.core.logs import log

# `make generate` writes these two files from the tools' modules.
PERMISSIONS_FILE = Path(__file__).with_name("permissions.json")
LISTING_FILE = Path(__file__).with_name("listing.json")

PERMISSIONS: dict[str, Permission] = orjson.loads(PERMISSIONS_FILE.read_bytes())
LISTED = [name for name, permission in PERMISSIONS.items() if permission != "admin"]

# A connector with actions gets one tool of each of these kinds, named after it: brevo_read, for one.
PROVIDER_KINDS = ("actions", "read", "query", "propose", "apply")

RECORD_ID = re.compile(r"(prop|plan)_[0-9a-f]{23}")


def resolve(name: str) -> str | None:
    """Dotted spellings are accepted, though common clients refuse to list them."""
    name = name.replace(".", "_", 1)
    return name if name in PERMISSIONS or name in installed_tools() else None


def permission_of(name: str) -> Permission:
    return PERMISSIONS[function_of(name)]


def function_of(name: str) -> str:
    """An installed connector's tool has no function of its own. The built-in tool of the same kind serves it."""
    if name in PERMISSIONS:
        return name
    kind = name.partition("_")[2]
    return next(tool for tool in PERMISSIONS if tool.partition("_")[2] == kind and is_provider_tool(tool))


def is_provider_tool(name: str) -> bool:
    family, _, kind = name.partition("_")
    return kind in PROVIDER_KINDS and find_connector(family) is not None


def provider_tools(connector_type: str) -> list[str]:
    from syncward.connectors.connector import ConnectorWithActions

    connector = find_connector(connector_type)
    if not (connector and issubclass(connector, ConnectorWithActions)):
        return []
    kinds = [kind for kind in PROVIDER_KINDS if kind != "query" or connector.query_objects]
    return [f"{connector_type}_{kind}" for kind in kinds]


def installed_tools() -> list[str]:
    tools = []
    for connector_type in installed():
        try:
            tools += provider_tools(connector_type)
        except Refusal:  # One broken package must not hide every tool. A configuration that uses it says why.
            log("connector_not_loaded", type=connector_type)
    return tools


def module_of(name: str) -> str:
    return "syncward.tools." + re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)


@cache
def listing() -> list[dict[str, Any]]:
    """Of the built-in tools."""
    return list(orjson.loads(LISTING_FILE.read_bytes()))
