"""Which column goes into which attribute, with the settings that its values need."""

from dataclasses import dataclass, field
from typing import Any

from syncward.cli.first_sync import names
from syncward.cli.first_sync.samples import Sample
from syncward.core.values import items_in, to_boolean
from syncward.sync.field_types import LikelyType, all_fit, date_formats, decimal_marks, likely_type

Rule = dict[str, Any]


@dataclass
class Fields:
    mapped: dict[str, Rule] = field(default_factory=dict)  # By attribute.
    left_out: dict[str, tuple[Rule, str]] = field(default_factory=dict)  # The same, each with what must be settled.
    missing: dict[str, LikelyType] = field(default_factory=dict)  # Attributes that columns would go into.

    @property
    def columns(self) -> set[str]:
        return {rule["from"] for rule in (*self.mapped.values(), *(rule for rule, _ in self.left_out.values()))}


def find_fields(sample: Sample, attributes: dict[str, str], *, taken: set[str], has_sms_consent: bool) -> Fields:
    """`attributes` has each one's type, as the destination describes it. Columns that are `taken` have another use."""
    fields = Fields()
    columns = [column for column in sample.columns if column not in taken]
    for attribute, described in attributes.items():
        if rule := _rule_from_name(attribute, columns):
            obstacle = _fit_to_values(rule, attribute, described.split()[0], sample.values[rule["from"]])
            if attribute == "SMS" and not has_sms_consent:
                obstacle = "No column says who agreed to SMS, and Brevo can text any number here. Add `sms_consent`."
            if obstacle:
                fields.left_out[attribute] = rule, obstacle
            else:
                fields.mapped[attribute] = rule
    present = set(map(names.meaning_of, attributes))
    for meaning in (meaning for meaning in names.MEANINGS if meaning not in present and meaning != "SMS"):
        rule = _rule_from_name(meaning, columns)
        if rule and (values := sample.values[rule["from"]]):
            fields.missing[meaning] = likely_type(meaning, values)
    return fields


def _rule_from_name(attribute: str, columns: list[str]) -> Rule | None:
    meaning = names.meaning_of(attribute)
    if column := names.column_meaning((names.plain(attribute), *names.MEANINGS.get(meaning or "", ())), columns):
        return {"from": column}
    whole_name = names.column_meaning(names.FULL_NAME, columns)
    if not whole_name or meaning not in ("FIRSTNAME", "LASTNAME"):
        return None
    if names.column_meaning(names.MEANINGS["FIRSTNAME"], columns):  # Beside a first name, "Name" is the last one.
        return {"from": whole_name} if names.plain(whole_name) == "name" else None
    return {"from": whole_name, "split": " ", "part": "first" if meaning == "FIRSTNAME" else "rest"}


def _fit_to_values(rule: Rule, attribute: str, kind: str, values: list[str]) -> str | None:
    """Adds to the rule. Returns what keeps it from being used, if anything does."""
    if kind == "date":
        return _fit_dates(rule, attribute, values)
    if kind == "number":
        marks = decimal_marks(values)
        if len(marks) > 1:
            return 'A number like 1,234 has two readings. Add decimal = "." or decimal = ",".'
        if marks and marks[0]:
            rule["decimal"] = marks[0]
        if not marks:
            rule["on_invalid"] = "drop"
    elif kind == "list" or (kind == "text" and values and all(map(items_in, values))):
        rule["split"] = ","
    if kind in ("phone", "category", "list") or (kind == "boolean" and not all_fit(to_boolean, values)):
        rule["on_invalid"] = "drop"  # One odd value should not keep a subscriber off the list.
    return None


def _fit_dates(rule: Rule, attribute: str, values: list[str]) -> str | None:
    formats = date_formats(values)
    if len(formats) > 1:
        choices = " or ".join(f'"{layout}"' for layout in formats)
        return f"Its dates have two readings. Add date_format = {choices}."
    if not formats and not any(date_formats([value]) for value in values[:100]):
        return "Its values are not whole dates, and a year is never invented. Map it to a text attribute instead."
    if not formats:
        rule["on_invalid"] = "drop"
    elif layout := formats[0]:
        rule["date_format"] = layout
        if "%y" in layout and names.meaning_of(attribute) == "BIRTHDAY":
            rule["past"] = True
    return None
