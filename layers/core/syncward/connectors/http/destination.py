"""Posting batches of records as JSON. A 2xx answer means that they are stored."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

from syncward.connectors.contract import Change, Context
from syncward.connectors.transport import Throttled, encode, exchange, persist, retry_after
from syncward.core.config import HttpConnection
from syncward.core.errors import Fault, ProviderError
from syncward.records.ledger import ABSENT, CREATING, Entry

PROVIDER = "The HTTP destination"

_ABOUT_THE_RECORDS = (400, 409, 413, 422)


class HttpDestination:
    batch_size = 1000
    by_address = False

    def __init__(self, context: Context, connection: HttpConnection) -> None:
        self._context = context
        self._connection = connection

    def fields(self) -> None:
        return None

    def credential(self) -> str:
        return ""

    def account(self) -> str:
        """The address is all that tells one endpoint from another, and the engine watches that itself."""
        return ""

    def compare(self, changes: list[Change]) -> Iterator[Change]:
        for change in changes:
            if not change.entry or change.entry.flags & (CREATING | ABSENT):
                change.op = "insert"
            yield change

    def current(self, change: Change) -> dict[str, Any] | None:
        return None

    def write(self, changes: list[Change], on_job: Callable[[str], None]) -> None:
        if self._post(encode({"records": [change.values for change in changes]})):
            for change in changes:
                change.done = "delivered"
        elif len(changes) > 1:
            self.write(changes[: len(changes) // 2], on_job)
            self.write(changes[len(changes) // 2 :], on_job)
        else:
            changes[0].fail("refused")
            changes[0].done = "refused"

    def wait_for(self, job: str | None) -> None:
        pass

    def remove(self, entries: list[Entry], delete: bool) -> Iterator[tuple[Entry, bool]]:
        raise AssertionError("Only a contacts sync has `on_missing`.")

    @cached_property
    def _headers(self) -> dict[str, str]:
        resolve = self._context.platform.secrets.resolve
        named = {name.lower(): resolve(reference) for name, reference in self._connection.headers.items()}
        return {"content-type": "application/json"} | named

    def _post(self, body: bytes) -> bool:
        """False if the endpoint refuses these records."""
        context = self._context
        # Random, not made from the body: values that change and then change back must be stored again.
        headers = self._headers | {"idempotency-key": context.platform.random_hex(16)}
        in_doubt = False

        def attempt() -> bool:
            nonlocal in_doubt
            try:
                response = exchange(context, PROVIDER, "POST", self._connection.url, content=body, headers=headers)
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
