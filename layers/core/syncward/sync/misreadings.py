"""Values that the first release converted wrongly. Their digests are unchanged, so only this finds them again."""

from syncward.core.errors import BadValue
from syncward.core.values import is_blank, phone_text, to_phone, to_text, to_text_field
from syncward.sync.mapping import MappedPage
from syncward.sync.steps.convert import FieldConversion


def misread_rows(page: MappedPage, fields: list[FieldConversion], *, people: bool) -> list[int]:
    return [
        row
        for row, values in enumerate(page.rows)
        if any(_was_misread(field, value, people) for field, value in zip(fields, values, strict=True))
    ]


def _was_misread(field: FieldConversion, value: object, people: bool) -> bool:
    rule = field.rule
    # Under a corrected id, any other record than a person would arrive a second time.
    if is_blank(value) or (field.spec.required and not people):
        return False
    try:
        if rule.date_format and "%Y" not in rule.date_format:
            # A wrong year is now a failure, or is of the last century. The first release went back only to 1969.
            return str(field.convert(value)) < "1969"
        if rule.country:
            from syncward.core.phones import as_first_read

            return to_phone(value, rule.country) != as_first_read(phone_text(value), rule.country)
        if "phone" in (field.spec.type, rule.type):
            to_phone(value)
            return False
        return (rule.type or field.spec.type) == "text" and to_text_field(value) != to_text(value)
    except BadValue:
        return True
