"""Making other people's text safe to show."""

import re
import unicodedata

_SUSPECT = re.compile(r"[^\n\t\x20-\x7e]")
_HIDDEN_CATEGORIES = ("Cc", "Cf", "Co", "Cs", "Zl", "Zp")
# Letters and marks that draw nothing. The emoji selector U+FE0F is left out, as every heart carries one.
_BLANK = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u2800\u3164\ufe00-\ufe0e\uffa0\U000e0100-\U000e01ef]")
_TAGGED_FLAG = re.compile("(\U0001f3f4\U000e0067\U000e0062[\U000e0061-\U000e007a]{3}\U000e007f)")  # England's, for one.
_ZERO_WIDTH_JOINER, _NON_JOINER, _SOFT_HYPHEN, _TEXT_STYLE = "\u200d", "\u200c", "\xad", "\ufe0e"
_DIRECTION_MARKS = "\u200e\u200f\u061c"
_RIGHT_TO_LEFT = re.compile("[\u05d0-\u05f4\u0620-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_SCRIPTS_THAT_JOIN = re.compile("[\u0620-\u0dff]")  # Arabic to Sinhala.


def visible(text: str) -> str:
    """Spell out control, invisible and direction-changing characters, so that text is what it appears to be.

    Those that are doing their ordinary work in an emoji or a word are kept.
    """
    parts = _TAGGED_FLAG.split(text.replace("\r\n", "\n"))
    parts[::2] = [_SUSPECT.sub(_spelt_out, part) for part in parts[::2]]
    return "".join(parts)


def has_right_to_left(text: str) -> bool:
    return bool(_RIGHT_TO_LEFT.search(text))


def _spelt_out(match: re.Match[str]) -> str:
    character = match[0]
    hidden = unicodedata.category(character) in _HIDDEN_CATEGORIES or _BLANK.match(character)
    return f"[U+{ord(character):04X}]" if hidden and not _is_at_work(match.string, match.start()) else character


def _is_at_work(text: str, index: int) -> bool:
    character, before, after = text[index], text[max(0, index - 1) : index], text[index + 1 : index + 2]
    if character == _ZERO_WIDTH_JOINER and _is_emoji(before) and _is_emoji(after):
        return True
    if character in (_ZERO_WIDTH_JOINER, _NON_JOINER):
        return bool(_SCRIPTS_THAT_JOIN.match(before))
    if character == _SOFT_HYPHEN:
        return before.isalpha() and after.isalpha() and not _is_in_an_address(text, index)
    if character == _TEXT_STYLE:
        return _is_emoji(before)
    return character in _DIRECTION_MARKS and has_right_to_left(
        text[max(0, index - 3) : index + 4].replace(character, "")
    )


def _is_emoji(character: str) -> bool:
    return character == "\ufe0f" or (character > "\u2000" and unicodedata.category(character) in ("So", "Sk", "Sm"))


def _is_in_an_address(text: str, index: int) -> bool:
    word = text[max(0, index - 100) : index].split()[-1] + text[index : index + 100].split()[0]
    return bool(re.search(r"[@/]|\w\.\w", word))


def quoted(name: object) -> str:
    return f"\u201c{name}\u201d"


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most].rstrip()}\u2026"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
