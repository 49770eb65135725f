"""A file that is overwritten in place, as by `cp`, never gives a row made of two versions."""

import os

import pytest

from syncward.core.errors import ProviderError
from tests.support.world import customer

COUNT = 9000  # Several buffers of them.


def export(word):
    return "id,email\n" + "".join(f"{number},{word}{number}@{word}.example\n" for number in range(1, COUNT + 1))


OLD, NEW = export("old"), export("longer")


def lines_of(pages):
    assert not any(page.problems for page in pages)
    return [",".join(row) for page in pages for row in page.rows]


def start_reading(source):
    return source.read("a.csv", source.begin("a.csv", None, None), 100)


def test_a_pass_starts_again_when_its_file_is_overwritten(folder):
    folder.put("a.csv", OLD)
    source = folder.source("a.csv")
    pages = start_reading(source)
    assert lines_of([next(pages)]) == OLD.split()[1:101]
    folder.put("a.csv", NEW)
    rest = list(pages)
    assert lines_of(rest) == NEW.split()[1:]
    assert source.begin("a.csv", rest[-1].bookmark, None).after == []


def test_an_overwrite_that_keeps_the_size_and_the_time_is_noticed(folder):
    folder.put("a.csv", OLD)
    path = folder.root / "a.csv"
    before = path.stat()
    pages = start_reading(folder.source("a.csv"))
    next(pages)
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        folder.put("a.csv", export("new"))
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert lines_of(list(pages)) == export("new").split()[1:]


def test_a_file_that_is_replaced_by_a_rename_is_read_to_its_end(folder):
    folder.put("a.csv", OLD)
    pages = start_reading(folder.source("a.csv"))
    first = next(pages)
    folder.put("draft", NEW)
    (folder.root / "draft").replace(folder.root / "a.csv")
    assert lines_of([first, *pages]) == OLD.split()[1:]


def test_a_retry_gets_each_line_once_and_whole(folder):
    folder.put("a.csv", OLD)
    pages = folder.source("a.csv").fetch("a.csv", [str(line) for line in range(2, COUNT + 2)])
    first = next(pages)
    folder.put("a.csv", NEW)
    assert lines_of([first, *pages]) == OLD.split()[1:1001] + NEW.split()[1001:]


def test_a_complete_read_starts_again_as_another_version(folder):
    folder.put("a.csv", OLD)
    pages = folder.source("a.csv").everything("a.csv")
    first = next(pages)
    folder.put("a.csv", NEW)
    rest = list(pages)
    assert lines_of(rest) == NEW.split()[1:]
    assert first.bookmark.version not in {page.bookmark.version for page in rest}


def test_a_complete_read_of_a_file_that_never_stops_changing_ends_with_an_error_that_passes(folder):
    folder.put("a.csv", OLD)
    with pytest.raises(ProviderError) as raised:
        for number, _ in enumerate(folder.source("a.csv").everything("a.csv")):
            folder.put("a.csv", OLD if number % 2 else NEW)
    assert raised.value.reason == "in_doubt"


def test_a_file_that_never_stops_changing_ends_the_pass_with_an_error_that_passes(folder):
    folder.put("a.csv", OLD)
    with pytest.raises(ProviderError) as raised:
        for number, _ in enumerate(start_reading(folder.source("a.csv"))):
            folder.put("a.csv", OLD if number % 2 else NEW)
    assert (raised.value.reason, number) == ("in_doubt", 3)


@pytest.mark.parametrize("so_far", ["", "id,email\n1,bo@example.co"])
def test_a_copy_that_is_still_being_written_is_waited_for(folder, clock, monkeypatch, so_far):
    folder.put("a.csv", so_far)
    os.utime(folder.root / "a.csv", (clock.now(), clock.now()))
    monkeypatch.setattr(clock, "sleep", lambda seconds: folder.put("a.csv", "id,email\n1,bo@example.com\n"))
    assert lines_of(list(start_reading(folder.source("a.csv")))) == ["1,bo@example.com"]


def test_a_run_whose_file_is_overwritten_delivers_the_new_one(world):
    def rows(city):
        return [customer(number, City=city, Note=city * 4000) for number in range(1, 21)]

    world.sync["batch_size"] = 2
    world.export(rows("Lyon"))
    world.at_write(1, lambda: world.export(rows("Marseille")))
    assert "failed" not in world.counts()
    assert [world.contact(number).attributes["CITY"] for number in range(1, 21)] == ["Marseille"] * 20
