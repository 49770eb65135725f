"""Rendering the pages. Whatever an agent or a provider wrote stays text."""

import base64
import hashlib
import io
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context
from jinja2.runtime import Context
from markupsafe import Markup
from starlette.responses import HTMLResponse, JSONResponse, Response

from syncward.core.clock import moment_in_words
from syncward.core.errors import Refusal
from syncward.core.markup import plain_text
from syncward.core.outcomes import counts_in_words
from syncward.core.spreadsheets import row_writer
from syncward.core.text import has_right_to_left, shortened, visible
from syncward.core.values import to_text
from syncward.web.pages import messages

MAX_FILE_CHARACTERS = 3_000_000  # Lambda answers with 6 MB at most.


def _inline(name: str) -> tuple[Markup, str]:
    """A file's text, and the hash by which the policy allows it."""
    text = (Path(__file__).parents[1] / "templates" / name).read_text(encoding="utf-8")
    return Markup(text), base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


_STYLE, _STYLE_HASH = _inline("style.css")
_SCRIPT, _SCRIPT_HASH = _inline("passkey.js")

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

_QUOTED = re.compile("(?<=\u201c)([^\u201c\u201d]+)(?=\u201d)")


def render(
    template: str, status: int = 200, /, *, with_script: bool = False, leads_away: bool = False, **values: Any
) -> HTMLResponse:
    """The only script is the one that asks for a passkey. `leads_away` is for a form that ends at another site."""
    policy = HEADERS["content-security-policy"]
    if with_script:
        policy += f"; script-src 'sha256-{_SCRIPT_HASH}'; connect-src 'self'"
    if leads_away:  # Chromium holds every later redirect to this rule, and a client's callback may redirect again.
        policy = policy.replace("form-action 'self'; ", "")
    page = _templates().get_template(template).render(style=_STYLE, script=_SCRIPT if with_script else None, **values)
    return HTMLResponse(page, status, HEADERS | {"content-security-policy": policy})


def prompt_reply(prompt: dict[str, Any]) -> Response:
    return JSONResponse(prompt, headers=HEADERS)


def csv_file(name: str, rows: Iterable[Iterable[str]], if_too_large: str) -> Response:
    """All of the rows, or a refusal. A part must not pass for the whole."""
    file = io.StringIO()
    write_row = row_writer(file)
    for row in rows:
        write_row(row)
        if file.tell() > MAX_FILE_CHARACTERS:
            raise Refusal("too_large", if_too_large)
    headers = HEADERS | {"content-disposition": f'attachment; filename="{name}.csv"'}
    # Without the byte order mark, Excel misreads accents.
    return Response(file.getvalue().encode("utf-8-sig"), headers=headers, media_type="text/csv")


def _shown(value: object) -> object:
    return value if isinstance(value, Markup) else visible(to_text(value))


def _prose(text: str) -> Markup:
    """A quoted name in a right-to-left script must not reorder the sentence around it."""
    parts = _QUOTED.split(visible(text))
    isolated = (
        Markup("<bdi>{}</bdi>").format(part) if odd % 2 and has_right_to_left(part) else part
        for odd, part in enumerate(parts)
    )
    return Markup().join(isolated)


def _commands(text: str) -> Markup:
    """Advice marks commands and settings with backticks."""
    parts = visible(text).split("`")
    return Markup().join(Markup("<code>{}</code>").format(part) if odd % 2 else part for odd, part in enumerate(parts))


@pass_context
def _when(context: Context, moment: float) -> str:
    return moment_in_words(moment, context["zone"])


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
        "when": _when,
        "prose": _prose,
        "commands": _commands,
        "text": to_text,
        "counts": counts_in_words,
        "shortened": shortened,
        "inert": messages.inert,
        "addresses": messages.addresses_in,
        "plain_text": plain_text,
    }
    environment.tests |= {"wide": messages.is_wide, "hiding_text": messages.hides_text}
    return environment
