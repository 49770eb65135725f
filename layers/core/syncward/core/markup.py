"""The words of an HTML message."""

import re
from html.parser import HTMLParser

_UNSEEN = ("script", "style", "title", "xml")
_BLOCKS = ("br", "div", "h1", "h2", "h3", "h4", "h5", "h6", "hr", "li", "p", "table", "td", "tr")
# Outlook shows what these comments hold.
_CONDITIONAL_COMMENT = re.compile(r"<!--\[if [^\]]{1,200}\]>(<!-->)?|(<!--)?<!\[endif\]-->")
# Newsletters pad their inbox text with runs of spaces and characters that draw nothing.
_PADDING = re.compile("[\\s\u034f\u200c\u2007\xad\ufeff]{4,}|\\s+")


def plain_text(html: str) -> str:
    """All of it, including what only some screens or mail programs show."""
    reader = _TextReader()
    reader.feed(with_conditional_parts(html))
    reader.close()
    lines = (_PADDING.sub(" ", line).strip() for line in reader.lines)
    return "\n".join(filter(None, lines))


def with_conditional_parts(html: str) -> str:
    return _CONDITIONAL_COMMENT.sub("", html)


class _TextReader(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.lines = [""]
        self._unseen_in: str | None = None

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _UNSEEN:
            self._unseen_in = self._unseen_in or tag
        elif tag in _BLOCKS:
            self.lines.append("")
        elif tag == "img" and (alternative := dict(attrs).get("alt")):
            self.handle_data(f"[{alternative}]")

    def handle_endtag(self, tag: str) -> None:
        if tag == self._unseen_in:
            self._unseen_in = None
        elif tag in _BLOCKS:
            self.lines.append("")

    def handle_data(self, data: str) -> None:
        if not self._unseen_in:
            self.lines[-1] += data

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        """Browsers take these for comments, and the standard parser raises on one that it does not know."""
        return self.parse_bogus_comment(i)
