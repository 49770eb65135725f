"""Filling in a message's `{{ params.NAME }}`, as Brevo will, for its preview."""

import re
from collections.abc import Callable
from html import escape
from typing import Any

from syncward.connectors.actions import Preview
from syncward.core.paths import value_at
from syncward.core.values import to_text

_PLACEHOLDER = re.compile(r"\{\{\s*params\.([\w.]{1,200})\s*((?:\|[^{}]{1,200})?)\}\}")
_DEFAULT = re.compile(r"""\|\s*default\s*:\s*["']([^"']*)["']""")
_AS_HTML = re.compile(r"\|\s*safe\b")


def fill_in(preview: Preview, params: dict[str, Any]) -> None:
    missing: dict[str, None] = {}

    def filled(text: str, quote: Callable[[str], str]) -> str:
        def value_for(placeholder: re.Match[str]) -> str:
            name, filters = placeholder.groups()
            value, default = value_at(params, name), _DEFAULT.search(filters)
            if value in (None, "") and default:
                return default[1]
            if value is None:
                missing[name] = None
            return to_text(value) if _AS_HTML.search(filters) else quote(to_text(value))

        return _PLACEHOLDER.sub(value_for, text)

    preview.envelope = {label: filled(str(text), str) for label, text in preview.envelope.items()}
    preview.html = preview.html and filled(preview.html, escape)
    preview.text = preview.text and filled(preview.text, str)
    if missing:
        preview.warnings.append(f"The message has a gap for {', '.join(missing)}, and no value is given.")
    if re.search(r"\{\{|\{%", f"{preview.envelope} {preview.html} {preview.text}"):
        preview.facts["Not shown"] = "Brevo works out the parts in curly brackets as it sends"
