"""Making the published tool list from the tools' own models."""

from typing import Any

from syncward.tools.schemas import description_of, input_schema, output_schema
from syncward.tools.tool import Tool


def listing_of(name: str, tool: Tool[Any, Any]) -> dict[str, Any]:
    return {
        "name": name,
        "description": description_of(tool.run),
        "inputSchema": input_schema(tool.input),
        "outputSchema": output_schema(tool.output),
        "annotations": {
            "readOnlyHint": tool.changes == "nothing",
            "destructiveHint": tool.changes == "provider" or tool.destructive,
            "idempotentHint": tool.idempotent,
            "openWorldHint": tool.reaches_provider,
        },
    }
