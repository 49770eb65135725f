"""The names of what a self-test makes in Brevo, and its removal.

A run's lists carry its token, and every address that it can use follows from that token. So a list that a killed run
left is enough to find its contacts, and a list's members are never deleted just for being on it.
"""

import re
from collections import defaultdict
from typing import Literal, get_args

from syncward.connectors.brevo.by_id import contact_by
from syncward.connectors.brevo.client import Brevo
from syncward.connectors.brevo.pager import Pager

DOMAIN = "example.com"  # Reserved by RFC 2606, so no address there is anyone's.
LIST_PREFIX = "Syncward selftest"
LISTS_PER_PAGE = 50

Role = Literal[
    "first",
    "second",
    "CAPITALS",
    "blocked",
    "moving",
    "moved",
    "member",
    "existing",
    "updated",
    "opted-out",
    "import-1",
    "import-2",
    "import-3",
]
ROLES: tuple[Role, ...] = get_args(Role)

_LIST_NAME = re.compile(rf"{LIST_PREFIX} ([0-9a-f]{{8}}) [a-z]+")


def address_of(token: str, role: Role) -> str:
    return f"syncward-selftest-{token}-{role}@{DOMAIN}"


def list_name(token: str, purpose: str) -> str:
    return f"{LIST_PREFIX} {token} {purpose}"


def lists_by_token(brevo: Brevo) -> dict[str, set[int]]:
    found: defaultdict[str, set[int]] = defaultdict(set)
    for page in Pager(brevo, "/contacts/lists", "lists", LISTS_PER_PAGE, {}).pages():
        for one in page:
            if ours := _LIST_NAME.fullmatch(one["name"]):
                found[ours[1]].add(one["id"])
    return found


def remove_contacts(brevo: Brevo, token: str) -> None:
    for role in ROLES:
        address = address_of(token, role)
        contact = contact_by(brevo, "email_id", address)
        if contact and contact.get("email", "").lower() == address.lower():
            brevo.delete(f"/contacts/{contact['id']}", identifierType="contact_id")


def remove_list(brevo: Brevo, list_id: int) -> None:
    brevo.delete(f"/contacts/lists/{list_id}")
