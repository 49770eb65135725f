"""A made-up Shopify customer export, with the columns and quirks of a real one."""

import csv
import os
import random
import unicodedata

COLUMNS = (
    "Customer ID",
    "First Name",
    "Last Name",
    "Email",
    "Accepts Email Marketing",
    "Default Address Company",
    "Default Address Address1",
    "Default Address Address2",
    "Default Address City",
    "Default Address Province Code",
    "Default Address Country Code",
    "Default Address Zip",
    "Default Address Phone",
    "Phone",
    "Accepts SMS Marketing",
    "Total Spent",
    "Total Orders",
    "Note",
    "Tax Exempt",
    "Tags",
)

FIRST_ID = 7001
FIRST_NAMES = ("Noor", "Léa", "Hugo", "Inès", "Théo", "Amara", "Zoé", "Yusuf", "Chloé", "Mateo", "Anaïs", "Kenji")
LAST_NAMES = ("Haddad", "Lefèvre", "Nguyen", "Müller", "Diallo", "García", "Moreau", "Rossi", "D'Arcy", "Le Goff")
STREETS = ("rue des Lilas", "avenue de la Gare", "place du Marché", "quai des Érables", "allée des Tilleuls")
TOWNS = (
    ("Lyon", "69001"),
    ("Paris", "75011"),
    ("Nantes", "44000"),
    ("Orléans", "45000"),
    ("Besançon", "25000"),
    ("Saint-Étienne", "42000"),
    ("Lille", "59000"),
)
TAGS = ("", "", "newsletter", "newsletter, tea", "coffee, wholesale", "vip, newsletter")


def write_export(path: str | os.PathLike[str], customers: int = 40, seed: int = 1) -> None:
    """The same seed gives the same file, and a longer export starts with the rows of a shorter one."""
    chance = random.Random(seed)
    with open(path, "w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        writer.writeheader()
        writer.writerows(_customer(index, chance) for index in range(customers))


def _customer(index: int, chance: random.Random) -> dict[str, str]:
    first, last = chance.choice(FIRST_NAMES), chance.choice(LAST_NAMES)
    city, postcode = chance.choice(TOWNS)
    email = f"{_plain(first)}.{_plain(last)}{index}@example.com"
    if index == 0:
        first, last, email = "Mira", "Okafor", "mira.okafor@example.com"
        city, postcode = TOWNS[0]
    # Quirks go by position, not by chance, so that a small export has them all whatever the seed.
    if index == 4:
        # Shopify guards a postcode with an apostrophe only when it starts with a zero.
        city, postcode = "Nice", "'06000"
    has_email, consents, has_phone = index % 20 != 12, index % 10 != 7, index % 4 != 3
    mobile = f"6123{index:05d}"
    orders = chance.randint(1, 12) if index % 9 != 8 else 0
    return {
        "Customer ID": f"'{FIRST_ID + index}",
        "First Name": first,
        "Last Name": last,
        "Email": email if has_email else "",
        "Accepts Email Marketing": "yes" if has_email and consents else "no",
        "Default Address Company": f"Café {last}" if index % 15 == 9 else "",
        "Default Address Address1": f"{chance.randint(1, 120)} {chance.choice(STREETS)}",
        "Default Address Address2": "Bâtiment B, 2e étage" if index % 11 == 6 else "",
        "Default Address City": city,
        "Default Address Country Code": "FR",
        "Default Address Zip": postcode,
        "Default Address Phone": _national(mobile) if index % 3 == 1 else "",
        "Phone": f"'+33{mobile}" if has_phone else "",
        "Accepts SMS Marketing": "yes" if has_phone and index % 5 == 0 else "no",
        "Total Spent": f"{orders * chance.randint(900, 6500) / 100:.2f}",
        "Total Orders": str(orders),
        "Note": 'Ring twice.\nLeave parcels at the "blue door".' if index % 50 == 5 else "",
        "Tax Exempt": "no",
        "Tags": chance.choice(TAGS) if index else TAGS[-1],
    }


def _plain(name: str) -> str:
    return "".join(letter for letter in unicodedata.normalize("NFD", name.lower()) if "a" <= letter <= "z")


def _national(mobile: str) -> str:
    digits = f"0{mobile}"
    return " ".join(digits[start : start + 2] for start in range(0, len(digits), 2))
