"""Making the published tool list from the tools' own models."""

from typing import Any

from syncward.tools import names
from syncward.tools.dispatch import load
from syncward.tools.schemas import description_of, input_schema, output_schema


def make_listing() -> list[dict[str, Any]]:
    return [_listed(name) for name in names.LISTED]


def _listed(name: str) -> dict[str, Any]:
    tool = load(name)
    return {
        "name": name,
        "description": description_of(tool.run),
        "inputSchema": input_schema(tool.input),
        "outputSchema": output_schema(tool.output),
        "annotations": {
            "readOnlyHint": tool.changes == "nothing",
            "destructiveHint": tool.changes == "provider" or name == "proposals_cancel",
            "idempotentHint": tool.idempotent,
            "openWorldHint": tool.reaches_provider,
        },
    }
