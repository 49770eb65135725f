"""`syncward init`: a commented configuration, with a mapping suggested from an export and a Brevo account."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import orjson
import typer

from syncward.cli.console import say, warn
from syncward.cli.options import ConfigFile, StateFolder
from syncward.cli.paths import DEFAULT_CONFIG, DEFAULT_STATE
from syncward.core.errors import Refusal, invalid

if TYPE_CHECKING:
    from syncward.connectors.connector import Connector
    from syncward.connectors.context import Context

BREVO_URL = "https://api.brevo.com/v3"
SCHEMA_FILE = "syncward.schema.json"

# What a new English account has, and the columns of a Shopify export, for when there is nothing to look at.
_USUAL_ACCOUNT: dict[str, Any] = {"fields": {"FIRSTNAME": "text", "LASTNAME": "text", "SMS": "phone"}, "lists": []}
_USUAL_COLUMNS = [
    "Customer ID",
    "First Name",
    "Last Name",
    "Email",
    "Accepts Email Marketing",
    "Phone",
    "Accepts SMS Marketing",
]


def init(
    export: Annotated[Path | None, typer.Argument(metavar="[CSV]", help="A customer export to map.")] = None,
    approver: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Who approves agents' writes.")] = None,
    base_url: Annotated[str, typer.Option(metavar="URL", help="Brevo's API, or a simulator's.")] = BREVO_URL,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="The export's, if it is not UTF-8.")] = None,
    config: ConfigFile = DEFAULT_CONFIG,
    state: StateFolder = DEFAULT_STATE,
) -> None:
    """Write a commented configuration. With BREVO_API_KEY set, it is mapped to that account's attributes."""
    from jinja2 import Environment, PackageLoader

    from syncward.cli import suggestions
    from syncward.config import parse_config
    from syncward.config_schema import config_schema
    from syncward.connectors.registry import connector_types

    if config.exists():
        raise invalid(f"{config} already exists, and is left as it is. Name another file with --config.")
    columns = _columns_of(export, encoding, state) if export else _USUAL_COLUMNS
    if not columns:
        raise invalid(f"{export} is empty. Export it again.")
    if not (address := suggestions.column_meaning(suggestions.ADDRESS, columns)):
        raise invalid(f'{export} has no column of email addresses. Name that column "Email", and try again.')
    account = _account(base_url, state) or _USUAL_ACCOUNT
    mapping = suggestions.suggest_mapping(columns, [name for name in account["fields"] if name != "email"])
    key, consent = (suggestions.column_meaning(names, columns) for names in (suggestions.KEY, suggestions.CONSENT))
    sms_consent = suggestions.column_meaning(suggestions.SMS_CONSENT, columns)
    phone_left_out = None if sms_consent else mapping.pop("SMS", None)
    used = (key, address, consent, sms_consent, phone_left_out, *mapping.values())
    templates = Environment(
        loader=PackageLoader("syncward.cli"), trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
    )
    # A JSON string is a TOML string, so no name from a file or an account can end its line.
    templates.filters["toml"] = lambda value: orjson.dumps(value).decode().replace("\x7f", "\\u007f")
    text = templates.get_template("syncward.toml.j2").render(
        schema=SCHEMA_FILE,
        approvers=[approver] if approver else [],
        base_url=base_url,
        folder=os.path.relpath(export.absolute().parent, config.absolute().parent) if export else "exports",
        path=export.name if export else "customers.csv",
        encoding=encoding,
        lists=sorted(account["lists"], key=lambda found: found["list_id"]),
        key=key or address,
        address=address,
        consent=consent,
        sms_consent=sms_consent,
        phone_left_out=phone_left_out,
        mapping=mapping,
        types=account["fields"],
        unmapped=[column for column in columns if column not in used],
    )
    parse_config(text.encode(), "The options given")
    config.write_text(text, encoding="utf-8")
    config.with_name(SCHEMA_FILE).write_bytes(
        orjson.dumps(config_schema(connector_types()), option=orjson.OPT_INDENT_2)
    )
    say(f"Wrote {config}, which maps:", "bold green")
    for attribute, column in ({"email": address} | mapping).items():
        say(f"  {column} -> {attribute}")
    say(f"\nKey: {key or f'{address}. With a column of ids, a changed address would update the same contact.'}")
    say(f"Consent: {consent or 'no column tells'}")
    if sms_consent or phone_left_out:
        say(f"SMS consent: {sms_consent or 'no column tells, so no number is mapped'}")
    say(f"\nRead its `list_id`, and {'its' if consent else 'choose its'} `consent`. Then: syncward check")


def _columns_of(export: Path, encoding: str | None, state: Path) -> list[str]:
    from syncward.core.models import parse

    files, context = _connect({"type": "files", "url": str(export.resolve().parent)}, state)
    assert files.source_settings
    settings = parse(files.source_settings, {"connection": "exports", "path": export.name, "encoding": encoding})
    try:
        return files.open_source(context, settings, []).field_names(export.resolve().name)
    except Refusal as refusal:
        raise Refusal(refusal.code, refusal.message.replace("`source.encoding`", "--encoding")) from None


def _account(base_url: str, state: Path) -> dict[str, Any] | None:
    brevo, context = _connect({"type": "brevo", "api_key": "env:BREVO_API_KEY", "base_url": base_url}, state)
    try:
        if not os.environ.get("BREVO_API_KEY"):
            raise Refusal("invalid_config", "BREVO_API_KEY is not set.")
        return next(brevo.describe(context, 0, 1))
    except Refusal as refusal:
        warn(f"{refusal.message} So the mapping uses an English account's usual attributes.")
        return None


def _connect(settings: dict[str, str], state: Path) -> tuple["Connector", "Context"]:
    """A connection that no configuration has yet."""
    from syncward.config import Config
    from syncward.core.clock import Budget
    from syncward.core.models import parse
    from syncward.wiring.local import LocalInstallation

    name = settings["type"]
    connection = parse(Config, {"connections": {name: settings}}).connections[name]
    services = LocalInstallation(None, state).services()
    context = services.runtime(Budget(services.clock, 20), read_only=True).context_for(name, connection)
    return connection, replace(context, folder=Path.cwd())
