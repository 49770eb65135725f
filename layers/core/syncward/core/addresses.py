"""Email addresses: cleaning them, and telling when two spellings are one mailbox."""

import re
import unicodedata
from contextlib import suppress

from syncward.core.errors import BadValue

_EMAIL = re.compile(r"[\w!#$%&'*+/=?^`{|}~-]+(\.[\w!#$%&'*+/=?^`{|}~-]+)*@([^\W_]([\w-]*[^\W_])?\.)+[^\W\d_][\w-]+")
_STRAIGHT_APOSTROPHES = str.maketrans("\u2018\u2019", "''")


def cleaned(text: str) -> str:
    """Without what pasting and word processors add: invisible characters, and a curl to an apostrophe."""
    if not text.isascii():
        visible = "".join(character for character in text if unicodedata.category(character) != "Cf")
        text = unicodedata.normalize("NFC", visible).translate(_STRAIGHT_APOSTROPHES)
    return text.strip().lower()


def checked(text: str) -> str:
    address = cleaned(text)
    if len(address) > 254 or not _EMAIL.fullmatch(address):
        raise BadValue("invalid_email")
    return address


def mailbox(text: str) -> str:
    """The one spelling that stands for all: a domain with other letters than ASCII's is in its `xn--` form."""
    return spellings(text)[0] if not text.isascii() else text.strip().lower()


def has_one_spelling(address: str) -> bool:
    """A quick test, for an address that has been cleaned. False means only that it may have more."""
    return address.isascii() and "xn--" not in address


def spellings(text: str) -> list[str]:
    """Each form under which a destination may have this address. The first is that of `mailbox`."""
    address = cleaned(text)
    name, at, domain = address.rpartition("@")
    if domain.isascii() and "xn--" not in domain:
        return [address]
    import idna

    with suppress(UnicodeError):  # Such a domain has no other form.
        encoded = idna.encode(domain, uts46=True).decode()
        return list(dict.fromkeys(name + at + form for form in (encoded, idna.decode(encoded), domain)))
    return [address]
