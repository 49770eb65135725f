"""Blobs, mail and the digest secret as files in the state folder."""

import os
import secrets
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from syncward.core.errors import Refusal, StoreUnavailable
from syncward.platform.ports import Bytes, MailError

if TYPE_CHECKING:
    from email.message import EmailMessage


@contextmanager
def disk_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreUnavailable(f"{path}: {error.strerror}") from error


def write_once(path: Path, content: bytes) -> None:
    """Make the file appear whole and durably, readable by its owner alone. An existing file is kept."""
    with _draft(path, content) as draft, suppress(FileExistsError):
        os.link(draft, path)


@contextmanager
def _draft(path: Path, *parts: Bytes) -> Iterator[str]:
    """A hidden file with the content, for the caller to put in place."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=".")
    try:
        with open(descriptor, "wb", buffering=2**16) as stream:
            stream.writelines(parts)
            stream.flush()
            os.fsync(descriptor)
        yield draft
    finally:
        Path(draft).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


class FolderBlobs:
    def __init__(self, root: Path) -> None:
        self._root = root

    def get(self, name: str) -> bytes | None:
        with disk_errors(self._root), suppress(FileNotFoundError):
            return (self._root / name).read_bytes()
        return None

    def put(self, name: str, *parts: Bytes) -> None:
        with disk_errors(self._root), _draft(self._root / name, *parts) as draft:
            os.replace(draft, self._root / name)

    def names(self, folder: str) -> list[str]:
        with disk_errors(self._root):
            paths = filter(Path.is_file, (self._root / folder).rglob("[!.]*"))
            return sorted(path.relative_to(self._root).as_posix() for path in paths)

    def delete(self, names: Sequence[str]) -> None:
        with disk_errors(self._root):
            for name in names:
                (self._root / name).unlink(missing_ok=True)

    def purge(self, name: str) -> None:
        self.delete([name])


class Outbox:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def send(self, message: "EmailMessage") -> None:
        try:
            write_once(self.folder / f"{time.time_ns()}-{secrets.token_hex(3)}.eml", message.as_bytes())
        except OSError as error:
            raise MailError(error.strerror) from error


class LocalSecrets:
    def __init__(self, secret_file: Path) -> None:
        self._secret_file = secret_file

    def resolve(self, reference: str) -> str:
        kind, _, name = reference.partition(":")
        if kind != "env":
            raise Refusal("invalid_config", f'"{reference}" works on AWS only. On this machine, write "env:{name}".')
        if not (value := os.environ.get(name, "").strip()):
            raise Refusal("invalid_config", f"The configuration needs the environment variable {name}. Set it.")
        return value

    def replace_digest_secret(self, secret: str) -> None:
        with disk_errors(self._secret_file), _draft(self._secret_file, secret.encode()) as draft:
            os.replace(draft, self._secret_file)

    def digest_secret(self) -> str:
        with disk_errors(self._secret_file):
            if not self._secret_file.exists():
                write_once(self._secret_file, secrets.token_hex(32).encode())
            # A newline that came with a restore must not change every digest.
            if not (secret := self._secret_file.read_text().strip()):
                raise StoreUnavailable(f"{self._secret_file} is empty; restore it from a backup")
            return secret
