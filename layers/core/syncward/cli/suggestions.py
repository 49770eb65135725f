"""Guessing, from names alone, which column of an export belongs in which Brevo attribute."""

import re
import unicodedata
from collections.abc import Iterable

# Names that mean the same, in English and French, for columns and attributes alike. Earlier ones are preferred.
_MEANINGS = (
    ("firstname", "prenom", "givenname", "forename"),
    ("lastname", "nom", "nomdefamille", "surname", "familyname"),
    ("sms", "phone", "mobile", "mobilephone", "phonenumber", "portable", "telephone"),
    ("city", "ville", "town"),
    ("zip", "zipcode", "postcode", "postalcode", "codepostal", "cp"),
    ("country", "countrycode", "pays"),
    ("address", "address1", "adresse"),
    ("company", "societe", "entreprise"),
    ("birthday", "birthdate", "dateofbirth", "datedenaissance", "datenaissance", "anniversaire"),
    ("totalspent", "totaldepense"),
    ("totalorders", "orderscount", "nombredecommandes"),
    ("tags", "etiquettes"),
)
ADDRESS = ("email", "emailaddress", "adresseemail", "adressemail", "courriel", "mail")
KEY = ("customerid", "contactid", "idclient", "numeroclient", "nclient", "noclient", "codeclient", "id")
CONSENT = (
    "acceptsemailmarketing",
    "acceptsmarketing",
    "acceptelemarketingparemail",
    "emailconsent",
    "consent",
    "consentement",
    "optin",
    "newsletter",
    "subscribed",
)
SMS_CONSENT = (
    "acceptssmsmarketing",
    "acceptelemarketingparsms",
    "smsmarketingconsent",
    "smsconsent",
    "consentementsms",
    "smsoptin",
    "optinsms",
)


def plain(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name.casefold())
    return re.sub("[^a-z0-9]", "", letters)


def column_meaning(names: Iterable[str], columns: list[str]) -> str | None:
    """Shopify puts "Default Address" before most columns. One without it is the better match."""
    by_name = {plain(column).removeprefix("defaultaddress"): column for column in columns}
    by_name |= {plain(column): column for column in columns}
    return next((by_name[name] for name in names if name in by_name), None)


def suggest_mapping(columns: list[str], attributes: Iterable[str]) -> dict[str, str]:
    mapping = {}
    for attribute in attributes:
        synonyms = next((names for names in _MEANINGS if plain(attribute) in names), ())
        if column := column_meaning((plain(attribute), *synonyms), columns):
            mapping[attribute] = column
    return mapping
