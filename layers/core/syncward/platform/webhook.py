"""Posting an alert to a chat's incoming webhook. Its address is a credential, so no error repeats it."""

from html import escape

import httpx
from pydantic import TypeAdapter, ValidationError

from syncward.core.errors import Refusal
from syncward.core.models import Url
from syncward.core.text import visible
from syncward.platform.ports import MailError, Platform

TIMEOUT_SECONDS = 10


def webhook_address(platform: Platform, reference: str) -> str:
    try:
        return TypeAdapter[str](Url).validate_python(platform.secrets.resolve(reference))
    except Refusal as refusal:
        raise MailError(refusal.message) from None
    except ValidationError:
        raise MailError(f"{reference} must hold an https:// address") from None


def post_alert(platform: Platform, reference: str, lines: list[str]) -> None:
    # Slack reads <...> as a link or a mention.
    text = "\n".join(escape(visible(line), quote=False) for line in lines)
    try:
        response = platform.http().post(
            webhook_address(platform, reference), json={"text": text}, timeout=TIMEOUT_SECONDS
        )
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise MailError(type(error).__name__) from None
    if not response.is_success:
        raise MailError(f"HTTP {response.status_code}")
