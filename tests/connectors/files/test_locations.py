"""Which files a source can reach."""

import os

import pytest

from syncward.connectors.files.locate import locate
from syncward.connectors.files.locations import check_path
from syncward.core.errors import Refusal

ONE = "id,email\n1,mira@example.com\n"


def test_each_data_file_under_a_folder_is_a_scope_and_the_newest_name_comes_first(exports):
    data = ["in/old/2025.jsonl", "in/2026-03.csv.gz", "in/2026-02.CSV"]
    for name in (*data, "in/.draft.csv", "in/~$open.csv", "in/.git/a.csv", "in/book.xlsx", "inbox/a.csv"):
        exports.put(name, ONE)
    assert exports.source("in/").scopes() == data
    assert exports.source("/").scopes() == ["inbox/a.csv", *data]


def test_a_folder_without_data_is_refused_and_never_read_as_no_records(exports):
    exports.put("in/book.pdf", "")
    for path in ("in/", "nowhere/"):
        with pytest.raises(Refusal, match=r"Check `source\.path`"):
            exports.source(path).scopes()


def test_too_many_files_are_refused(folder, monkeypatch):
    monkeypatch.setattr("syncward.connectors.files.source.MAX_FILES", 1)
    folder.put("a.csv", ONE)
    folder.put("b.csv", ONE)
    with pytest.raises(Refusal, match="Move old ones away"):
        folder.source("/").scopes()


def test_a_missing_file_is_refused_with_the_nearest_name(exports):
    exports.put("in/customers.csv", ONE)
    with pytest.raises(Refusal, match=r"in/customer\.csv cannot be read.*Did you mean 'in/customers\.csv'"):
        exports.source("in/customer.csv").begin("in/customer.csv", None, None)


def test_a_prefix_does_not_reach_its_neighbour(bucket):
    bucket.put("a.csv", ONE)
    assert locate("s3://shop-exports/dai", None).names("") == []
    assert locate("s3://shop-exports/daily/", None).names("") == ["a.csv"]
    assert locate("s3://shop-exports", None).names("") == ["daily/a.csv"]


def test_a_missing_bucket_is_named_as_the_cause(aws):
    with pytest.raises(Refusal, match="NoSuchBucket"):
        locate("s3://elsewhere", None).names("")


def test_a_deployed_stack_refuses_a_folder():
    with pytest.raises(Refusal, match="s3://"):
        locate("exports", None)


@pytest.mark.parametrize(
    "path",
    [
        "../a.csv",
        "in/../../a.csv",
        "../",
        "/a.csv",
        "..\\a.csv",
        ".state/",
        "./a.csv",
        "a\0.csv",
        "syncward.toml",
        "in",
    ],
)
def test_a_path_outside_the_data_files_of_the_connection_is_refused(path):
    with pytest.raises(Refusal, match=r"^source\.path: must"):
        check_path(path)


@pytest.mark.parametrize("path", ["Export (1).CSV", "été/clients.v2.jsonl.gz"])
def test_ordinary_names_are_accepted(exports, path):
    check_path(path)
    exports.put(path, b"")
    assert exports.source("/").scopes() == [path]


@pytest.mark.parametrize("path", ["link.csv", "linked/private.csv", "../private.csv"])
def test_no_link_or_path_leads_out_of_the_folder(folder, tmp_path, path):
    (tmp_path / "private.csv").write_text(ONE)
    (folder.root / "link.csv").symlink_to(tmp_path / "private.csv")
    (folder.root / "linked").symlink_to(tmp_path)
    source = folder.source(path)
    for reach in (
        lambda: source.begin(path, None, None),
        lambda: source.field_names(path),
        folder.source("linked/").scopes,
    ):
        with pytest.raises(Refusal, match="outside the connection's folder"):
            reach()


def test_a_link_within_the_folder_is_followed(folder):
    folder.put("2026.csv", ONE)
    (folder.root / "latest.csv").symlink_to("2026.csv")
    assert folder.source("latest.csv").field_names("latest.csv") == ["id", "email"]


@pytest.mark.parametrize("make", [os.mkdir, os.mkfifo, lambda path: path.symlink_to(path)], ids=["dir", "pipe", "loop"])
def test_what_is_not_a_plain_file_is_refused(folder, make):
    make(folder.root / "a.csv")
    with pytest.raises(Refusal, match=r"a\.csv cannot be read"):
        folder.source("a.csv").field_names("a.csv")


def test_a_file_whose_name_is_not_plain_text_is_refused(folder):
    folder.put("two\nlines.csv", ONE)
    with pytest.raises(Refusal, match="Rename it") as refusal:
        folder.source("/").scopes()
    assert refusal.value.message.isprintable()


def test_a_folder_that_cannot_be_listed_is_never_read_as_empty_unless_it_is_hidden(folder, monkeypatch):
    def scandir(path, listing=os.scandir):
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return listing(path)

    folder.put("a.csv", ONE)
    folder.put(".locked/b.csv", ONE)
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", scandir)
        assert folder.source("/").scopes() == ["a.csv"]
        folder.put("locked/b.csv", ONE)
        with pytest.raises(Refusal, match="Permission denied"):
            folder.source("/").scopes()
