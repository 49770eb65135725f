"""What a column or an attribute means, going by its name."""

import re
import unicodedata
from collections.abc import Iterable

# By the attribute's usual name, the names that mean the same, for columns and attributes alike. Earlier ones are
# preferred.
MEANINGS = {
    "FIRSTNAME": ("firstname", "prenom", "givenname", "forename", "vorname", "voornaam", "nombre", "nome"),
    "LASTNAME": (
        *("lastname", "nom", "nomdefamille", "surname", "familyname"),
        *("nachname", "achternaam", "apellido", "apellidos", "cognome", "sobrenome"),
    ),
    "SMS": (
        *("sms", "phone", "mobile", "mobilephone", "phonenumber", "portable", "telephone"),
        *("handy", "telefon", "telefonnummer", "telefono", "telefoon"),
    ),
    "CITY": ("city", "ville", "town", "stadt", "ort", "ciudad", "citta", "plaats", "cidade"),
    "ZIP": ("zip", "zipcode", "postcode", "postalcode", "codepostal", "cp", "plz", "postleitzahl", "codigopostal"),
    "COUNTRY": ("country", "countrycode", "countryregion", "pays", "land", "pais", "paese"),
    "ADDRESS": ("address", "address1", "adresse"),
    "COMPANY": ("company", "societe", "entreprise", "organization", "firma", "empresa", "azienda"),
    "BIRTHDAY": (
        *("birthday", "birthdate", "dateofbirth", "datedenaissance", "datenaissance", "anniversaire"),
        *("geburtstag", "geburtsdatum", "geboortedatum", "fechadenacimiento", "datadinascita"),
    ),
    "TOTAL_SPENT": ("totalspent", "totalspend", "totaldepense"),
    "TOTAL_ORDERS": ("totalorders", "orderscount", "orders", "nombredecommandes"),
    "TAGS": ("tags", "etiquettes"),
}
FULL_NAME = ("fullname", "name", "customername", "nomcomplet", "displayname")
ADDRESS = ("email", "emailaddress", "useremail", "adresseemail", "adressemail", "emailadresse", "courriel", "mail")
KEY = (
    *("customerid", "idcustomer", "contactid", "klaviyoid", "leid", "userid", "idclient", "numeroclient"),
    *("nclient", "noclient", "codeclient", "kundennummer", "id"),
)
CONSENT = (
    *("acceptsemailmarketing", "acceptsmarketing", "acceptelemarketingparemail", "emailmarketingconsent"),
    *("emailconsent", "marketingconsent", "consent", "consentement", "einwilligung", "optin", "newsletter"),
    *("nieuwsbrief", "subscribed", "emailoptin", "marketingoptin"),
)
SMS_CONSENT = (
    *("acceptssmsmarketing", "acceptelemarketingparsms", "smsmarketingconsent", "smsconsent", "consentementsms"),
    *("smsoptin", "optinsms"),
)
CURSOR = ("updatedat", "modifiedat", "dateupd", "lastmodified", "updated", "modified")
DELETED = ("deleted", "isdeleted", "deletedat")

_SECRET = re.compile(r"passw|userpass|^pass$|pwd|motdepasse|kennwort|wachtwoord|contrasena|secret|token|securekey")


def plain(name: str) -> str:
    """Without case, accents, punctuation, or a format in brackets."""
    letters = unicodedata.normalize("NFKD", re.sub(r"\(.*\)", "", name).casefold())
    return re.sub("[^a-z0-9]", "", letters)


def is_secret(column: str) -> bool:
    return bool(_SECRET.search(plain(column)))


def column_meaning(names: Iterable[str], columns: Iterable[str]) -> str | None:
    """Shopify puts "Default Address" before most columns. One without it is the better match."""
    first_last = list(columns)[::-1]
    by_name = {plain(column).removeprefix("defaultaddress"): column for column in first_last}
    by_name |= {plain(column): column for column in first_last}
    return next((by_name[name] for name in names if name and name in by_name), None)


def meaning_of(attribute: str) -> str | None:
    return next((meaning for meaning, names in MEANINGS.items() if plain(attribute) in names), None)
