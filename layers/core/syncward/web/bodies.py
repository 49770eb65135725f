"""Reading a request's body, up to a limit."""

from urllib.parse import parse_qsl

from starlette.datastructures import MultiDict
from starlette.requests import Request

from syncward.core.errors import Refusal


async def read_body(request: Request, most_bytes: int) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most_bytes:
            raise Refusal("too_large", f"The request is over {most_bytes:,} bytes. Send less at a time.")
    return bytes(body)


async def read_form(request: Request, most_bytes: int) -> MultiDict | None:
    """None unless the request is a POST."""
    if request.method != "POST":
        return None
    return MultiDict(parse_qsl((await read_body(request, most_bytes)).decode(errors="replace")))
