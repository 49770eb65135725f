"""Posting batches of records as JSON. A 2xx answer means that they are stored."""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import repeat

from syncward.connectors.batches import send_in_halves
from syncward.connectors.context import Context
from syncward.connectors.destinations import Destination, Write, WriteResult, WriteResults
from syncward.core.errors import BadValue, Fault, ProviderError

PROVIDER = "The HTTP destination"

_ABOUT_THE_RECORDS = (400, 409, 413, 422)


class HttpDestination(Destination):
    lookups = "none"

    def __init__(self, context: Context, url: str, header_references: dict[str, str]) -> None:
        self._context = context
        self._url = url
        self._header_references = header_references

    def write(self, writes: Sequence[Write], on_job: Callable[[str], None]) -> WriteResults:
        for part, was_taken in send_in_halves(writes, self._post):
            result = WriteResult("stored") if was_taken else WriteResult("refused", problem=BadValue("refused"))
            yield from zip(part, repeat(result))

    @cached_property
    def _headers(self) -> dict[str, str]:
        headers = {"content-type": "application/json"}
        for name, reference in self._header_references.items():
            headers[name.lower()] = self._context.secret(reference)
        return headers

    def _post(self, writes: Sequence[Write]) -> bool:
        """False if the endpoint refuses these records."""
        # A run with nothing to send is spared the import of httpx.
        from syncward.connectors.transport import Throttled, encode, exchange, persist, retry_after

        context = self._context
        body = encode({"records": [write.values for write in writes]})
        # Random, not made from the body: values that change and then change back must be stored again.
        headers = self._headers | {"idempotency-key": context.random_hex(16)}
        in_doubt = False

        def attempt() -> bool:
            nonlocal in_doubt
            try:
                response = exchange(context, PROVIDER, "POST", self._url, content=body, headers=headers)
            except ProviderError as error:
                in_doubt |= error.reason == "no_answer" or error.status in (502, 504)
                raise
            status = response.status_code
            if status in (425, 429):
                raise Throttled(retry_after(response))
            if status == 409 and in_doubt:  # The usual answer to a key whose first request is still at work.
                message = f"{PROVIDER} is still busy with an earlier try. Try again later."
                raise ProviderError(Fault.IN_DOUBT, message, status=status, wait=retry_after(response))
            if response.is_success or status in _ABOUT_THE_RECORDS:
                return response.is_success
            setting = "headers" if status in (401, 403) else "url"
            message = f"{PROVIDER} refused the request (HTTP {status}). Check the connection's `{setting}`."
            raise ProviderError(Fault.CONNECTION, message, status=status, reason="refused")

        return persist(context.budget, PROVIDER, attempt, repeatable=True)
