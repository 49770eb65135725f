"""Which column says who may be mailed, and in which words. Where that is not plain, nothing is chosen."""

from dataclasses import dataclass, field
from typing import Any

from syncward.cli.first_sync import names
from syncward.cli.first_sync.samples import Sample
from syncward.core.values import comparable, items_in

VALUES_SHOWN = 6

_YES = (
    "yes",
    "subscribed",
    "subscriber",
    "optedin",
    "optin",
    "abonne",
    "inscrit",
    "angemeldet",
    "emailmarketing",
    "si",
)
# A plain no may only mean that they were never asked, and a blocklisting cannot be undone.
_WITHDRAWN = ("unsubscribed", "optedout", "optout", "desabonne", "desinscrit", "abgemeldet")
_NEITHER = ("no", "neversubscribed", "notsubscribed", "pending")
_BREVO_CHANNELS = ("email_marketing", "sms_marketing")

Rule = dict[str, Any]


@dataclass
class Consents:
    layout: str | None = None  # Whose export it is, if that is known.
    email: Rule | None = None
    sms: Rule | None = None
    filter: list[Rule] = field(default_factory=list)
    why_none: str = "No column tells"

    @property
    def only_withdraws(self) -> bool:
        return bool(self.email and self.email.get("suppress"))


def find_consents(sample: Sample) -> Consents:
    consents = _brevo(sample) or _mailchimp(sample) or _by_name(sample)
    if not consents.sms and (column := sample.named(*names.SMS_CONSENT)):
        consents.sms = _rule_for(column, sample.values[column])
    if suppressions := sample.named("emailsuppressions"):
        # Klaviyo keeps someone who bounced or complained as subscribed.
        consents.layout = "Klaviyo"
        consents.filter.append({"field": suppressions, "op": "empty"})
    return consents


def _brevo(sample: Sample) -> Consents | None:
    if not {"_SUBSCRIBED", "_BLOCKLISTED"} <= sample.values.keys():
        return None
    email, sms = ({"field": "_SUBSCRIBED", "subscribed": [kind], "withdrawn": []} for kind in _BREVO_CHANNELS)
    not_blocklisted = {"field": "_BLOCKLISTED", "op": "ne", "value": "email_marketing"}
    blocked = [item for value in sample.values["_BLOCKLISTED"] for item in items_in(value) or ()]
    subscribed = [item for value in sample.values["_SUBSCRIBED"] for item in items_in(value) or ()]
    if "email_marketing" not in subscribed and blocked.count("email_marketing") == sample.rows > 0:
        return Consents("Brevo", {"field": "_BLOCKLISTED", "withdrawn": ["email_marketing"], "suppress": True})
    return Consents("Brevo", email, sms, [not_blocklisted])


def _mailchimp(sample: Sample) -> Consents | None:
    if unsubscribed := sample.named("unsubtime"):
        return Consents("Mailchimp", {"field": unsubscribed, "withdrawn_if_set": True, "suppress": True})
    if not sample.named("memberrating", "leid", "euid"):
        return None
    if sample.named("cleantime"):
        return Consents("Mailchimp", why_none="These addresses bounced in Mailchimp, and should not be mailed")
    return Consents("Mailchimp", why_none='Mailchimp has a file for each status. For the subscribed one, use "assume"')


def _by_name(sample: Sample) -> Consents:
    columns = [column for column in sample.columns if names.plain(column) in names.CONSENT]
    partners, newsletter = sample.named("optin"), sample.named("newsletter")
    is_prestashop = bool(partners and (newsletter or sample.named("idcustomer", "titlesid", "idgender")))
    if is_prestashop:  # Its opt-in is to partners' offers.
        columns = [column for column in columns if column != partners]
    consents = Consents("PrestaShop" if is_prestashop else None)
    if len(columns) > 1:
        consents.why_none = f"Several columns could tell: {', '.join(map(repr, columns))}"
    elif columns:
        values = sample.values[columns[0]]
        consents.email = _rule_for(columns[0], values)
        shown = ", ".join(repr(value[:30]) for value in list(dict.fromkeys(values))[:VALUES_SHOWN])
        consents.why_none = f"The column {columns[0]!r} has {shown}, and it is not plain which means yes"
        if consents.email and sample.rows and sum(_word(value) in _WITHDRAWN for value in values) == sample.rows:
            consents.email["suppress"] = True
    return consents


def _rule_for(column: str, values: list[str]) -> Rule | None:
    # One spelling of each is enough, since values are compared by their meaning.
    distinct = {comparable(value): value for value in reversed(values)}
    distinct = {comparable(item): item for value in distinct.values() for item in items_in(value) or [value]}
    subscribed = sorted(value for value in distinct.values() if _word(value) in _YES)
    withdrawn = sorted(value for value in distinct.values() if _word(value) in _WITHDRAWN)
    words = set(map(_word, distinct.values()))
    if not subscribed and not words <= {*_WITHDRAWN, *_NEITHER}:
        return None
    if any(word.endswith("subscribed") for word in words):  # A later export may have the words that this one lacks.
        return {"field": column, "subscribed": subscribed or ["subscribed"], "withdrawn": withdrawn or ["unsubscribed"]}
    return {"field": column, "subscribed": subscribed or ["yes"], "withdrawn": withdrawn}


def _word(value: str) -> str:
    return names.plain(comparable(value))
