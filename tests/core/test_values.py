import random
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import phonenumbers
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from syncward.core.digests import canonical
from syncward.core.errors import BadValue
from syncward.core.phones import read_in_full, read_phone
from syncward.core.reasons import REASONS
from syncward.core.values import (
    comparable,
    is_blank,
    to_boolean,
    to_date,
    to_email,
    to_moment,
    to_number,
    to_phone,
    to_text,
)

days = st.dates(date(1900, 1, 1), date(2100, 1, 1))
anything = st.one_of(
    st.none(),
    st.booleans(),
    st.integers() | st.just(10**400),
    st.floats(),
    st.decimals(),
    st.datetimes(),
    st.text(),
    st.text("0123456789 .,-+/:eET$", max_size=14),
    st.lists(st.text(max_size=3), max_size=2),
    st.dictionaries(st.text(max_size=3), st.integers(), max_size=2),
)


def outcome(convert, *arguments):
    try:
        return convert(*arguments)
    except BadValue as bad:
        return bad.reason


@settings(max_examples=200)
@given(anything)
def test_any_value_is_converted_once_and_for_all_or_refused_with_a_known_reason(value):
    for convert in (to_boolean, to_date, to_email, to_moment, to_number, to_phone, to_text, comparable):
        try:
            converted = convert(value)
        except BadValue as bad:
            assert bad.reason in REASONS
        else:
            assert convert(converted) == converted
            assert canonical(converted)


@given(st.decimals(-(10**9), 10**9, places=3), st.sampled_from([",.", ".,", " ,", " .", "\u202f,", "'.", "_.", "_,"]))
def test_a_number_is_read_as_written_or_refused_as_ambiguous_but_never_misread(number, marks):
    text = f"{number.normalize():,f}".translate(str.maketrans(",.", marks)).replace("_", "")
    assert to_number(text, marks[1]) == float(number)
    assert outcome(to_number, text) in (float(number), "ambiguous_number")


@given(st.integers(-(2**63), 2**63 - 1))
def test_a_whole_number_stays_exact(number):
    assert [to_number(form) for form in (number, str(number), Decimal(number), f"{number}.00")] == [number] * 4


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("1,234.50", 1234.5),
        ("1.234,50", 1234.5),
        ("1 234,567", 1234.567),
        ("12,34,567", 1234567),
        ("0,125", 0.125),
        (".5", 0.5),
        (" 12 ", 12),
        ("12,50\u00a0€", 12.5),
        ("-$5", -5),
        ("\u22125", -5),
        ("1.234E+02", 123.4),
        ("9007199254740993", 9007199254740993),
        ("1,234", "ambiguous_number"),
        ("1.234", "ambiguous_number"),
        *[(text, "invalid_number") for text in ("", "NaN", "1e999", "1,2,3", "1_000", "12 kg", "(5)", ".", True)],
    ],
)
def test_numbers_as_people_write_them(written, expected):
    assert outcome(to_number, written) == expected


@given(days, st.sampled_from(["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %B %Y", "%b %d, %Y"]))
def test_a_date_is_read_as_written_or_refused_as_ambiguous_but_never_misread(day, layout):
    for text in (day.strftime(layout), day.strftime(f" {layout} 10:30")):
        assert to_date(text, layout) == day
        assert outcome(to_date, text) in (day, "ambiguous_date")


@pytest.mark.parametrize(
    ("written", "layout", "expected"),
    [
        ("18-06-2024", None, date(2024, 6, 18)),
        ("3/3/2026", None, date(2026, 3, 3)),
        ("2026-03-01T23:30:00-05:00", None, date(2026, 3, 1)),
        (datetime(2026, 3, 1, 10), "%d/%m/%Y", date(2026, 3, 1)),
        ("2026-03-01", "%d/%m/%Y", date(2026, 3, 1)),
        ("01/02/2026", None, "ambiguous_date"),
        ("25/12/26", None, "ambiguous_date"),
        ("12/25/2026", "%d/%m/%Y", "invalid_date"),
        ("01/02/2026", "%d/%d/%Y", "invalid_date"),
        ("2026-02-30", None, "invalid_date"),
        ("46082", None, "serial_date"),
    ],
)
def test_dates_as_people_write_them(written, layout, expected):
    assert outcome(to_date, written, layout) == expected


@given(st.datetimes(datetime(1900, 1, 1), datetime(2100, 1, 1)), st.integers(-720, 840))
def test_a_moment_is_the_same_in_any_zone_and_in_utc_when_it_names_none(naive, minutes):
    moment = naive.replace(tzinfo=UTC)
    local = moment.astimezone(timezone(timedelta(minutes=minutes)))
    assert {to_moment(form) for form in (naive, naive.isoformat(), local, f" {local}")} == {moment}
    assert to_moment(local).tzinfo is UTC


def test_moments_as_exports_write_them():
    assert to_moment("2026-03-01 10:30:00 +0100") == datetime(2026, 3, 1, 9, 30, tzinfo=UTC)
    assert to_moment("01/03/2026 10:30", "%d/%m/%Y %H:%M") == datetime(2026, 3, 1, 10, 30, tzinfo=UTC)


def test_a_count_of_milliseconds_is_not_read_as_a_day_in_the_1700s():
    assert outcome(to_moment, 1701011212345) == "invalid_date"


def test_an_address_loses_its_case_and_padding():
    assert to_email(" Léa.D'Arcy+tea@Example.co.uk\n") == "léa.d'arcy+tea@example.co.uk"


@pytest.mark.parametrize(
    "text",
    ["", "mira", "mira@example", "a..b@example.com", "a@b.co, c@d.co", "Mira <a@b.co>", "a@b.co\nBcc: c@d.co"],
)
def test_what_is_not_one_address_is_refused(text):
    assert outcome(to_email, text) == "invalid_email"


@pytest.mark.parametrize(
    ("written", "country", "expected"),
    [
        ("+33 (0)6 39 98 00 01", None, "+33639980001"),
        (" 0033639980001", None, "+33639980001"),
        ("06.39.98.00.01", "FR", "+33639980001"),
        (639980001, "FR", "+33639980001"),
        ("+33639980001", "US", "+33639980001"),
        ("30123456.0", "DE", "+4930123456"),
        ("0639980001", None, "phone_needs_country"),
        ("555-0100", "US", "invalid_phone"),
        ("3.36399E+10", "FR", "rounded_number"),
        ("none", "FR", "invalid_phone"),
    ],
)
def test_phone_numbers_as_people_write_them(written, country, expected):
    assert outcome(to_phone, written, country) == expected


def test_words_for_yes_and_no_compare_equal_and_other_words_are_not_booleans():
    for meaning, words in ((True, [True, 1, "TRUE", " Yes ", "oui"]), (False, [False, 0, "n", "FAUX"])):
        assert {(to_boolean(word), comparable(word)) for word in words} == {(meaning, "yes" if meaning else "no")}
    assert outcome(to_boolean, "maybe") == outcome(to_boolean, "") == "invalid_boolean"


def test_zero_and_false_are_values_and_spaces_are_not():
    assert all(map(is_blank, [None, "", " \t", []]))
    assert not any(map(is_blank, [0, False, "0", [""]]))


def test_text_is_never_written_in_python_notation():
    values = [None, True, date(2026, 3, 1), ["tea", False], {"b": None, "a": "é"}]
    assert list(map(to_text, values)) == ["", "true", "2026-03-01", "tea, false", '{"a": "é", "b": null}']


def test_the_quick_reading_of_a_phone_number_agrees_with_the_full_one_in_every_country():
    chance = random.Random(1)
    for code in (*phonenumbers.COUNTRY_CODE_TO_REGION_CODE, 0, 999):
        for _ in range(40):
            start = chance.choice(["", "", "0", "1", "8", "9", "06", "15", " "])
            text = f"+{code}{start}{chance.randrange(10 ** chance.randint(4, 12))}"
            assert outcome(read_phone, text, None) == outcome(read_in_full, text, None), text


@settings(max_examples=200, derandomize=True)
@given(st.from_regex(r"-?[0-9]{1,13}(\.[0-9]{1,2})?", fullmatch=True))
def test_a_plain_number_is_read_as_its_decimal_is(text):
    assert repr(to_number(text)) == repr(to_number(Decimal(text)))
