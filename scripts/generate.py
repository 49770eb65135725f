"""The checked-in files that are made from the code. `make generate` rewrites them."""

import json
from pathlib import Path

from scripts import aws_template, reference
from scripts.tools import Tools, find_tools, function_source, sample_event
from syncward.config_schema import config_schema
from syncward.connectors.registry import BUILT_IN
from syncward.tools import names
from syncward.tools.listing import listing_of

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
ARCHITECTURE = DOCS / "architecture.md"
TEMPLATE = ROOT / "template.yaml"


def generated_files() -> dict[Path, str]:
    return tool_files(find_tools()) | {
        DOCS / "syncward.schema.json": _as_json(config_schema(BUILT_IN)),
        DOCS / "actions.md": reference.actions_page(),
        DOCS / "reasons.md": reference.reasons_page(),
        ARCHITECTURE: reference.with_ledger_states(ARCHITECTURE.read_text(encoding="utf-8")),
    }


def tool_files(tools: Tools) -> dict[Path, str]:
    permissions = {name: tool.permission for name, tool in tools.items()}
    listing = [listing_of(name, tool) for name, tool in tools.items() if tool.permission != "admin"]
    files = {
        names.PERMISSIONS_FILE: _as_json(permissions),
        names.LISTING_FILE: _as_json(listing),
        DOCS / "tools.md": reference.tools_page(listing, permissions),
        TEMPLATE: aws_template.with_tools(TEMPLATE.read_text(encoding="utf-8"), tools),
    }
    for name, tool in tools.items():
        files[ROOT / "events" / f"{name}.json"] = sample_event(tool)
        if tool.needs is not None:
            files[ROOT / "functions" / name / "app.py"] = function_source(name)
    return files


def _as_json(value: object) -> str:
    return json.dumps(value, indent=1) + "\n"


def main() -> None:
    for path, content in generated_files().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(content, encoding="utf-8")


if __name__ == "__main__":
    main()
