"""Keyed digests. Without the installation's secret, nobody can confirm an address by hashing it."""

import base64
import re
from collections.abc import Iterable
from functools import cached_property
from hashlib import blake2b
from typing import TYPE_CHECKING

import orjson

from syncward.core.addresses import mailbox, spellings
from syncward.core.errors import Refusal, invalid

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESSIV

SHORT_BYTES = 8

_PLAIN_ID = re.compile(r"\d{1,20}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SEALED = "sealed:"


def canonical(value: object) -> bytes:
    try:
        return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)
    except orjson.JSONEncodeError:
        raise invalid(
            "A value cannot be written as JSON. Look for a number over 64 bits, broken Unicode or very deep nesting."
        ) from None


class Digests:
    def __init__(self, secret: str) -> None:
        self._key = blake2b(secret.encode()).digest()
        self._hashers: dict[str, blake2b] = {}  # By purpose. Copying one is quicker than keying another.

    def of(self, *parts: object) -> str:
        """A digest of JSON values, whatever the order of their keys."""
        return blake2b(canonical(parts), key=self._key, digest_size=16).hexdigest()

    def short(self, purpose: str, items: Iterable[bytes]) -> list[bytes]:
        """Ledger-sized digests of many items. Those made for different purposes are unrelated."""
        prepared = self._hashers.get(purpose) or self._prepare(purpose)
        digests = []
        for item in items:
            hasher = prepared.copy()
            hasher.update(item)
            digests.append(hasher.digest())
        return digests

    def short_of_text(self, purpose: str, text: str) -> bytes:
        hasher = (self._hashers.get(purpose) or self._prepare(purpose)).copy()
        hasher.update(text.encode())
        return hasher.digest()

    def address(self, email: str) -> bytes:
        return self.short_of_text("address", mailbox(email))

    def all_of_address(self, email: str) -> list[bytes]:
        """The first release digested an address as it was spelt, so what it stored may be any of these."""
        return self.short("address", map(str.encode, spellings(email)))

    def erased_id(self, contact_id: object) -> bytes:
        return self.short_of_text("erased id", str(contact_id))

    def seal(self, text: str) -> str:
        """Make an id fit to store. A number or UUID stays readable; other text may be an address."""
        if _PLAIN_ID.fullmatch(text):
            return text
        return _SEALED + base64.b64encode(self._cipher.encrypt(b"=" + text.encode(), None)).decode()

    def unseal(self, stored: str) -> str:
        if not stored.startswith(_SEALED):
            return stored
        from cryptography.exceptions import InvalidTag

        try:
            return self._cipher.decrypt(base64.b64decode(stored.removeprefix(_SEALED)), None)[1:].decode()
        except (InvalidTag, ValueError):
            message = "A stored id was sealed with another digest secret, or is damaged. Restore the original secret."
            raise Refusal("ledger_damaged", message) from None

    def key_for(self, purpose: str) -> bytes:
        """A key of 256 bits for a cipher."""
        return blake2b(f"key {purpose}".encode(), key=self._key, digest_size=32).digest()

    def _prepare(self, purpose: str) -> blake2b:
        hasher = self._hashers[purpose] = blake2b(purpose.encode() + b"\0", key=self._key, digest_size=SHORT_BYTES)
        return hasher

    @cached_property
    def _cipher(self) -> "AESSIV":
        from cryptography.hazmat.primitives.ciphers.aead import AESSIV

        return AESSIV(blake2b(b"seal", key=self._key).digest())
