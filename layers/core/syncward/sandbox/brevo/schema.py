"""Contact attributes: their definitions, and which values Brevo keeps."""

import re
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from .protocol import Json, is_a

TYPES = ("text", "date", "float", "boolean", "id", "category", "multiple-choice", "user")
LOCAL_NAMES = {"en": ("FIRSTNAME", "LASTNAME", "CITY"), "fr": ("PRENOM", "NOM", "VILLE")}

EMAIL = re.compile(r"[\w!#$%&'*+/=?^`{|}~-]+(\.[\w!#$%&'*+/=?^`{|}~-]+)*@([\w-]+\.)+[\w-]{2,}")
PHONE = re.compile(r"(?:\+|00)?([1-9][0-9]{7,14})")
DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
DECIMAL = re.compile(r"-?[0-9]{1,18}(\.[0-9]+)?")


def stored_email(value: object) -> str | None:
    return value.lower() if isinstance(value, str) and EMAIL.fullmatch(value) else None


def stored_phone(value: object) -> str | None:
    match = PHONE.fullmatch(str(value))
    return match[1] if match else None


def is_date(value: object) -> bool:
    """Assumed: YYYY-MM-DD is the only form accepted."""
    if not isinstance(value, str) or not DATE.fullmatch(value):
        return False
    try:
        date.fromisoformat(value)
    except ValueError:
        return False
    return True


@dataclass(slots=True)
class Attribute:
    name: str
    type: str
    labels: dict[int, str] = field(default_factory=dict)
    options: list[str] = field(default_factory=list)

    def accepts(self, value: object) -> bool:
        match self.type:
            case "float" | "id":
                return is_a(value, float)
            case "boolean":
                return is_a(value, bool)
            case "date":
                return is_date(value)
            case "category":
                return is_a(value, int) and value in self.labels
            case "multiple-choice":
                # Assumed: one unknown option loses the whole value.
                return isinstance(value, list) and bool(value) and all(option in self.options for option in value)
            case _:
                return isinstance(value, str) and value != ""

    @property
    def clearable(self) -> bool:
        """Assumed: an empty value leaves a multiple choice as it was."""
        return self.type != "multiple-choice"

    def from_cell(self, cell: str) -> Any:
        if self.type in ("float", "id", "category") and DECIMAL.fullmatch(cell):
            return float(cell) if "." in cell else int(cell)
        return cell

    def describe(self) -> Json:
        if self.type == "category":
            values = [{"value": value, "label": label, "valueStr": str(value)} for value, label in self.labels.items()]
            return {"name": self.name, "category": "category", "enumeration": values}
        described: Json = {"name": self.name, "category": "normal", "type": self.type}
        if self.type == "multiple-choice":
            described["multiCategoryOptions"] = self.options
        return described


def default_attributes(language: str) -> dict[str, Attribute]:
    if language not in LOCAL_NAMES:
        raise ValueError(f"language must be one of {', '.join(LOCAL_NAMES)}")
    first_name, last_name, city = LOCAL_NAMES[language]
    texts = (first_name, last_name, "SMS", "EXT_ID", city, "COUNTRY", "ZIP", "TAGS")
    attributes = [
        *(Attribute(name, "text") for name in texts),
        Attribute("TOTAL_SPENT", "float"),
        Attribute("TOTAL_ORDERS", "float"),
        Attribute("BIRTHDAY", "date"),
        Attribute("VIP", "boolean"),
        Attribute("TIER", "category", labels={1: "Bronze", 2: "Silver", 3: "Gold"}),
        Attribute("INTERESTS", "multiple-choice", options=["tea", "coffee", "cocoa"]),
    ]
    return {attribute.name: attribute for attribute in attributes}
