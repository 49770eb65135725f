"""Versions, marks and lines, in a folder and in S3."""

from datetime import UTC, datetime

import pytest


def numbered(count):
    return "id,email\n" + "".join(f"{number},c{number}@example.com\n" for number in range(1, count + 1))


def ids(pages):
    return [int(row[0]) for page in pages for row in page.rows]


def one_pass(source, scope="a.csv", previous=None, floor=None, size=2):
    mark = source.begin(scope, previous, floor)
    return list(source.read(scope, mark, size)) if mark else []


@pytest.mark.parametrize("count", [0, 4, 5])
def test_only_the_last_page_is_done_and_an_unchanged_file_is_not_read_again(exports, count):
    exports.put("a.csv", numbered(count))
    source = exports.source("a.csv")
    pages = one_pass(source)
    assert ids(pages) == list(range(1, count + 1))
    assert [page.bookmark.done for page in pages] == [False] * (len(pages) - 1) + [True]
    assert source.begin("a.csv", pages[-1].bookmark, None) is None


def test_a_pass_resumes_after_any_mark_and_still_knows_the_keys_before_it(exports):
    exports.put("a.csv", 'id,email\n1,"two\nlines"\n\n2,b\n3,c\n1,again\n')
    source = exports.source("a.csv")
    pages = one_pass(source, size=1)
    for read, page in enumerate(pages[:-1], 1):
        rest = one_pass(source, previous=page.bookmark, size=1)
        assert ids(rest) == [1, 2, 3, 1][read:]
        assert rest[-1].problems[0].reason == "duplicate_key"


def test_a_replaced_file_is_read_from_the_top(exports):
    exports.put("a.csv", numbered(3))
    source = exports.source("a.csv")
    pages = one_pass(source)
    exports.put("a.csv", numbered(4))
    assert [ids(one_pass(source, previous=page.bookmark)) for page in pages] == [[1, 2, 3, 4]] * 2


def test_a_file_replaced_during_a_pass_is_sent_and_is_read_again(exports):
    exports.put("a.csv", numbered(3))
    source = exports.source("a.csv")
    mark = source.begin("a.csv", None, floor=4e9)
    exports.put("a.csv", numbered(4))
    (page,) = source.read("a.csv", mark, 10)
    assert not page.baseline
    assert ids(one_pass(source, previous=page.bookmark)) == [1, 2, 3, 4]


def test_a_complete_read_whose_file_changes_under_it_ends_with_the_whole_new_version(exports):
    exports.put("a.csv", numbered(1003))
    pages = exports.source("a.csv").everything("a.csv")
    first = next(pages)
    exports.put("a.csv", numbered(2))
    for rest in (list(pages), list(exports.source("a.csv").everything("a.csv", first.bookmark))):
        assert (ids(rest), rest[-1].bookmark.done) == ([1, 2], True)
        assert first.bookmark.version not in {page.bookmark.version for page in rest}


def test_only_a_file_older_than_the_starting_point_is_a_baseline(exports):
    exports.put("a.csv", numbered(1))
    source = exports.source("a.csv")
    assert [one_pass(source, floor=floor)[0].baseline for floor in (None, 1e9, 4e9)] == [False, False, True]


def test_records_are_fetched_by_line_and_lines_that_are_gone_are_left_out(exports):
    exports.put("a.csv", numbered(5))
    source = exports.source("a.csv")
    (page,) = source.fetch("a.csv", ["5", "2", "1", "99"])
    assert (ids([page]), page.locators) == ([1, 4], [2, 5])
    assert list(source.fetch("a.csv", [])) == []


def test_a_file_that_lands_in_the_same_second_as_the_last_is_not_missed(bucket, monkeypatch):
    second = datetime(2026, 3, 1, 9, tzinfo=UTC)
    monkeypatch.setattr("moto.s3.models.utcnow", lambda: second.replace(tzinfo=None))
    source, marks = bucket.source("/"), {}

    def run():
        read = {scope: one_pass(source, scope, marks.get(scope), second.timestamp() + 0.5) for scope in source.scopes()}
        marks.update({scope: pages[-1].bookmark for scope, pages in read.items() if pages})
        return [scope for scope, pages in read.items() if pages and not pages[0].baseline]

    bucket.put("a.csv", numbered(1))
    assert run() == ["a.csv"]
    bucket.put("b.csv", numbered(1))
    assert run() == ["b.csv"]
    bucket.put("a.csv", numbered(1).replace("c1", "d1"))
    assert run() == ["a.csv"]
    assert run() == []


def test_addresses_that_differ_in_case_are_one_key_on_every_reading(folder):
    folder.put("a.csv", "email,consent\nbo@example.com,yes\nBo@example.com,no\nBO@example.com,yes\n")
    source = folder.source("a.csv", ("email", "consent"))
    assert [page.problems for page in source.everything("a.csv")] == [{}]
    source.keys_are_addresses = True
    for (page,) in (one_pass(source, size=9), source.everything("a.csv"), source.fetch("a.csv", ["2", "3", "4"])):
        assert (page.locators, list(page.problems), page.problems[1].reason) == ([2, 3], [1], "duplicate_key")


def test_identity_is_the_url_however_it_is_spelt_and_wherever_the_project_is(folder):
    def identity(url):
        folder.url = url
        return folder.source("a.csv").identity()

    assert {identity(url) for url in ("exports", "./exports/", "exports/.")} == {"exports"}
    assert identity("s3://shop/daily/") == identity("s3://shop/daily") != identity("s3://shop/weekly")
