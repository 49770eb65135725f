"""The file: a plain header, and then frames that are each encrypted and authenticated.

A frame's nonce is its number, and the last one says that it is the last. So none is changed, moved or cut unseen.
"""

import os
import struct
import zlib
from collections.abc import Iterator
from itertools import count
from typing import IO, BinaryIO

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from syncward.core.errors import Refusal, invalid
from syncward.records.table import FORMAT, require_known_format

FRAME_BYTES = 1_000_000  # What a writer aims for. A frame may be a row longer.
_MOST_FRAME_BYTES = 4 * FRAME_BYTES
_MAGIC = b"Syncward state\n"
_HEADER = struct.Struct(f">{len(_MAGIC)}sH16s")  # With the format, and the salt.
_LENGTH = struct.Struct(">I")
_END = b""


class ArchiveWriter:
    def __init__(self, file: IO[bytes], passphrase: str) -> None:
        salt = os.urandom(16)
        self._file = file
        self._header = _HEADER.pack(_MAGIC, FORMAT, salt)
        self._cipher = _cipher(passphrase, salt)
        self._numbers = count()
        file.write(self._header)

    def write(self, frame: bytes) -> None:
        sealed = self._cipher.encrypt(_nonce(next(self._numbers)), zlib.compress(frame, 1), self._header)
        self._file.writelines((_LENGTH.pack(len(sealed)), sealed))

    def end(self) -> None:
        self.write(_END)


def frames_in(file: BinaryIO, passphrase: str) -> Iterator[bytes]:
    header = file.read(_HEADER.size)
    if len(header) < _HEADER.size or not header.startswith(_MAGIC):
        raise invalid("This is not a file that `syncward state export` wrote. Nothing was changed.")
    _, version, salt = _HEADER.unpack(header)
    require_known_format(version, "state in this file")
    cipher = _cipher(passphrase, salt)
    for number in count():
        [length] = _LENGTH.unpack(_exactly(file, _LENGTH.size))
        try:
            frame = zlib.decompress(cipher.decrypt(_nonce(number), _exactly(file, length), header))
        except InvalidTag:
            raise _damaged("has been altered") if number else _wrong_passphrase() from None
        if frame == _END:
            break
        yield frame
    if file.read(1):
        raise _damaged("has been added to")


def _exactly(file: BinaryIO, size: int) -> bytes:
    if size > _MOST_FRAME_BYTES:
        raise _damaged("has been altered")
    if len(content := file.read(size)) < size:
        raise _damaged("is cut short")
    return content


def _cipher(passphrase: str, salt: bytes) -> AESGCM:
    return AESGCM(Scrypt(salt, length=32, n=2**17, r=8, p=1).derive(passphrase.encode()))


def _nonce(number: int) -> bytes:
    return number.to_bytes(12)


def _wrong_passphrase() -> Refusal:
    return invalid("The passphrase is wrong, or else the start of the file has been altered. Nothing was changed.")


def _damaged(how: str) -> Refusal:
    return invalid(f"The file {how}. Copy it again, or use another export. Nothing was changed.")
