"""Endpoints for how the account is set up: its plan, senders, attributes and segments."""

import re

from .account import OWNER_EMAIL, Account
from .protocol import Call, Reply, array, invalid, required, required_array
from .routes import Routes
from .schema import TYPES, Attribute

routes = Routes()

UNMETERED_CREDITS = 1_000_000


@routes.on("GET", "/account")
def get_account(account: Account, call: Call) -> Reply:
    credits = UNMETERED_CREDITS if account.credits is None else account.credits
    return Reply(
        200,
        {
            "organization_id": account.organization_id,
            "user_id": 1,
            "enterprise": False,
            "email": OWNER_EMAIL,
            "firstName": "Sam",
            "lastName": "Martin",
            "companyName": "Sandbox Shop",
            "address": {"street": "1 rue de l'Exemple", "city": "Lyon", "zipCode": "69001", "country": "France"},
            "plan": [{"type": kind, "creditsType": "sendLimit", "credits": credits} for kind in ("payAsYouGo", "sms")],
            "relay": {"enabled": True, "data": {"userName": OWNER_EMAIL, "relay": "smtp.shop.example", "port": 587}},
        },
    )


@routes.on("GET", "/senders")
def list_senders(account: Account, call: Call) -> Reply:
    return Reply(200, {"senders": account.senders})


@routes.on("GET", "/contacts/segments")
def list_segments(account: Account, call: Call) -> Reply:
    return call.listing("segments", list(account.segments.values()), 10, 50)


@routes.on("GET", "/contacts/attributes")
def list_attributes(account: Account, call: Call) -> Reply:
    return Reply(200, {"attributes": [attribute.describe() for attribute in account.attributes.values()]})


@routes.on("POST", "/contacts/attributes/{}/{}")
def create_attribute(account: Account, call: Call) -> Reply:
    category, name = call.path_values[0], call.path_values[1].upper()
    if not re.fullmatch(r"[A-Z][A-Z0-9_-]{0,49}", name):
        raise invalid("Attribute name is not valid")
    if name in account.attributes or name == "EMAIL":
        raise invalid("Attribute name must be unique")
    if category == "category":
        values = required_array(call.body, "enumeration", dict)
        labels = {required(value, "value", int): required(value, "label", str) for value in values}
        attribute = Attribute(name, "category", labels=labels)
    elif category == "normal":
        kind = required(call.body, "type", str)
        if kind not in TYPES or kind in ("id", "category"):
            raise invalid("type is not valid for a normal attribute")
        attribute = Attribute(name, kind, options=list(array(call.body, "multiCategoryOptions", str)))
        if any(len(option) > 200 for option in attribute.options):
            raise invalid("An option may be 200 characters long at most")
    else:
        raise invalid("The sandbox creates only normal and category attributes")
    account.attributes[name] = attribute
    return Reply(201)
