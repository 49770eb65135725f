"""Phone numbers. One with no plus may be national, or may have lost the plus before its country code."""

import re
from contextlib import suppress
from functools import cache

import phonenumbers
from phonenumbers import PhoneNumber, PhoneNumberType

from syncward.core.errors import BadValue

WITH_COUNTRY_CODES = "ZZ"  # In place of a country: every number begins with its own code.

# Dialled within France like any other number, though each has a country code of its own.
_SHARING_A_PLAN = {"FR": ("RE", "YT", "GP", "MQ", "GF")}
_MOBILE = (PhoneNumberType.MOBILE, PhoneNumberType.FIXED_LINE_OR_MOBILE)
_LONGEST_LIKELY_NATIONAL = 10  # In digits, without a trunk prefix.


def read_phone(text: str, country: str | None) -> str:
    """The international form, such as +33639980001."""
    if text.startswith("+") and (number := text.replace(" ", "")).isascii() and _is_final(number):
        return number
    return read_in_full(text, country)


def read_in_full(text: str, country: str | None) -> str:
    text = re.sub(r"^00", "+", text)
    if "+" in text:
        number = _parsed(text, None)
    elif not country:
        raise BadValue("phone_needs_country")
    elif country == WITH_COUNTRY_CODES:
        number = _parsed(f"+{text}", None)
    else:
        number = _choose_reading(text, country)
    if not (number and _is_plausible(number)):
        raise BadValue("invalid_phone")
    return _international(number)


def as_first_read(text: str, country: str) -> str | None:
    """How the first release read a number, which was always as a national one."""
    number = _parsed(re.sub(r"^00", "+", text), country)
    return _international(number) if number else None


def _is_final(number: str) -> bool:
    """Whether a full reading, which takes thirty times as long, would give it back unchanged."""
    pattern = _final_form(number[1:4]) if number[1:].isdigit() else None
    return bool(pattern and pattern.fullmatch(number))


@cache
def _final_form(first_digits: str) -> re.Pattern[str] | None:
    """A country's code, and then as many digits as its numbers have, which begin with no zero or trunk prefix."""
    codes = (int(first_digits[:length]) for length in (1, 2, 3))
    code = next((code for code in codes if code in phonenumbers.COUNTRY_CODE_TO_REGION_CODE), None)
    region = phonenumbers.region_code_for_country_code(code or 0)
    plan = phonenumbers.PhoneMetadata.metadata_for_region(region)
    if not (plan and plan.general_desc):
        return None
    lengths = set(plan.general_desc.possible_length) - set(plan.general_desc.possible_length_local_only)
    digits = "|".join(f"[0-9]{{{length}}}" for length in sorted(lengths))
    return re.compile(rf"\+{code}(?!0|{plan.national_prefix_for_parsing or 0})(?:{digits})")


def _choose_reading(text: str, country: str) -> PhoneNumber | None:
    national = _parsed(text, country)
    is_valid = national is not None and phonenumbers.is_valid_number(national)
    digits = re.sub(r"\D", "", text)
    for region in _SHARING_A_PLAN.get(country, ()) if national and not is_valid else ():
        overseas = _parsed(f"0{national.national_number}", region) if national else None
        if overseas and phonenumbers.is_valid_number(overseas):
            return overseas
    if digits.startswith("0"):  # A trunk prefix, so no country code.
        return national
    with_code = _parsed(f"+{digits}", None)
    if not (with_code and phonenumbers.is_valid_number(with_code)) or with_code == national:
        return national
    if not (national and is_valid):
        return with_code
    if phonenumbers.number_type(national) in _MOBILE:
        return national
    is_own_code = with_code.country_code == national.country_code
    is_mobile = phonenumbers.number_type(with_code) in _MOBILE
    if (is_own_code or is_mobile) and len(digits) > _LONGEST_LIKELY_NATIONAL:
        return with_code
    raise BadValue("ambiguous_phone")


def _is_plausible(number: PhoneNumber) -> bool:
    """Lists of assigned ranges age, so a number of the right length need not be in one."""
    if phonenumbers.is_possible_number_with_reason(number) != phonenumbers.ValidationResult.IS_POSSIBLE:
        return False
    # One that is a digit short has that length only because its trunk prefix was taken for part of it.
    return not number.italian_leading_zero or phonenumbers.is_valid_number(number)


def _parsed(text: str, country: str | None) -> PhoneNumber | None:
    with suppress(phonenumbers.NumberParseException):
        return phonenumbers.parse(text, country)
    return None


def _international(number: PhoneNumber) -> str:
    return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)
