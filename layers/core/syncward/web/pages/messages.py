"""Showing an HTML message without anything in it that runs, loads or leads anywhere."""

import re
from html import unescape

import nh3

from syncward.core.markup import with_conditional_parts

# For the message on a page of its own, where its style sheets may work. They can load nothing.
FULL_VIEW_POLICY = "sandbox; default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"
WIDE_PIXELS = 420

_TAGS = {*nh3.ALLOWED_TAGS, "font"}
_LAYOUT = {"style", "align", "valign", "width", "height", "bgcolor", "colspan", "rowspan", "alt", "dir"}
_LAYOUT |= {"cellpadding", "cellspacing"}
_ADDRESS = re.compile(
    r"""\b(?:href|src|srcset|action|background|poster)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+))|\burl\(([^()]*)\)""",
    re.IGNORECASE,
)
# A newsletter hides text in these ways, for a style sheet to show it again on some screens.
_HIDING = re.compile(
    r"""(?<![\w-])(?:display\s*:\s*none|visibility\s*:\s*(?:hidden|collapse)|color\s*:\s*transparent
    |(?:opacity|font-size|line-height|(?:max-)?(?:height|width))\s*:\s*0(?:px|pt|em|%)?(?![\w.]))[^;"']*""",
    re.IGNORECASE | re.VERBOSE,
)
_WIDTH = re.compile(r"""(?<![\w-])(?:min-)?width\s*[=:]\s*["']?([0-9]{3,5})(?![0-9%])""", re.IGNORECASE)


def inert(html: str) -> str:
    """For a frame on the page. What the message hides on some screens is shown."""
    cleaned = nh3.clean(
        with_conditional_parts(html),
        tags=_TAGS,
        clean_content_tags={"script", "style", "title", "xml"},
        attributes={"*": _LAYOUT},
        attribute_filter=lambda tag, name, value: _HIDING.sub("", value) if name == "style" else value,
        link_rel=None,
    )
    return f'<body dir="auto" style="margin:12px;font:15px/1.4 system-ui,sans-serif;overflow-wrap:break-word">{cleaned}'


def full_view(html: str) -> str:
    """As this screen would show it."""
    cleaned = nh3.clean(
        html,
        tags=_TAGS | {"style"},
        clean_content_tags={"script", "title"},
        attributes={"*": _LAYOUT | {"class", "id"}},
        link_rel=None,
    )
    head = '<!doctype html><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    return f'{head}<title>The message</title><body dir="auto">{cleaned}'


def addresses_in(html: str) -> list[str]:
    """Where its links and images point, which the preview cannot show."""
    found = (unescape("".join(groups)).strip("\"' ")[:300] for groups in _ADDRESS.findall(html))
    return list(dict.fromkeys(filter(None, found)))


def is_wide(html: str) -> bool:
    return any(int(pixels) > WIDE_PIXELS for pixels in _WIDTH.findall(html))


def hides_text(html: str) -> bool:
    return bool(re.search(r"display\s*:\s*none|visibility\s*:\s*hidden", html, re.IGNORECASE))
