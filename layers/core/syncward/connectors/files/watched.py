"""A file on disk can be overwritten while it is open, as by `cp`. Reading on would join two versions of it."""

import io
import os
from typing import Any, BinaryIO

from syncward.core.clock import Budget
from syncward.core.errors import Fault, ProviderError

QUIET_SECONDS = 1.0  # A file that has not changed for so long is taken to be fully written.


class FileChanged(ProviderError):
    """The open file is no longer the version that was opened."""

    def __init__(self, name: str) -> None:
        message = (
            f"{name} changed while it was being read. The next run reads it again. "
            "To avoid this, write each export under another name and then rename it."
        )
        super().__init__(Fault.CONNECTION, message, reason="in_doubt")


class WatchedFile(io.RawIOBase):
    """Gives only bytes of the version that was opened, and otherwise raises `FileChanged`."""

    def __init__(self, name: str, stream: BinaryIO, budget: Budget) -> None:
        self._name = name
        self._stream = stream
        self._budget = budget
        self._opened = os.fstat(stream.fileno())
        self._is_at_line_end = False

    def require_unchanged(self) -> None:
        opened, now = self._opened, os.fstat(self._stream.fileno())
        if (now.st_size, now.st_mtime_ns) != (opened.st_size, opened.st_mtime_ns):
            raise FileChanged(self._name)
        # A copy can put the old mtime back, but not the ctime. Renaming another file over this one moves its ctime
        # too, but only takes its name away: what is open stays whole.
        if now.st_ctime_ns != opened.st_ctime_ns and now.st_nlink >= max(1, opened.st_nlink):
            raise FileChanged(self._name)

    def readinto(self, buffer: Any) -> int:
        chunk = self._stream.read(len(buffer))
        if chunk:
            self._is_at_line_end = chunk.endswith((b"\n", b"\r"))
        elif not self._is_at_line_end:
            self._wait_if_just_written()
        self.require_unchanged()  # After the read, or a write could come between the two.
        buffer[: len(chunk)] = chunk
        return len(chunk)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._stream.seek(offset, whence)

    def _wait_if_just_written(self) -> None:
        """A last line with no end may be only as much of a row as its writer has got to."""
        age = self._budget.clock.now() - self._opened.st_mtime
        if abs(age) < QUIET_SECONDS:
            self._budget.sleep(QUIET_SECONDS - age)
