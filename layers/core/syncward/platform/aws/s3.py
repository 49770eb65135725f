"""Blobs in the stack's bucket."""

from collections.abc import Sequence

from botocore.exceptions import ClientError

from syncward.core.errors import StoreUnavailable
from syncward.platform.aws.clients import client, error_code, store_errors
from syncward.platform.ports import Bytes

MAX_DELETES_PER_REQUEST = 1000


class S3Blobs:
    def __init__(self, bucket: str) -> None:
        self._bucket = bucket

    def get(self, name: str) -> bytes | None:
        with store_errors("S3"):
            try:
                return bytes(client("s3").get_object(Bucket=self._bucket, Key=name)["Body"].read())
            except ClientError as error:
                if error_code(error) == "NoSuchKey":
                    return None
                raise

    def put(self, name: str, *parts: Bytes) -> None:
        with store_errors("S3"):
            client("s3").put_object(Bucket=self._bucket, Key=name, Body=b"".join(parts))

    def names(self, folder: str) -> list[str]:
        with store_errors("S3"):
            pages = client("s3").get_paginator("list_objects_v2").paginate(Bucket=self._bucket, Prefix=f"{folder}/")
            return [entry["Key"] for page in pages for entry in page.get("Contents", [])]

    def delete(self, names: Sequence[str]) -> None:
        with store_errors("S3"):
            for start in range(0, len(names), MAX_DELETES_PER_REQUEST):
                objects = [{"Key": name} for name in names[start : start + MAX_DELETES_PER_REQUEST]]
                reply = client("s3").delete_objects(Bucket=self._bucket, Delete={"Objects": objects})
                if errors := reply.get("Errors"):  # S3 answers 200 even if some deletes failed.
                    raise StoreUnavailable(f"S3: {errors[0].get('Code')}")

    def purge(self, name: str) -> None:
        with store_errors("S3"):
            listed = client("s3").list_object_versions(Bucket=self._bucket, Prefix=name)
            for version in (*listed.get("Versions", ()), *listed.get("DeleteMarkers", ())):
                if version["Key"] == name:
                    client("s3").delete_object(Bucket=self._bucket, Key=name, VersionId=version["VersionId"])
