"""Making other people's text safe to show."""

import re
import unicodedata

_SUSPECT = re.compile(r"[^\n\t\x20-\x7e]")
_HIDDEN_CATEGORIES = ("Cc", "Cf", "Co", "Cs", "Zl", "Zp")
# Letters and marks that draw nothing. The emoji selector U+FE0F is left out, as every heart carries one.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u2800\u3164\ufe00-\ufe0e\uffa0\U000e0100-\U000e01ef]")


def visible(text: str) -> str:
    """Spell out control, invisible and direction-changing characters, so that text is what it appears to be."""
    return _SUSPECT.sub(_spelt_out, text.replace("\r\n", "\n"))


def _spelt_out(match: re.Match[str]) -> str:
    character = match[0]
    hidden = unicodedata.category(character) in _HIDDEN_CATEGORIES or _BLANK.match(character)
    return f"[U+{ord(character):04X}]" if hidden else character


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
