"""Each form of a file gives the clean file's rows, or a message that names the cause."""

import csv
import gzip
import io
import json

import pytest

from syncward.connectors.files.lines import MAX_LINE_CHARACTERS
from syncward.core.errors import OutOfTime, Refusal
from syncward.sandbox.shop import COLUMNS, write_export

FIELDS = ["Customer ID", "Email", "Last Name", "Default Address Zip", "Phone", "Total Spent", "Note", "Tags"]


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    write_export(path := tmp_path_factory.mktemp("shop") / "customers.csv", customers=14)
    return list(csv.reader(io.StringIO(path.read_text("utf-8"))))


@pytest.fixture(scope="module")
def clean(table):
    return [[row[COLUMNS.index(field)].removeprefix("'") for field in FIELDS] for row in table[1:]]


def saved(table, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(table)
    return text.getvalue()


def values(records):
    return [row for _, row in records]


FORMS = {
    "crlf": saved,
    "lf": lambda table: saved(table, lineterminator="\n"),
    "cr": lambda table: saved(table).replace("\r\n", "\r"),
    "no last newline": lambda table: saved(table).rstrip(),
    "semicolons": lambda table: saved(table, delimiter=";"),
    "tabs": lambda table: saved(table, delimiter="\t"),
    "pipes": lambda table: saved(table, delimiter="|"),
    "all quoted, with a BOM": lambda table: "\ufeff" + saved(table, quoting=csv.QUOTE_ALL),
    "separator line": lambda table: "sep=;\r\n" + saved(table, delimiter=";"),
    "title": lambda table: saved([["Customers, by Email", "", ""], [], ["Email", "ops@example.com"], *table]),
    "title with a lone quote": lambda table: '"Customers\n' + saved(table),
    "empty rows": lambda table: saved([[], *table[:3], [], [""] * 20, ["  "], *table[3:], [""] * 20, []]),
    "header case and spaces": lambda table: saved([[f" {name.upper()} " for name in table[0]], *table[1:]]),
    "snake case": lambda table: saved([[name.lower().replace(" ", "_") for name in table[0]], *table[1:]]),
    "wrapped header": lambda table: saved([[name.replace(" ", "\n", 1) for name in table[0]], *table[1:]]),
    "padded cells": lambda table: saved([[f" {cell} " for cell in row] for row in table]),
    "columns reversed": lambda table: saved([row[::-1] for row in table]),
    "empty columns": lambda table: saved([["", *row, "", ""] for row in table]),
    "two files joined": lambda table: f"\ufeff{saved(table[:5])}\ufeff{saved([table[0], *table[5:]])}",
    "excel formulas": lambda table: saved([table[0], *([f'="{row[0][1:]}"', *row[1:]] for row in table[1:])]),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_csv_gives_the_same_rows_however_it_was_saved(folder, table, clean, form):
    assert values(folder.read(FORMS[form](table), FIELDS)) == clean


@pytest.mark.parametrize(
    ("written", "stated"), [("cp1252", "cp1252"), ("utf-16", "utf-16"), ("utf-16", None), ("utf-8-sig", "utf-8")]
)
def test_a_stated_encoding_is_used(folder, table, clean, written, stated):
    assert values(folder.read(saved(table).encode(written), FIELDS, encoding=stated)) == clean
    assert folder.source("a.csv", encoding=stated).field_names("a.csv") == list(COLUMNS)


@pytest.mark.parametrize("name", ["a.csv.gz", "a.jsonl", "A.NDJSON.GZ"])
def test_gzip_and_json_lines_give_the_same_rows(exports, table, clean, name):
    lines = "\ufeff" + "\r\n\r\n".join(json.dumps(dict(zip(FIELDS, row, strict=True))) for row in clean)
    content = (saved(table) if "csv" in name else lines).encode()
    assert (
        values(exports.read(gzip.compress(content) if name.lower().endswith("gz") else content, FIELDS, name)) == clean
    )


def test_an_apostrophe_is_dropped_only_where_it_protects_a_number(folder):
    records = folder.read("id,email\n'007,'+336\n2,'t Hooft\n3,=SUM(A1)\n")
    assert values(records) == [["007", "+336"], ["2", "'t Hooft"], ["3", "=SUM(A1)"]]


def test_a_record_is_located_by_the_line_on_which_it_starts(folder):
    assert folder.read('Title\nid,"a\nnote",email\n1,"two\nlines",a\n\n2,,b\n') == [(4, ["1", "a"]), (7, ["2", "b"])]


def test_a_column_with_the_exact_name_wins_over_a_near_one(folder):
    assert values(folder.read("id,E_mail,E mail\n1,a,b\n", ["id", "E mail"])) == [["1", "b"]]


def test_an_accent_in_a_header_may_be_composed_or_not(folder):
    assert values(folder.read("Pre\u0301nom\nLéa\n", ["Prénom"])) == [["Léa"]]


def test_a_header_alone_is_a_file_without_records(folder):
    assert folder.read("id,email\n") == []


def test_a_bad_row_costs_one_record(folder):
    assert folder.read("id,email,city\n1,a,Lyon,extra\n7.01E+12,b,Nice\n3,c,Lille\n3,c,Lille\n3,d,Lille\n4,e") == [
        (2, "wrong_column_count"),
        (3, "rounded_number"),
        (4, ["3", "c"]),
        (6, "duplicate_key"),
        (7, "wrong_column_count"),
    ]


def test_a_bad_json_line_costs_one_record_and_fields_may_be_nested_or_absent(folder):
    lines = '[1]\n{"id": 1}\n{"id": 2, "to": {"city": " Lyon "}}\n{"id": 3, "to.city": ["x"]}\n{"id": 4, "to'
    assert values(folder.read(lines, ["id", "to.city"], "a.jsonl")) == [
        "invalid_json",
        [1, None],
        [2, "Lyon"],
        [3, ["x"]],
        "invalid_json",
    ]


@pytest.mark.parametrize("line", ['{"id": 1, "to": {"city": null}}', '{"id": 1, "to": null}'])
def test_a_json_field_that_is_always_null_is_not_taken_for_a_misspelt_one(folder, line):
    assert values(folder.read(line, ["id", "to.city"], "a.jsonl")) == [[1, None]]


def test_a_misspelt_json_field_is_refused_before_any_record_is_given_out(folder):
    folder.put("a.jsonl", "".join(f'{{"id": {number}, "e_mail": "x"}}\n' for number in range(9)))
    source = folder.source("a.jsonl")
    with pytest.raises(Refusal, match=r"no record has the field 'email'\. Did you mean 'e_mail'"):
        next(source.read("a.jsonl", source.begin("a.jsonl", None, None), 2))


@pytest.mark.parametrize(("name", "content"), [("a.csv", "id,email\n1,a\n"), ("a.jsonl", '{"id": 1}\n')])
def test_reading_stops_when_the_budget_does(folder, name, content):
    folder.budget.end_now()
    with pytest.raises(OutOfTime):
        folder.read(content, name=name)


PACKED = gzip.compress(b"id,email\n1,mira@example.com\n")
UNREADABLE = {
    "no bytes": ("a.csv", b"", "it is empty"),
    "blank lines": ("a.csv", "\ufeff\n \n", "it is empty"),
    "no json": ("a.jsonl", "\n", "it is empty"),
    "json array": ("a.jsonl", '[{"id": 1, "email": "mira@example.com"}]', "one object on each line"),
    "no header": ("a.csv", "1,mira@email\n", "no column 'id'. Check its header row"),
    "misspelt column": ("a.csv", "id,emial\n1,mira\n", "no column 'email'. Did you mean 'emial'?"),
    "column twice": ("a.csv", "id,email,email\n1,mira,b\n", "two columns named 'email'"),
    "windows text": ("a.csv", "id,email\n1,miraé\n".encode("cp1252"), "not UTF-8 text. Set `source.encoding`"),
    "utf-16 without a BOM": ("a.csv", "id,email\n".encode("utf-16-le"), "`source.encoding`"),
    "cut inside quotes": ("a.csv", 'id,email\n1,a\n2,"mira', "line 3 has a misplaced quote or is cut off"),
    "stray quote": ("a.csv", 'id,email\n1,"mira\n2,"b"\n', "line 2 has a misplaced quote"),
    "cut gzip": ("a.csv.gz", PACKED[:-6], "cut off, or is not gzip"),
    "wrong checksum": ("a.csv.gz", PACKED[:-8] + bytes(8), "cut off, or is not gzip"),
    "not gzip": ("a.csv.gz", "id,email\n", "cut off, or is not gzip"),
    "long line": ("a.csv", "id,email\n1," + "x" * MAX_LINE_CHARACTERS, "line of over 1,000,000 characters"),
    "endless cell": ("a.csv", 'id,email\n1,"' + ("x" * 999 + "\n") * 1001, "line 2 has a misplaced quote"),
}


@pytest.mark.parametrize("case", UNREADABLE)
def test_an_unreadable_file_is_refused_with_its_name_and_the_cause_but_no_value(folder, case):
    name, content, cause = UNREADABLE[case]
    with pytest.raises(Refusal) as refusal:
        folder.read(content, name=name)
    assert refusal.value.message.startswith(name)
    assert cause in refusal.value.message
    assert "mira" not in refusal.value.message


def test_the_size_limit_counts_what_a_file_unpacks_to(folder, monkeypatch):
    monkeypatch.setattr("syncward.connectors.files.lines.MAX_FILE_CHARACTERS", 1000)
    with pytest.raises(Refusal, match="holds over 1,000 characters"):
        folder.read(gzip.compress(b"id,email\n" + b"\n" * 2000), name="a.csv.gz")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "Customers;;\n\nid;email;tags\n1;a;b,c,d,e,f\n2;b;\n"),
        ("a.csv", ",id,email,tags\n0,1,a,b\n1,2,c,d\n"),
        ("a.jsonl", '{"id": 1, "email": "a"}\nbroken\n{"id": 2, "tags": []}\n'),
    ],
)
def test_field_names_are_found_without_knowing_any_and_are_never_a_record(folder, name, content):
    folder.put(name, content)
    assert folder.source(name).field_names(name) == ["id", "email", "tags"]
