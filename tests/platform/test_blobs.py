"""One exam for the folder and for S3, and what each does when it fails."""

import pytest
from botocore.stub import Stubber

from syncward.core.errors import StoreUnavailable
from syncward.platform.aws.clients import client
from syncward.platform.aws.s3 import S3Blobs
from syncward.platform.local.folder import FolderBlobs


@pytest.mark.parametrize("content", [b"", bytes(range(256))], ids=["empty", "every byte"])
def test_a_blob_comes_back_as_written(platform, content):
    assert platform.blobs.get("ledger/a/1") is None
    platform.blobs.put("ledger/a/1", content)
    assert platform.blobs.get("ledger/a/1") == content


def test_a_second_put_replaces_the_first(platform):
    platform.blobs.put("a/1", b"first")
    platform.blobs.put("a/1", b"second")
    assert (platform.blobs.get("a/1"), platform.blobs.names("a")) == (b"second", ["a/1"])


def test_a_listing_holds_every_blob_under_the_folder_and_none_of_a_neighbour(platform):
    for name in ("ledger/shop/2", "ledger/shop/1", "ledger/shops/1"):
        platform.blobs.put(name, b"x")
    assert platform.blobs.names("ledger/shop") == ["ledger/shop/1", "ledger/shop/2"]
    assert platform.blobs.names("ledger") == ["ledger/shop/1", "ledger/shop/2", "ledger/shops/1"]
    assert platform.blobs.names("nowhere") == []


def test_a_delete_removes_what_it_names_however_many_are_already_gone(platform):
    for name in ("a/1", "a/2"):
        platform.blobs.put(name, b"x")
    platform.blobs.delete([])
    platform.blobs.delete([*(f"a/gone{number}" for number in range(1000)), "a/1"])
    assert platform.blobs.names("a") == ["a/2"]


def test_a_missing_bucket_is_an_outage_and_not_a_missing_blob(aws):
    with pytest.raises(StoreUnavailable, match="NoSuchBucket"):
        S3Blobs("elsewhere").get("a/1")


def test_a_delete_that_s3_refuses_in_part_is_reported(aws_platform):
    with Stubber(client("s3")) as s3, pytest.raises(StoreUnavailable, match="AccessDenied"):
        s3.add_response("delete_objects", {"Errors": [{"Key": "a/1", "Code": "AccessDenied"}]})
        aws_platform.blobs.delete(["a/1"])


def test_a_folder_that_cannot_be_used_is_an_outage_and_not_a_missing_blob(tmp_path):
    (tmp_path / "file").touch()
    blobs = FolderBlobs(tmp_path / "file")
    with pytest.raises(StoreUnavailable):
        blobs.get("a/1")
    with pytest.raises(StoreUnavailable):
        blobs.put("1", b"x")


def test_a_put_that_fails_leaves_the_earlier_blob_and_no_draft(tmp_path, monkeypatch):
    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    blobs = FolderBlobs(tmp_path)
    blobs.put("a/1", b"first")
    monkeypatch.setattr("os.fsync", disk_full)
    with pytest.raises(StoreUnavailable, match="No space"):
        blobs.put("a/1", b"second")
    assert [path.read_bytes() for path in (tmp_path / "a").iterdir()] == [b"first"]
