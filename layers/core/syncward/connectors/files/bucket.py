"""Files under an S3 prefix. Only the parts of a file that are read are downloaded."""

import io
import os
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, BinaryIO, TypeVar

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from syncward.connectors.files.locations import OpenFile, Version, unreadable
from syncward.connectors.files.watched import FileChanged
from syncward.core.clock import Budget

T = TypeVar("T")

BLOCK_BYTES = 4 * 1024 * 1024

_MAKING_CLIENT = threading.Lock()  # boto3's shared session is not safe for threads; the clients that it makes are.


class Bucket:
    changes_in_place = False

    def __init__(self, url: str, budget: Budget) -> None:
        self._bucket, _, prefix = url.removeprefix("s3://").partition("/")
        self._prefix = f"{prefix.rstrip('/')}/" if prefix else ""
        self._budget = budget

    def names(self, folder: str) -> list[str]:
        with self._errors(folder or "The connection's prefix"):
            paginator = self._s3.get_paginator("list_objects_v2")
            pages = iter(paginator.paginate(Bucket=self._bucket, Prefix=self._prefix + folder))
            names: list[str] = []
            while page := self._in_time(lambda: next(pages, None)):
                names += (entry["Key"].removeprefix(self._prefix) for entry in page.get("Contents", []))
            return names

    def version(self, name: str) -> Version:
        head = self._head(name)
        modified_at = head["LastModified"].timestamp()
        return Version(head["ETag"], modified_at + 1, modified_at)  # S3 keeps whole seconds only.

    @contextmanager
    def open(self, name: str) -> Iterator[OpenFile]:
        head = self._head(name)
        with self._errors(name), tempfile.TemporaryFile() as copy:
            blocks = _Blocks(head["ContentLength"], partial(self._download, name, head["ETag"]), copy)
            yield OpenFile(io.BufferedReader(blocks, 64 * 1024), head["ETag"])

    def _head(self, name: str) -> Any:
        with self._errors(name):
            return self._in_time(partial(self._s3.head_object, Bucket=self._bucket, Key=self._prefix + name))

    def _download(self, name: str, tag: str, start: int, size: int) -> bytes:
        span = f"bytes={start}-{start + size - 1}"
        get = partial(self._s3.get_object, Bucket=self._bucket, Key=self._prefix + name, Range=span, IfMatch=tag)
        with self._errors(name):
            content: bytes = self._in_time(lambda: get()["Body"].read())
        if len(content) != size:
            raise unreadable(name, "S3 did not give the part that was asked for. Try again later.")
        return content

    def _in_time(self, call: Callable[[], T]) -> T:
        """botocore's time-out starts again with each byte. These calls only read, so one can be left behind."""
        timeout = self._budget.check()
        outcome: Future[T] = Future()

        def run() -> None:
            try:
                outcome.set_result(call())
            except BaseException as error:
                outcome.set_exception(error)

        threading.Thread(target=run, daemon=True).start()
        try:
            return outcome.result(timeout)
        except TimeoutError:
            self._budget.check()  # If it was our own time that ran out, the work is only unfinished.
            raise

    @cached_property
    def _s3(self) -> Any:
        with _MAKING_CLIENT:
            return boto3.client("s3", config=Config(connect_timeout=3, read_timeout=10, retries={"mode": "standard"}))

    @contextmanager
    def _errors(self, name: str) -> Iterator[None]:
        try:
            yield
        except TimeoutError as error:
            raise unreadable(name, "S3 did not answer in time. Try again later.") from error
        except (BotoCoreError, ClientError, OSError) as error:
            code = error.response["Error"]["Code"] if isinstance(error, ClientError) else type(error).__name__
            if code in ("PreconditionFailed", "InvalidRange"):
                raise FileChanged(name) from error
            raise unreadable(name, f"S3 gave {code}. Check `source.path`, the bucket, and access to it.") from error


class _Blocks(io.RawIOBase):
    """A file that is downloaded a block at a time, each once. No download waits while a batch is being delivered."""

    def __init__(self, size: int, download: Callable[[int, int], bytes], copy: BinaryIO) -> None:
        self._size = size
        self._download = download
        self._copy = copy
        self._copied: set[int] = set()  # Where each block starts.
        self._position = 0

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        start = self._position - self._position % BLOCK_BYTES
        end = min(start + BLOCK_BYTES, self._size)
        if start not in self._copied:
            self._copy.seek(start)
            self._copy.write(self._download(start, end - start))
            self._copied.add(start)
        self._copy.seek(self._position)
        chunk = self._copy.read(min(len(buffer), end - self._position))
        buffer[: len(chunk)] = chunk
        self._position += len(chunk)
        return len(chunk)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}[whence]
        return self._position
