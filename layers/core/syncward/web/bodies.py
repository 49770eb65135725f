"""Reading a request's body, up to a limit."""

from starlette.requests import Request

from syncward.core.errors import Refusal


async def read_body(request: Request, most_bytes: int) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most_bytes:
            raise Refusal("too_large", f"The request is over {most_bytes:,} bytes. Send less at a time.")
    return bytes(body)
