"""From a connection's `url` to its files."""

from pathlib import Path

from syncward.connectors.files.locations import Folder, Location
from syncward.core.clock import Budget, SystemClock
from syncward.core.errors import Refusal


def locate(url: str, base: Path | None, budget: Budget | None = None) -> Location:
    if url.startswith("s3://"):
        from syncward.connectors.files.bucket import Bucket  # Only this needs boto3, which is slow to import.

        return Bucket(url, budget or Budget(SystemClock()))
    if base is None:
        raise Refusal("invalid_config", "A deployed stack has no folders. Give the connection an s3:// `url`.")
    return Folder(base / url)
