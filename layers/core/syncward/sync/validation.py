"""Checking a sync's definition against its two connections, without reaching them."""

from typing import NamedTuple, TypeVar

from syncward.config import Config
from syncward.connectors.connector import Connector, DestinationSettings, SourceSettings
from syncward.connectors.destinations import ADDRESS_FIELD
from syncward.core.definition import GuardLimits, Side, SyncDefinition
from syncward.core.errors import invalid, suggest
from syncward.core.models import parse

S = TypeVar("S", SourceSettings, DestinationSettings)


class Validated(NamedTuple):
    definition: SyncDefinition  # With what is ready-made filled in.
    source: SourceSettings
    destination: DestinationSettings


def validate(config: Config, written: SyncDefinition, *, by_agent: bool) -> Validated:
    reader = _connection(config, "source", written.source)
    source = _settings("source", reader, reader.source_settings, written.source)
    writer = _connection(config, "destination", written.destination)
    destination = _settings("destination", writer, writer.destination_settings, written.destination)
    # Stored digests are made from the definition, so each setting is put into its one spelling.
    sides = {"source": _as_side(source), "destination": _as_side(destination)}
    definition = reader.complete_source(source, written.model_copy(update=sides).with_lists(destination.filtered_lists))
    if destination.takes_people:
        _check_people(definition, destination)
    else:
        _check_other_records(definition, destination)
    writer.check_destination(destination, definition)
    if not definition.key:
        raise invalid('key: is required. Name the source field that identifies a record, such as "Customer ID".')
    if not definition.fields:
        raise invalid('fields: is required. Map at least one destination field, such as email = "Email".')
    if by_agent:
        reader.check_agent_source(source)
        _check_guard_is_not_loosened(definition.guard)
    return Validated(definition, source, destination)


def _connection(config: Config, name: str, side: Side) -> Connector:
    if side.connection not in config.connections:
        hint = suggest(side.connection, config.connections) or " Use one from the configuration."
        raise invalid(f"{name}.connection: there is no connection named {side.connection[:64]!r}.{hint}")
    return config.connections[side.connection]


def _settings(name: str, connection: Connector, model: type[S] | None, side: Side) -> S:
    if not model:
        raise invalid(f"{name}.connection: a {connection.type} connection cannot be a {name}.")
    return parse(model, side.model_dump(), where=name)


def _as_side(settings: SourceSettings | DestinationSettings) -> Side:
    return Side(**settings.model_dump(mode="json", exclude_defaults=True))


def _check_people(definition: SyncDefinition, destination: DestinationSettings) -> None:
    if not definition.consent:
        raise invalid(
            'consent: a contacts sync must state it, as { field = "...", subscribed = ["yes"] }, '
            'or as "assume" if every record is a subscriber.'
        )
    address = definition.fields.get(ADDRESS_FIELD)
    if not address:
        raise invalid('fields.email: is required, in lower case. Add email = "<the source field>".')
    is_plain = not (address.default or address.clear) and address.write == "always" and address.on_invalid == "fail"
    if not (address.sources and is_plain and address.on_missing == "keep"):
        raise invalid(
            "fields.email: identifies the contact, so takes no `value`, `default`, `clear`, `write`, `on_invalid` or "
            "`on_missing`."
        )
    lists = [*filter(None, [destination.mailing_list]), *(str(rule.id) for rule in definition.lists)]
    if len(set(lists)) < len(lists):
        raise invalid("destination.lists: a list may be named once, here or as `list_id`. Join its filters with `any`.")
    if definition.on_missing == "unlink" and not lists:
        raise invalid('on_missing: "unlink" needs `destination.list_id`.')
    if definition.sms_consent and not destination.sms_field:
        raise invalid("sms_consent: this destination sends no SMS. Remove it.")
    if definition.sms_consent and definition.sms_consent.suppress:
        raise invalid("sms_consent.suppress: only `consent` has this setting. Remove it.")


def _check_guard_is_not_loosened(guard: GuardLimits) -> None:
    for name, default in GuardLimits():
        if getattr(guard, name) > default:
            raise invalid(f"guard.{name}: only the operator's configuration can raise it above {default}.")


def _check_other_records(definition: SyncDefinition, destination: DestinationSettings) -> None:
    only_for_people = {
        "consent": definition.consent,
        "sms_consent": definition.sms_consent,
        "guard": definition.guard != GuardLimits() and not destination.takes_opt_outs,
        "on_missing": definition.acts_on_missing,
        "recreate": definition.recreate,
        "reconcile": definition.reconcile.schedule,
        **{f'write = "{rule.write}"': True for rule in definition.fields.values() if rule.write != "always"},
    }
    for setting, is_set in only_for_people.items():
        if is_set:
            raise invalid(f"{setting}: only a sync to contacts has this setting. Remove it.")
