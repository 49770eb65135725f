"""A first sync's settings, as far as they can be told from its source and its account."""

import re
from dataclasses import dataclass
from typing import Any

import orjson
from jinja2 import Environment, PackageLoader

from syncward.cli.first_sync import names
from syncward.cli.first_sync.consent import Consents, find_consents
from syncward.cli.first_sync.fields import Fields, find_fields
from syncward.cli.first_sync.origins import Origin
from syncward.cli.first_sync.samples import Sample
from syncward.core.errors import invalid
from syncward.core.values import is_rounded

_SHOP_CONSENT = {"subscribed": ["SUBSCRIBED"], "withdrawn": ["UNSUBSCRIBED"]}


@dataclass(frozen=True)
class Draft:
    origin: Origin
    address: str
    other_addresses: list[str]
    key: str | None
    consents: Consents
    fields: Fields

    @property
    def unmapped(self) -> list[str]:
        used = {self.address, self.key, *_columns_of(self.consents), *self.fields.columns}
        return [column for column in self.origin.sample.columns if column not in used]

    def as_toml(self, **settings: Any) -> str:
        loader = PackageLoader("syncward.cli")
        templates = Environment(loader=loader, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True)
        templates.filters |= {"toml": _toml, "toml_key": _toml_key, "comment": _comment}
        return templates.get_template("syncward.toml.j2").render(draft=self, **settings)


def draft_sync(origin: Origin, attributes: dict[str, str]) -> Draft:
    sample = origin.sample
    address, *others = sample.address_columns() or [""]
    if not address:
        raise invalid('No column holds email addresses. Export them too, or name their column "Email".')
    consents = find_consents(sample)
    if origin.connection["type"] == "shopify":
        email, sms = ({"field": name} | _SHOP_CONSENT for name in ("emailMarketingState", "smsMarketingState"))
        consents = Consents("Shopify", email, sms)
    fields = Fields()
    if not consents.only_withdraws:  # Of someone who said no, nothing is stored but the address.
        taken = {address, *_columns_of(consents)}
        fields = find_fields(sample, attributes, taken=taken, has_sms_consent=bool(consents.sms))
    if consents.layout == "Brevo":  # It leaves out the plus.
        for attribute in fields.mapped.keys() & {name for name, kind in attributes.items() if kind == "phone"}:
            fields.mapped[attribute]["country"] = "ZZ"
    return Draft(origin, address, others, _usable_key(sample), consents, fields)


def _usable_key(sample: Sample) -> str | None:
    key = sample.named(*names.KEY)
    values = sample.values[key] if key else []
    return None if len(values) < sample.rows / 2 or any(map(is_rounded, values)) else key


def _columns_of(consents: Consents) -> set[str]:
    return {rule["field"] for rule in (consents.email, consents.sms, *consents.filter) if rule}


def _toml(value: object) -> str:
    """A JSON string is a TOML string, so no name from a file or an account can end its line."""
    if isinstance(value, dict) and list(value) == ["from"]:
        return _toml(value["from"])
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{_toml_key(name)} = {_toml(item)}' for name, item in value.items())} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    return orjson.dumps(value).decode().replace("\x7f", "\\u007f")


def _toml_key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_]+", name) else _toml(name)


def _comment(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
