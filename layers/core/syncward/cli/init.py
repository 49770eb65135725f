"""`syncward init`: a commented configuration, with a mapping suggested from a source and a Brevo account."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import orjson
import typer

from syncward.cli.console import say, warn
from syncward.cli.missing_fields import offer_to_create, with_types
from syncward.cli.options import ConfigFile, StateFolder
from syncward.cli.paths import DEFAULT_CONFIG, DEFAULT_STATE
from syncward.core.clock import Budget
from syncward.core.errors import Refusal, invalid

if TYPE_CHECKING:
    from syncward.cli.first_sync.draft import Draft
    from syncward.cli.first_sync.origins import Origin

BREVO_URL = "https://api.brevo.com/v3"
SCHEMA_FILE = "syncward.schema.json"
LISTS_SHOWN = 20

# What a new English account has, for when there is none to look at.
_USUAL_ACCOUNT: dict[str, Any] = {"fields": {"FIRSTNAME": "text", "LASTNAME": "text", "SMS": "phone"}, "lists": []}


def init(
    export: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="A customer export to map.")] = None,
    approver: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Who approves agents' writes.")] = None,
    base_url: Annotated[str, typer.Option(metavar="URL", help="Brevo's API, or a simulator's.")] = BREVO_URL,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="The export's, if it is not Unicode.")] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="Of a workbook that has several.")] = None,
    shopify: Annotated[str | None, typer.Option(metavar="URL", help="Read this shop instead of a file.")] = None,
    table: Annotated[str | None, typer.Option(metavar="NAME", help="Read this table of DATABASE_URL instead.")] = None,
    config: ConfigFile = DEFAULT_CONFIG,
    state: StateFolder = DEFAULT_STATE,
) -> None:
    """Write a commented configuration. With BREVO_API_KEY set, it is mapped to that account's attributes."""
    from syncward.cli.first_sync import origins
    from syncward.config import parse_config
    from syncward.config_schema import config_schema
    from syncward.connectors.registry import connector_types

    if config.exists():
        raise invalid(f"{config} already exists, and is left as it is. Name another file with --config.")
    if sum(map(bool, (export, shopify, table))) > 1:
        raise invalid("Name one source: a file, --shopify or --table.")
    if export:
        origin = origins.from_export(export, encoding, sheet, config, state)
    elif shopify:
        origin = origins.from_shop(shopify, state)
    else:
        origin = origins.from_table(table, state) if table else origins.from_nothing()
    draft, lists = _draft_for_account(origin, base_url, state)
    text = draft.as_toml(schema=SCHEMA_FILE, approvers=[approver] if approver else [], base_url=base_url, lists=lists)
    parse_config(text.encode(), "The options given")
    config.write_text(text, encoding="utf-8")
    schema = orjson.dumps(config_schema(connector_types()), option=orjson.OPT_INDENT_2)
    config.with_name(SCHEMA_FILE).write_bytes(schema)
    _report(config, draft, lists)


def _draft_for_account(origin: "Origin", base_url: str, state: Path) -> tuple["Draft", list[dict[str, Any]]]:
    """With the account's lists."""
    from syncward.cli.first_sync.draft import draft_sync
    from syncward.cli.first_sync.origins import connect
    from syncward.core.models import parse

    settings = {"type": "brevo", "api_key": "env:BREVO_API_KEY", "base_url": base_url}
    brevo, context = connect(settings, state)
    try:
        if not os.environ.get("BREVO_API_KEY"):
            raise Refusal("invalid_config", "BREVO_API_KEY is not set.")
        account = next(brevo.describe(context, 0, 1))
    except Refusal as refusal:
        warn(f"{refusal.message} So the mapping uses an English account's usual attributes.")
        return draft_sync(origin, _USUAL_ACCOUNT["fields"]), []
    attributes = {name: kind for name, kind in account["fields"].items() if name != "email"}
    draft = draft_sync(origin, attributes)
    if missing := draft.fields.missing:
        say(f"Brevo has no attribute for: {with_types(missing)}.")
        assert brevo.destination_settings
        contacts = parse(brevo.destination_settings, {"connection": "brevo", "object": "contacts"})
        unhurried = replace(context, budget=Budget(context.budget.clock))  # A person is about to be asked.
        if offer_to_create(brevo.open_destination(unhurried, contacts, []), missing):
            draft = draft_sync(origin, attributes | missing)
    return draft, sorted(account["lists"], key=lambda found: found["list_id"])[:LISTS_SHOWN]


def _report(config: Path, draft: "Draft", lists: list[dict[str, Any]]) -> None:
    consents, fields = draft.consents, draft.fields
    say(f"Wrote {config}{f', for an export of {consents.layout}' if consents.layout else ''}. It maps:", "bold green")
    say(f"  {draft.address} -> email")
    for attribute, rule in fields.mapped.items():
        say(f"  {rule['from']} -> {attribute}")
    for attribute, (rule, obstacle) in fields.left_out.items():
        say(f"  Not {rule['from']} -> {attribute}. {obstacle}", "yellow")
    if draft.other_addresses:
        say(f"  These hold addresses too: {', '.join(draft.other_addresses)}. See that it has the right one.", "yellow")
    keyless = f"{draft.address}. With a column of ids, a changed address would update the same contact."
    say(f"\nKey: {draft.key or keyless}")
    say(f"Consent: {_in_words(consents.email) if consents.email else f'not chosen. {consents.why_none}.'}")
    if consents.sms or "SMS" in fields.left_out:
        say(f"SMS consent: {_in_words(consents.sms) if consents.sms else 'no column tells, so no number is mapped'}")
    if consents.only_withdraws:
        say("\nThese people have unsubscribed. The sync stores each as a blocklisted contact. Next: syncward check")
        return
    if lists:
        others = ", ".join(f"{found['list_id']} {found['name']!r}" for found in lists[1:])
        say(f"List: {lists[0]['list_id']}, {lists[0]['name']!r}{f'. The others: {others}' if others else ''}")
    say(f"\nRead its `list_id`, and {'its' if consents.email else 'choose its'} `consent`. Then: syncward check")


def _in_words(rule: dict[str, Any]) -> str:
    meanings = {"yes": rule.get("subscribed"), "withdrawn": rule.get("withdrawn")}
    parts = [f"{meaning} is {' or '.join(values)}" for meaning, values in meanings.items() if values]
    return f"{rule['field']}, where {' and '.join(parts)}" if parts else str(rule["field"])
