"""The sample export, saved again in the ways that people save files, all the way into Brevo."""

import csv
import gzip
import io

import orjson
import pytest

from syncward.sandbox.brevo import BrevoSimulator
from syncward.sandbox.shop import write_export


def as_csv(rows, encoding="utf-8", **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), **dialect)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode(encoding)


def each(rows, column, change):
    return [row | {column: change(row[column])} for row in rows]


def day_first(day):
    return "/".join(reversed(day.split("-")))


SAME_RESULT = {
    "semicolons": (lambda rows: as_csv(rows, delimiter=";"), {}),
    "tabs": (lambda rows: as_csv(rows, delimiter="\t"), {}),
    "a byte-order mark": (lambda rows: as_csv(rows, "utf-8-sig"), {}),
    "Windows-1252, stated": (lambda rows: as_csv(rows, "cp1252"), {"encoding": "cp1252"}),
    "UTF-16": (lambda rows: as_csv(rows, "utf-16"), {}),
    "UTF-16, stated": (lambda rows: as_csv(rows, "utf-16", delimiter="\t"), {"encoding": "utf-16"}),
    "everything quoted": (lambda rows: as_csv(rows, quoting=csv.QUOTE_ALL), {}),
    "empty rows": (lambda rows: as_csv([rows[0], dict.fromkeys(rows[0], ""), *rows[1:]]) + b"\r\n\r\n", {}),
    "a title": (lambda rows: b"Customers, December\r\n\r\n" + as_csv(rows), {}),
    "header case and spaces": (
        lambda rows: as_csv([{f" {k.upper()} ": v for k, v in row.items()} for row in rows]),
        {},
    ),
    "no apostrophes": (lambda rows: as_csv([{k: v.lstrip("'") for k, v in row.items()} for row in rows]), {}),
    "decimal commas": (
        lambda rows: as_csv(each(rows, "Total Spent", lambda v: v.replace(".", ",")), delimiter=";"),
        {},
    ),
    "gzip": (lambda rows: gzip.compress(as_csv(rows)), {"path": "customers.csv.gz"}),
    "JSON Lines": (
        lambda rows: b"\n".join(orjson.dumps({k: v.lstrip("'") for k, v in row.items()}) for row in rows),
        {"path": "customers.jsonl"},
    ),
}
NAMED_CAUSE = {
    "Windows-1252": (lambda rows: as_csv(rows, "cp1252"), {}, "source.encoding"),
    "dates with the day first": (lambda rows: as_csv(each(rows, "Born", day_first)), {}, "date_format"),
    "grouped thousands": (lambda rows: as_csv(each(rows, "Total Spent", lambda v: "1,234")), {}, "decimal"),
    "ids that a spreadsheet rounded": (
        lambda rows: as_csv(each(rows, "Customer ID", lambda v: "7E+12")),
        {},
        "rounded",
    ),
    "gzip, cut off": (lambda rows: gzip.compress(as_csv(rows))[:-300], {"path": "customers.csv.gz"}, "cut off"),
    "empty": (lambda rows: b"", {}, "empty"),
}


@pytest.fixture
def rows(world):
    write_export(world.exports / "sample.csv", customers=12)
    world.sync.update(key="Customer ID", consent={"field": "Accepts Email Marketing", "subscribed": ["yes"]})
    world.sync["fields"] = {
        "email": "Email",
        "FIRSTNAME": "First Name",
        "LASTNAME": "Note",
        "ZIP": "Default Address Zip",
        "SMS": "Phone",
        "TOTAL_SPENT": "Total Spent",
        "BIRTHDAY": "Born",
    }
    with (world.exports / "sample.csv").open(encoding="utf-8", newline="") as file:
        return [row | {"Born": f"1990-03-{10 + number}"} for number, row in enumerate(csv.DictReader(file))]


def load(world, name, content, source):
    """Into an empty account. Returns what arrived, and all that the sync had to say."""
    world.brevo = BrevoSimulator(now=world.clock.now)
    world.brevo.organization_id = name
    world.config["syncs"][name] = world.sync | {"source": world.sync["source"] | source}
    (world.exports / source.get("path", "customers.csv")).write_bytes(content)
    world.run(name)
    status = world.status(name)
    said = str(status["failures"] or "") + status["runs"][0].get("error", {}).get("message", "")
    return {contact.email: contact.attributes for contact in world.brevo.contacts.values()}, said


@pytest.mark.parametrize("form", SAME_RESULT)
def test_a_file_as_people_save_it_gives_the_clean_files_result(world, rows, form):
    save, source = SAME_RESULT[form]
    clean = load(world, "clean", as_csv(rows, lineterminator="\n"), {})
    assert (len(clean[0]), clean[1]) == (11, "")
    assert load(world, "saved", save(rows), source) == clean


@pytest.mark.parametrize("form", NAMED_CAUSE)
def test_a_file_that_cannot_be_read_for_sure_names_the_cause_and_nothing_wrong_arrives(world, rows, form):
    save, source, cause = NAMED_CAUSE[form]
    clean, _ = load(world, "clean", as_csv(rows), {})
    arrived, said = load(world, "saved", save(rows), source)
    assert cause in said
    assert all(clean[address] == attributes for address, attributes in arrived.items())


def test_a_stated_date_format_settles_dates_with_two_readings(world, rows):
    clean = load(world, "clean", as_csv(rows), {})
    world.sync["fields"]["BIRTHDAY"] = {"from": "Born", "date_format": "%d/%m/%Y"}
    assert load(world, "saved", as_csv(each(rows, "Born", day_first)), {}) == clean
