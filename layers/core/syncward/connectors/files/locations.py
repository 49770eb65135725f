"""Where files are: a folder or an S3 prefix. Neither lets a path lead outside it."""

import os
import posixpath
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple, Protocol

from syncward.core.errors import Refusal, invalid

WORKBOOK_SUFFIXES = (".xlsx", ".ods")
DATA_SUFFIXES = (".csv", ".tsv", ".txt", ".jsonl", ".ndjson")


class Version(NamedTuple):
    tag: str
    written_by: float  # The latest moment at which the file can have arrived.
    modified_at: float


class OpenFile(NamedTuple):
    stream: BinaryIO
    tag: str  # Of the version that is open, which may no longer be the one under its name.


class Location(Protocol):
    changes_in_place: bool  # Whether reading on in a file that is overwritten would join two versions.

    def names(self, folder: str) -> list[str]: ...

    def version(self, name: str) -> Version: ...

    def open(self, name: str) -> AbstractContextManager[OpenFile]: ...


def is_data_file(name: str) -> bool:
    hidden = any(part.startswith((".", "~$")) for part in name.split("/"))
    return not hidden and (name.lower().removesuffix(".gz").endswith(DATA_SUFFIXES) or is_workbook(name))


def is_workbook(name: str) -> bool:
    return name.lower().endswith(WORKBOOK_SUFFIXES)


def check_path(path: str) -> None:
    """Only data files are reachable, so a connection that points at the project's folder exposes nothing else."""
    if path.startswith("/") and path != "/":
        raise invalid("source.path: must be relative to the connection's `url`.")
    if not path.isprintable() or "\\" in path or any(part.startswith(".") for part in path.split("/")):
        raise invalid("source.path: must stay inside the connection, with no `./`, `..`, backslash or hidden folder.")
    if not path.endswith("/") and not is_data_file(path):
        raise invalid(
            f"source.path: must be a folder that ends in /, or a file that ends in {', '.join(DATA_SUFFIXES)} "
            f"(optionally with .gz), or in {' or '.join(WORKBOOK_SUFFIXES)}."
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
            return _version_of(self._inside(name).stat())

    @contextmanager
    def open(self, name: str) -> Iterator[OpenFile]:
        with self._errors(name):
            path = self._inside(name)
            if path.exists() and not path.is_file():  # Opening a pipe would wait for ever.
                raise unreadable(name, "it is not a plain file. Check `source.path`; a folder's must end in /.")
            with path.open("rb") as stream:
                yield OpenFile(stream, _version_of(os.fstat(stream.fileno())).tag)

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


def _version_of(stat: os.stat_result) -> Version:
    tag = f"{stat.st_size}-{stat.st_mtime_ns}-{stat.st_ctime_ns}"
    return Version(tag, max(stat.st_mtime, stat.st_ctime), stat.st_mtime)


def normalised(url: str) -> str:
    """One spelling of a connection's `url`. A relative one stays relative, so that a project's folder can move."""
    return url.rstrip("/") if url.startswith("s3://") else posixpath.normpath(url)
