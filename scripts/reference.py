"""The reference pages of docs/, made from the models."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from syncward.connectors.action_catalog import action_catalog
from syncward.connectors.brevo.connector import BrevoConnector
from syncward.core.reasons import REASONS, SKIPS
from syncward.records.entries import ANY, ANY_ENTRY, PRESENCE_MEANINGS, STATE_MEANINGS, Rule, Transition
from syncward.sync.controls import SYNC_ACTIONS
from syncward.tools.schemas import description_of, input_schema

Json = dict[str, Any]

GENERATED = "<!-- Made from the models by `make generate`. Do not edit. -->"
IN_DOUBT = {"repeat": "repeated", "repeat_with_key": "repeated under its key", "ask": "a person is asked"}


def table(headings: list[str], rows: Sequence[list[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |" for line in lines)


def page(title: str, *parts: str) -> str:
    return "\n\n".join((f"# {title}", GENERATED, *parts)) + "\n"


def type_of(schema: Json) -> str:
    if "enum" in schema:
        return ", ".join(f"`{choice}`" for choice in schema["enum"])
    if "anyOf" in schema:
        return " or ".join(map(type_of, schema["anyOf"]))
    if "items" in schema:
        return f"list of {type_of(schema['items'])}"
    if "properties" in schema:
        return "{" + field_names(schema) + "}"
    return str(schema.get("type", "any"))


def field_names(schema: Json) -> str:
    required = schema.get("required", ())
    return ", ".join(f"**`{name}`**" if name in required else f"`{name}`" for name in schema["properties"])


def tool_section(tool: Json, permission: str) -> list[str]:
    schema = tool["inputSchema"]
    rows = []
    for name, field in schema["properties"].items():
        default = f"`{json.dumps(field['default'])}`" if "default" in field else ""
        needed = "required" if name in schema.get("required", ()) else default
        rows.append([f"`{name}`", type_of(field), needed, field.get("description", "")])
    results = [name for name in tool["outputSchema"]["properties"] if name not in ("next", "truncated")]
    return [
        f"## {tool['name']}",
        f"{tool['description']} Scope: `{permission}`.",
        *([table(["Argument", "Type", "Default", "Meaning"], rows)] if rows else []),
        f"Result: {', '.join(f'`{name}`' for name in results)}.",
    ]


def tools_page(listing: list[Json], permissions: Mapping[str, str]) -> str:
    return page(
        "Tools",
        "[Agents](agents.md) explains the two flows, and what all tools share. `tools/list` gives the full schemas. "
        "Fields in bold are required.",
        *(part for tool in listing for part in tool_section(tool, permissions[tool["name"]])),
    )


def action_rows(actions: Mapping[str, Any], *columns: Callable[[Any], str]) -> list[list[str]]:
    return [
        [f"`{name}`", description_of(action), field_names(input_schema(action)), *(cell(action) for cell in columns)]
        for name, action in actions.items()
    ]


def actions_page() -> str:
    headings = ["Action", "Does", "Input"]
    brevo = action_catalog("brevo", BrevoConnector)
    writes = action_rows(brevo.writes, lambda write: write.risk, lambda write: IN_DOUBT[write.when_in_doubt])
    return page(
        "Actions",
        "Inputs use Brevo's own field names, and those in bold are required. `brevo_actions` gives each full schema.",
        "## Reads, for `brevo_read`",
        table(headings, action_rows(brevo.reads)),
        "## Writes, for `brevo_propose`",
        table([*headings, "Risk", "If the answer is lost"], writes),
        "## Changes to a sync, for `syncs_propose`",
        table(headings, action_rows(SYNC_ACTIONS)),
    )


def reasons_page() -> str:
    return page(
        "Why a record was not sent",
        "`syncward status`, `syncs_status` and dry runs give these codes. [Recovery](recovery.md) says how to go on.",
        "## Failed, or noticed",
        table(["Reason", "Meaning and fix"], [[f"`{code}`", text] for code, text in REASONS.items()]),
        "## Skipped",
        table(["Reason", "Meaning"], [[f"`{code}`", text] for code, text in SKIPS.items()]),
    )


def with_ledger_states(text: str) -> str:
    begin, end = "<!-- BEGIN make generate: ledger states -->", "<!-- END make generate -->"
    tables = [
        table(["State", "Means"], [[f"`{state.name}`", means] for state, means in STATE_MEANINGS.items()]),
        table(["Presence", "Means"], [[f"`{one.name}`", means] for one, means in PRESENCE_MEANINGS.items()]),
        table(
            ["Transition", "When", "From", "State", "Presence"],
            [[f"`{transition.name}`", *rule_cells(transition.rule)] for transition in Transition],
        ),
    ]
    return "\n\n".join([text[: text.index(begin)] + begin, *tables, text[text.index(end) :]])


def rule_cells(rule: Rule) -> list[str]:
    named = ", ".join(f"`{state.name}`" for state in sorted(rule.sources))
    sources = {ANY: "any", ANY_ENTRY: "any but `NEW`"}.get(rule.sources, named)
    outcomes = ["same" if outcome is None else f"`{outcome.name}`" for outcome in (rule.state, rule.presence)]
    return [rule.when, sources, *outcomes]
