"""Values as real exports have them are read rightly, or fail with advice that leads to the right value."""

from datetime import date

import pytest

from syncward.core.errors import BadValue
from syncward.core.phones import _parsed
from syncward.core.values import to_phone
from syncward.records.erasures import record_erasure
from syncward.sync.identity import Identity
from tests.support.endpoint import Endpoint
from tests.support.workbooks import xlsx
from tests.support.world import customer, customers

UNICODE, ENCODED = "zoe@bücher.example", "zoe@xn--bcher-kva.example"


def sent(world, attribute, value, **rule):
    """What Brevo then has, or why the record failed."""
    world.sync["fields"][attribute] = {"from": "Value"} | rule
    world.export([customer(1, Value=value)])
    world.run()
    failures = world.status()["failures"]
    return failures[0]["reason"] if failures else world.contact(1).attributes.get(attribute)


@pytest.mark.parametrize(
    ("written", "country", "expected"),
    [
        ("4915112345678", "DE", "+4915112345678"),
        ("015112345678", "DE", "+4915112345678"),
        ("15112345678", "DE", "+4915112345678"),
        ("436641234567", "DE", "+436641234567"),
        ("0692 12 34 56", "FR", "+262692123456"),
        ("0690 12 34 56", "FR", "+590690123456"),
        ("612300001", "FR", "+33612300001"),
        ("33612300001.0", "FR", "+33612300001"),
        ("06 12 30 00 1", "FR", "invalid_phone"),
        ("+33 06 12 30 00 1", None, "invalid_phone"),
        ("32470123456", "FR", "+32470123456"),
        ("3.36123E+10", "FR", "rounded_number"),
        ("3931234567", "IT", "+393931234567"),
        ("02 1234 5678", "IT", "+390212345678"),
        ("6591234567", "DE", "ambiguous_phone"),
        ("6591234567", "ZZ", "+6591234567"),
        ("06591234567", "DE", "+496591234567"),
    ],
)
def test_phone_numbers(written, country, expected):
    try:
        assert to_phone(written, country) == expected
    except BadValue as problem:
        assert problem.reason == expected


@pytest.mark.parametrize(
    ("attribute", "value", "rule", "expected"),
    [
        ("BIRTHDAY", "14/07/57", {"date_format": "%d/%m/%y"}, "ambiguous_century"),
        ("BIRTHDAY", "14/07/57", {"date_format": "%d/%m/%y", "past": True}, "1957-07-14"),
        ("BIRTHDAY", "14/07/05", {"date_format": "%d/%m/%y", "past": True}, "2005-07-14"),
        ("BIRTHDAY", "03/15", {"date_format": "%m/%d"}, "date_without_year"),
        ("TAGS", "03/15", {}, "03/15"),
        ("BIRTHDAY", "0000-00-00", {}, None),
        ("BIRTHDAY", "32978", {}, "serial_date"),
        ("BIRTHDAY", "32978", {"date_format": "serial"}, "1990-04-15"),
        ("LASTNAME", "Null", {}, "Null"),
        ("LASTNAME", "NULL", {"default": "Customer"}, "Customer"),
        ("ZIP", "69001.0", {}, "69001"),
        ("TAGS", "2.0", {}, "2.0"),
        ("ZIP", "7.21045E+12", {}, "rounded_number"),
        ("VIP", "WAHR", {}, True),
        ("VIP", "0.0", {}, False),
        ("TIER", "2.0", {}, 2),
        ("INTERESTS", '"tea","coffee"', {}, ["coffee", "tea"]),
        ("INTERESTS", '"tea","coffee"', {"split": ","}, ["coffee", "tea"]),
        ("TAGS", '"tea, green","coffee"', {"split": ",", "part": "first"}, "tea, green"),
        ("TAGS", '"tea","coffee"', {}, "tea, coffee"),
    ],
)
def test_values(world, attribute, value, rule, expected):
    assert sent(world, attribute, value, **rule) == expected


def test_consent_that_was_saved_as_floats_still_counts(world):
    world.sync["consent"] |= {"subscribed": ["1"], "withdrawn": ["0"]}
    world.brevo.add_contact("person2@example.com", list_ids=[2])
    world.export([customer(1, Consent="1.0"), customer(2, Consent="0.0")])
    world.run()
    assert (world.contact(1).list_ids, world.contact(2).email_blacklisted) == ({2}, True)


@pytest.mark.parametrize("placeholder", ["NULL", "#N/A", "\\N"])
def test_a_placeholder_overwrites_no_name_and_is_noticed(world, placeholder):
    world.brevo.add_contact("person1@example.com", {"FIRSTNAME": "Ann"})
    world.export([customer(1, Name=placeholder)])
    assert any("placeholder" in warning for warning in world.plan()["warnings"])
    assert (world.run().noticed, world.contact(1).attributes["FIRSTNAME"]) == ({"placeholder": 1}, "Ann")


def test_a_placeholder_that_was_sent_as_a_value_is_cleared(world):
    world.sync["source"]["blanks"] = []
    world.export([customer(1, Name="NULL")])
    world.run()
    assert world.contact(1).attributes["FIRSTNAME"] == "NULL"
    del world.sync["source"]["blanks"]
    world.run()
    assert "FIRSTNAME" not in world.contact(1).attributes


def test_the_first_scan_after_an_upgrade_sends_what_was_converted_wrongly_and_nothing_else(world, monkeypatch):
    world.sync["fields"] |= {"SMS": {"from": "Phone", "country": "DE"}, "ZIP": "Zip"}
    phones = ["4915112345678", "015112345679", "015112345670"]
    world.export([customer(n, Phone=phones[n], Zip="69001.0" if n == 1 else "69001") for n in range(3)])
    with monkeypatch.context() as first_release:
        first_release.setattr("syncward.core.phones._choose_reading", lambda text, country: _parsed(text, country))
        first_release.setattr("syncward.connectors.conversion.to_text_field", str)
        world.run()
    assert world.contact(0).attributes["SMS"] == "494915112345678"
    cursor = world.cursor()
    cursor.source_identity = ""  # As format 1 has it.
    cursor.destination = Identity(
        world.services().syncs.get("customers"), world.services().digests
    ).format_1_destination()
    world.table.save(cursor)
    assert world.counts() == {"update": 2, "unchanged": 1}
    assert (world.contact(0).attributes["SMS"], world.contact(1).attributes["ZIP"]) == ("4915112345678", "69001")


@pytest.mark.parametrize(
    ("written", "meant"),
    [("an\u200bn@example.com\u200e", "ann@example.com"), ("o\u2019h@example.com", "o'h@example.com")],
)
def test_an_address_is_cleaned_of_what_pasting_added(world, written, meant):
    world.export([customer(1, Email=written)])
    world.run()
    assert world.emails_in_brevo() == {meant}


@pytest.mark.parametrize(("in_file", "in_brevo"), [(UNICODE, ENCODED), (ENCODED, UNICODE)])
def test_both_forms_of_a_domain_are_one_mailbox(world, in_file, in_brevo):
    world.brevo.add_contact(in_brevo)
    world.brevo.unsubscribe(in_brevo)
    world.export([customer(1, Email=in_file), customer(2, Email=in_brevo)])
    assert world.counts() == {"update": 1, "failed": 1}
    assert [(contact.email, contact.list_ids) for contact in world.brevo.contacts.values()] == [(in_brevo, set())]


def test_a_new_form_of_the_domain_is_no_change_of_address(world):
    world.sync["on_missing"] = "delete"
    world.export([customer(1, Email=UNICODE)])
    world.run()
    world.export([customer(1, Email=ENCODED)])
    assert (world.counts(), world.emails_in_brevo()) == ({"unchanged": 1}, {UNICODE})


@pytest.mark.parametrize("in_file", [UNICODE, ENCODED])
def test_an_erasure_that_the_first_release_stored_holds_for_both_forms(world, in_file):
    record_erasure(world.table, world.services().digests.short("address", [UNICODE.encode()])[0])
    world.export([customer(1, Email=in_file)])
    assert world.run().skipped_because == {"erased": 1}


def write(world, content, name="customers.csv"):
    world.sync["source"]["path"] = name
    (world.exports / name).write_bytes(content)
    world.touch(world.exports / name)


@pytest.mark.parametrize("plain_rows", [0, 3000])
@pytest.mark.parametrize("name", ["Zoé", "Müller-Ærø €", "É"])
@pytest.mark.parametrize(
    ("stated", "saved"),
    [("cp1252", "cp1252"), ("cp1252", "utf-8"), ("cp1252", "utf-8-sig"), ("cp1252", "utf-16"), (None, "utf-16")],
)
def test_a_file_is_read_rightly_however_this_export_was_saved(world, stated, saved, name, plain_rows):
    world.sync["source"]["encoding"] = stated
    lines = ["id,Email,Name,City,Consent", *(f"{n},,Some Name,Some City,no" for n in range(2, plain_rows))]
    write(world, "\r\n".join([*lines, f"1,person1@example.com,{name},Lyon,yes\r\n"]).encode(saved))
    world.run()
    assert world.contact(1).attributes["FIRSTNAME"] == name


@pytest.mark.parametrize("last", ["Total,,,,2", "Grand total:,12.50", ",Summe,,3,"])
def test_a_last_row_of_totals_is_left_out_and_noticed(world, last):
    del world.sync["consent"]
    world.sync |= {"destination": {"connection": "hook"}, "fields": {"id": "id", "name": "Name"}}
    endpoint = Endpoint(world)
    write(world, f"id,Email,Name,City,Consent\nSum,,5,,\n7,,Total,,yes\n{last}\n".encode())
    summary = world.run()
    assert (list(endpoint.records), summary.noticed, summary.counts.failed) == (["Sum", "7"], {"totals_row": 1}, 0)


def test_a_workbooks_cells_keep_their_meaning_and_their_row(world):
    world.sync["fields"] |= {"BIRTHDAY": "Born", "EXT_ID": "Card"}
    rows = [
        [*customer(1), "Born", "Card"],
        [*customer(1, City="Lyon\nCedex").values(), date(1957, 7, 14), 7210450001234],
    ]
    write(world, xlsx({"A": [*rows, [*customers(1, 2)[0].values(), None, 12345678901234567890]]}), "customers.xlsx")
    world.run()
    expected = {"FIRSTNAME": "Name1", "CITY": "Lyon\nCedex", "BIRTHDAY": "1957-07-14", "EXT_ID": "7210450001234"}
    assert world.contact(1).attributes == expected
    assert [(one["at"], one["reason"]) for one in world.status()["failures"]] == [("line 3", "rounded_number")]


def test_a_workbook_that_is_cut_off_says_so(world):
    write(world, xlsx({"A": [["id"]]})[:-30], "customers.xlsx")
    assert "cut off" in world.run().error
