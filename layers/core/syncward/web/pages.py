"""Rendering the approval pages. Whatever an agent or a provider wrote stays text."""

import base64
import hashlib
import re
from datetime import UTC, datetime
from functools import cache
from html import unescape
from pathlib import Path
from typing import Any

import nh3
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from starlette.responses import HTMLResponse

from syncward.core.text import visible
from syncward.core.values import to_text

_STYLE = (Path(__file__).parent / "templates" / "style.css").read_text(encoding="utf-8")
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()

HEADERS = {
    # Style attributes are for a previewed message, whose frame inherits this policy. They can load nothing.
    "content-security-policy": f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'; style-src-attr 'unsafe-inline'; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "x-frame-options": "DENY",
    "referrer-policy": "no-referrer",
    "cache-control": "no-store",
    "x-content-type-options": "nosniff",
    "x-robots-tag": "noindex",
}

_LAYOUT_ATTRIBUTES = {"style", "align", "valign", "width", "height", "bgcolor", "colspan", "rowspan", "alt"}
_ADDRESS = re.compile(
    r"""\b(?:href|src|srcset|action|background|poster)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+))|\burl\(([^()]*)\)""",
    re.IGNORECASE,
)


def render(template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    return HTMLResponse(_templates().get_template(template).render(style=Markup(_STYLE), **values), status, HEADERS)


def inert(html: str) -> str:
    """The message's text and layout, without anything that runs, loads or leads anywhere."""
    unseen = {"script", "style", "title"}
    cleaned = nh3.clean(html, clean_content_tags=unseen, attributes={"*": _LAYOUT_ATTRIBUTES}, link_rel=None)
    return f'<body style="margin:12px;font:15px/1.4 system-ui,sans-serif;overflow-wrap:anywhere">{cleaned}'


def addresses_in(html: str) -> list[str]:
    """Where its links and images point, which the preview cannot show."""
    found = (unescape("".join(groups)).strip("\"' ")[:300] for groups in _ADDRESS.findall(html))
    return list(dict.fromkeys(filter(None, found)))


def _shown(value: object) -> object:
    return value if isinstance(value, Markup) else visible(to_text(value))


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("syncward.web"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "when": lambda moment: f"{datetime.fromtimestamp(moment, UTC):%d %b %Y, %H:%M} UTC",
        "inert": inert,
        "addresses": addresses_in,
        "text": to_text,
    }
    return environment
