"""Where files are: a folder or an S3 prefix. Neither lets a path lead outside it."""

import os
import posixpath
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Protocol

from syncward.core.errors import Refusal, invalid

DATA_SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson")

_MAKING_CLIENT = threading.Lock()  # boto3's shared session is not safe for threads; the clients that it makes are.


class Version(NamedTuple):
    tag: str
    written_by: float  # The latest moment at which the file can have arrived.


class Location(Protocol):
    changes_in_place: bool  # Whether a file that is open can be overwritten.

    def names(self, folder: str) -> list[str]: ...

    def version(self, name: str) -> Version: ...

    def open(self, name: str) -> AbstractContextManager[BinaryIO]: ...


def is_data_file(name: str) -> bool:
    hidden = any(part.startswith((".", "~$")) for part in name.split("/"))
    return not hidden and name.lower().removesuffix(".gz").endswith(DATA_SUFFIXES)


def check_path(path: str) -> None:
    """Only data files are reachable, so a connection that points at the project's folder exposes nothing else."""
    if path.startswith("/") and path != "/":
        raise invalid("source.path: must be relative to the connection's `url`.")
    if not path.isprintable() or "\\" in path or any(part.startswith(".") for part in path.split("/")):
        raise invalid("source.path: must stay inside the connection, with no `./`, `..`, backslash or hidden folder.")
    if not path.endswith("/") and not is_data_file(path):
        raise invalid(
            f"source.path: must be a folder that ends in /, or a file that ends in {', '.join(DATA_SUFFIXES)} "
            "(optionally with .gz). Save a spreadsheet as CSV first."
        )


def unreadable(name: str, cause: str) -> Refusal:
    return Refusal("source_error", f"{name} cannot be read: {cause}")


class Folder:
    changes_in_place = True

    def __init__(self, root: Path) -> None:
        self._root = root.resolve()

    def names(self, folder: str) -> list[str]:
        def refuse(error: OSError) -> None:
            raise error

        with self._errors(folder or "The connection's folder"):
            # A folder that cannot be listed must not look like one that is empty.
            found: list[str] = []
            for parent, folders, names in os.walk(self._inside(folder), onerror=refuse):
                folders[:] = [name for name in folders if not name.startswith(".")]
                found += (Path(parent, name).relative_to(self._root).as_posix() for name in names)
            return found

    def version(self, name: str) -> Version:
        with self._errors(name):
            stat = self._inside(name).stat()
        tag = f"{stat.st_size}-{stat.st_mtime_ns}-{stat.st_ctime_ns}"
        return Version(tag, max(stat.st_mtime, stat.st_ctime))

    @contextmanager
    def open(self, name: str) -> Iterator[BinaryIO]:
        with self._errors(name):
            path = self._inside(name)
            if path.exists() and not path.is_file():  # Opening a pipe would wait for ever.
                raise unreadable(name, "it is not a plain file. Check `source.path`; a folder's must end in /.")
            with path.open("rb") as stream:
                yield stream

    def _inside(self, name: str) -> Path:
        path = Path(os.path.realpath(self._root / name))  # Before 3.13, `resolve` crashes on a loop of links.
        if not path.is_relative_to(self._root):
            raise unreadable(name, "it is a link to a place outside the connection's folder. Copy the file in.")
        return path

    @contextmanager
    def _errors(self, name: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = f"{error.strerror or type(error).__name__}. Check `source.path` and the connection's `url`."
            raise unreadable(name, cause) from error


class Bucket:
    changes_in_place = False

    def __init__(self, url: str) -> None:
        self._bucket, _, prefix = url.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix.rstrip('/')}/" if prefix else ""

    def names(self, folder: str) -> list[str]:
        with self._errors(folder or "The connection's prefix"):
            pages = self._s3.get_paginator("list_objects_v2").paginate(
                Bucket=self._bucket, Prefix=self._prefix + folder
            )
            return [entry["Key"].removeprefix(self._prefix) for page in pages for entry in page.get("Contents", [])]

    def version(self, name: str) -> Version:
        with self._errors(name):
            head = self._s3.head_object(Bucket=self._bucket, Key=self._prefix + name)
        return Version(head["ETag"], head["LastModified"].timestamp() + 1)  # S3 keeps whole seconds only.

    @contextmanager
    def open(self, name: str) -> Iterator[BinaryIO]:
        import shutil
        import tempfile

        # Through a temporary file, because S3 drops a download that waits while a batch is being delivered.
        with self._errors(name), tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(self._s3.get_object(Bucket=self._bucket, Key=self._prefix + name)["Body"], copy)
            copy.seek(0)
            yield copy

    @cached_property
    def _s3(self) -> Any:
        import boto3
        from botocore.config import Config

        with _MAKING_CLIENT:
            return boto3.client("s3", config=Config(connect_timeout=3, read_timeout=10, retries={"mode": "standard"}))

    @contextmanager
    def _errors(self, name: str) -> Iterator[None]:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            yield
        except (BotoCoreError, ClientError, OSError) as error:
            code = error.response["Error"]["Code"] if isinstance(error, ClientError) else type(error).__name__
            raise unreadable(name, f"S3 gave {code}. Check `source.path`, the bucket, and access to it.") from error


def normalised(url: str) -> str:
    """One spelling of a connection's `url`. A relative one stays relative, so that a project's folder can move."""
    return url.rstrip("/") if url.startswith("s3://") else posixpath.normpath(url)


def locate(url: str, base: Path | None) -> Location:
    if url.startswith("s3://"):
        return Bucket(url)
    if base is None:
        raise Refusal("invalid_config", "A deployed stack has no folders. Give the connection an s3:// `url`.")
    return Folder(base / url)
