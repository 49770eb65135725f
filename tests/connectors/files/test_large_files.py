"""Going on in the middle of a file, and rows that are very wide or very deep."""

import gzip
import json
import os

import pytest

from syncward.connectors.files import bucket as s3
from syncward.connectors.files import formats, index, reader, source
from syncward.core.bookmarks import Bookmark
from syncward.core.clock import Budget
from syncward.core.errors import Refusal

COUNT = 2000
RECORDS = [(str(number * 7919 % 10_007), f"二行\r\n{number}") for number in range(COUNT)]
RECORDS += [RECORDS[0], (RECORDS[1][0], "other"), ("7.01E+12", "rounded"), ("last", "row")]


@pytest.fixture(autouse=True)
def small_is_large(monkeypatch):
    monkeypatch.setattr(reader, "INDEX_AFTER_CHARACTERS", 1000)
    monkeypatch.setattr(reader, "CHARACTERS_PER_TICK", 100)
    monkeypatch.setattr(index, "MIN_CHARACTERS_APART", 100)


@pytest.fixture
def parsed(monkeypatch):
    """The lines of the rows that have been parsed."""
    lines, blocks = [], formats.Parser.blocks

    def counted(parser, text, characters):
        for block in blocks(parser, text, characters):
            lines.extend(row[0] for row in block)
            yield block

    monkeypatch.setattr(formats.Parser, "blocks", counted)
    return lines


def export(name="a.csv", encoding=None, end="\n"):
    if "csv" in name:
        lines = ["Title", "id;email", *(f'{key};"{text}"' for key, text in RECORDS)]
    else:
        lines = [json.dumps({"id": key, "email": text}, ensure_ascii=False) for key, text in RECORDS]
    content = (end.join(lines) + end).encode(encoding or "utf-8-sig")
    return gzip.compress(content) if name.endswith(".gz") else content


def records(pages):
    return [
        (line, row, page.problems[at].reason if at in page.problems else None)
        for page in pages
        for at, (line, row) in enumerate(zip(page.locators, page.rows, strict=True))
    ]


def one_pass(opened, previous=None, name="a.csv"):
    return list(opened.read(name, opened.begin(name, previous, None), 100))


@pytest.mark.parametrize(
    ("name", "encoding", "end"),
    [
        ("a.csv", None, "\n"),
        ("a.csv", None, "\r"),
        ("a.csv", "utf-16", "\r\n"),
        ("a.csv", "utf-32-be", "\n"),
        ("a.csv", "shift_jis", "\r\n"),
        ("a.csv", "iso2022_jp", "\n"),
        ("a.csv.gz", None, "\n"),
        ("a.jsonl", None, "\r\n"),
        ("a.jsonl.gz", "utf-16", "\n"),
    ],
)
def test_a_reading_near_the_end_parses_little_and_still_knows_the_keys_before_it(folder, parsed, name, encoding, end):
    def opened():
        return folder.source(name, encoding=encoding)

    folder.put(name, export(name, encoding, end))
    pages = one_pass(opened(), name=name)
    whole = records(pages)
    assert [tuple(row) for _, row, _ in whole] == RECORDS[:COUNT] + RECORDS[COUNT + 1 :]
    assert [reason for _, _, reason in whole[-4:]] == [None, "duplicate_key", "rounded_number", None]
    near_the_end = Bookmark.model_validate_json(pages[-2].bookmark.model_dump_json())
    parsed.clear()
    assert records(one_pass(opened(), near_the_end, name)) == whole[COUNT:]
    assert records(opened().everything(name, near_the_end)) == whole[COUNT:]
    retrying, wanted = opened(), [whole[0], whole[1000], whole[1001], whole[-3]]
    assert retrying.begin(name, pages[-1].bookmark, None) is None
    assert records(retrying.fetch(name, [str(line) for line, _, _ in reversed(wanted)])) == wanted
    assert len(parsed) < COUNT / 5


def test_only_the_parts_that_are_read_are_downloaded(bucket, monkeypatch):
    bucket.put("a.csv", content := export())
    monkeypatch.setattr(s3, "BLOCK_BYTES", 4096)
    starts, download = [], s3.Bucket._download
    monkeypatch.setattr(s3.Bucket, "_download", lambda *given: starts.append(given[3]) or download(*given))
    pages = one_pass(bucket.source("a.csv"))
    assert starts == list(range(0, len(content), 4096))
    starts.clear()
    assert records(one_pass(bucket.source("a.csv"), pages[-2].bookmark)) == records(pages[-1:])
    assert len(starts) <= 4 < len(content) / 4096 / 2


def test_parts_of_two_versions_in_s3_are_never_joined(bucket, monkeypatch):
    monkeypatch.setattr(s3, "BLOCK_BYTES", 4096)
    bucket.budget = Budget(bucket.platform.clock, 25)
    bucket.put("a.csv", export())
    opened = bucket.source("a.csv")
    pages = opened.read("a.csv", opened.begin("a.csv", None, None), 100)
    next(pages)
    bucket.put("a.csv", export().replace("二".encode(), "三".encode()))
    rest = records(pages)
    assert rest[-COUNT - 3 :] == records(one_pass(bucket.source("a.csv")))


@pytest.mark.parametrize("seconds", [25, 870])
def test_a_bookmark_with_only_a_line_gives_the_same_rows_and_only_a_worker_makes_an_index(folder, seconds):
    folder.put("a.csv", export())
    pages = one_pass(folder.source("a.csv"))
    folder.budget = Budget(folder.platform.clock, seconds)
    rest = one_pass(folder.source("a.csv"), Bookmark(version=pages[9].bookmark.version, after=pages[9].bookmark.after))
    assert records(rest) == records(pages[10:])
    assert bool(rest[0].bookmark.index) == (seconds == 870)


def test_an_index_is_not_used_for_another_version_or_other_fields(folder):
    folder.put("a.csv", export())
    bookmark = one_pass(folder.source("a.csv"))[-2].bookmark
    assert [row for _, row, _ in records(one_pass(folder.source("a.csv", ["id"]), bookmark))] == [
        ["7.01E+12"],
        ["last"],
    ]
    folder.put("a.csv", export().replace(b"last", b"0").replace(b"Title", b"A longer title"))
    assert records(folder.source("a.csv").read("a.csv", bookmark, 100))[-1][1:] == (["0", "row"], "duplicate_key")


def test_an_index_that_is_too_large_stays_out_of_the_bookmark(folder, monkeypatch):
    monkeypatch.setattr(source, "MAX_INDEX_CHARACTERS", 100)
    folder.put("a.csv", export())
    pages = one_pass(folder.source("a.csv"))
    assert not any(page.bookmark.index for page in pages)
    assert records(one_pass(folder.source("a.csv"), pages[-2].bookmark)) == records(pages[-1:])


def test_an_index_that_takes_too_long_is_given_up_and_the_reading_goes_on(folder, clock, monkeypatch):
    monkeypatch.setattr(index.IndexBuilder, "offer_place", lambda builder, lines: clock.advance(100))
    folder.budget = Budget(clock, 870)
    folder.put("a.csv", export())
    pages = one_pass(folder.source("a.csv"))
    assert (len(records(pages)), pages[-1].bookmark.index) == (COUNT + 3, None)


def test_the_rows_before_a_fault_are_given_although_no_index_can_be_made(folder):
    folder.put("a.csv", export() + b'1;"cut')
    pages = []
    with pytest.raises(Refusal, match="misplaced quote"):
        pages.extend(folder.source("a.csv").everything("a.csv"))
    assert len(records(pages)) == 1000


@pytest.mark.parametrize(("name", "line"), [("a.csv", "{},{}\n"), ("a.jsonl", '{{"id": "{}", "email": "{}"}}\n')])
def test_a_page_of_wide_rows_is_short(folder, name, line):
    header = "id,email\n" if name == "a.csv" else ""
    folder.put(name, header + "".join(line.format(number, "x" * 180_000) for number in range(30)))
    opened = folder.source(name)
    lines = [str(number) for number in range(1, 32)]
    for pages in (one_pass(opened, name=name), opened.everything(name), opened.fetch(name, lines)):
        assert [len(page.rows) for page in pages] == [23, 7]


@pytest.mark.parametrize("depth", [251, 300, 100_000])
@pytest.mark.parametrize(("opening", "closing"), [("[", "]"), ('{"]":', "}")])
def test_a_deep_value_costs_its_record_which_keeps_its_key(folder, depth, opening, closing):
    deep = opening * depth + "1" + closing * depth
    lines = [f'{{"email": {deep}, "id": 1}}', f'{{"id": 2, "email": "b", "unused": {deep}}}', f'{{"id": 3, "a": {deep}']
    folder.put("a.jsonl", "\n".join(lines) + "\n")
    assert records(folder.source("a.jsonl").everything("a.jsonl")) == [
        (1, [1, None], "nested_too_deeply"),
        (2, [2, "b"], None),
        (3, ["", ""], "invalid_json"),
    ]


def test_a_folder_last_changed_when_its_newest_file_did(folder):
    for name, moment in (("a.csv", 3e8), ("b.csv", 2e8)):
        folder.put(name, "id,email\n")
        os.utime(folder.root / name, (moment, moment))
    assert (folder.source("/").changed_at(), folder.source("b.csv").changed_at()) == (3e8, 2e8)


def test_the_age_of_a_file_that_was_looked_at_costs_no_request(bucket, monkeypatch):
    bucket.put("a.csv", "id,email\n")
    opened = bucket.source("a.csv")
    opened.begin("a.csv", None, None)
    modified_at = bucket.source("a.csv").changed_at()
    monkeypatch.delattr(s3.Bucket, "_head")
    assert opened.changed_at() == modified_at > 1e9
