"""Every byte that an installation has stored."""

import csv
import re
import sqlite3
from contextlib import closing

from syncward.platform.aws.clients import client
from syncward.platform.aws.dynamodb import DynamoStore


def stored_rows(platform):
    """Each row's body, by its partition and key."""
    if isinstance(platform.store, DynamoStore):
        pages = client("dynamodb").get_paginator("scan").paginate(TableName="syncward")
        return {(item["pk"]["S"], item["sk"]["S"]): item["body"]["S"] for page in pages for item in page["Items"]}
    path = platform.folder / "state" / "records.db"
    platform.store.get("lease", "any")  # Makes the file.
    with closing(sqlite3.connect(path)) as database:
        return {(kind, key): body for kind, key, body in database.execute("SELECT partition, key, body FROM rows")}


def stored_blobs(platform):
    if isinstance(platform.store, DynamoStore):
        names = [entry["Key"] for entry in client("s3").list_objects_v2(Bucket="syncward-state").get("Contents", [])]
    else:
        root = platform.folder / "state" / "blobs"
        names = [path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file()]
    return {name: platform.blobs.get(name) for name in sorted(names)}


def everything_stored(platform):
    blobs = b"".join(name.encode() + content for name, content in stored_blobs(platform).items())
    return repr(sorted(stored_rows(platform).items())).encode() + blobs


def telling_values(export):
    """The export's values that are too long to turn up by chance. Ids are left out: a failure may name one."""
    with export.open(encoding="utf-8") as file:
        values = {
            value.lstrip("'+") for row in csv.DictReader(file) for name, value in row.items() if name != "Customer ID"
        }
    telling = {value for value in values if len(value) > 5 and not re.fullmatch(r"[\d.]{1,7}", value)}
    assert len(telling) > 100
    return telling
