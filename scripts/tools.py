"""Finding the tools, and the small files that each one needs."""

import json
import pkgutil
from importlib import import_module
from typing import Any

import syncward.tools
from syncward.connectors.registry import BUILT_IN
from syncward.core.callers import AGENT_PERMISSIONS
from syncward.tools import names
from syncward.tools.dispatch import load
from syncward.tools.tool import Tool

Tools = dict[str, Tool[Any, Any]]


def find_tools() -> Tools:
    """Every module of `syncward.tools` with a `TOOL`, and the built-in connectors' tools. New ones go last."""
    found = [
        _tool_name(module.name)
        for module in pkgutil.iter_modules(syncward.tools.__path__)
        if hasattr(import_module(f"syncward.tools.{module.name}"), "TOOL")
    ]
    found += (name for connector_type in BUILT_IN for name in names.provider_tools(connector_type))
    published = [name for name in names.PERMISSIONS if name in found]
    new = [name for name in found if name not in published]
    return {name: load(name) for name in published + new}


def function_source(name: str) -> str:
    return f'from syncward.lambdas.tool import tool_handler\n\nhandler = tool_handler("{name}")\n'


def sample_event(tool: Tool[Any, Any]) -> str:
    if tool.permission == "admin":
        caller = {"owner": "operator", "scopes": ["read", "admin"]}
    else:
        caller = {"owner": "support-agent", "scopes": list(AGENT_PERMISSIONS)}
    return json.dumps({"caller": caller, "arguments": tool.example}, indent=2) + "\n"


def _tool_name(module: str) -> str:
    """The reverse of `names.module_of`: syncs_dry_run holds syncs_dryRun."""
    family, verb, *rest = module.split("_")
    return f"{family}_{verb}" + "".join(word.capitalize() for word in rest)
