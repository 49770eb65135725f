"""Acme's HTTP API."""

from collections.abc import Iterator
from typing import Any

from syncward.connectors.api import Context, Fault, ProviderError, request

Json = dict[str, Any]


class Acme:
    def __init__(self, context: Context, url: str, key_reference: str) -> None:
        self._context = context
        self._url = url.rstrip("/")
        self._key_reference = key_reference

    def key(self) -> str:
        return self._context.secret(self._key_reference)

    def call(self, method: str, path: str, body: Json | None = None, **query: str | float | None) -> Json:
        response = request(
            self._context,
            "Acme",
            method,
            self._url + path,
            repeatable=method == "GET",  # Syncward decides what becomes of a write that is in doubt.
            rate_limiter=self._context.rate_limiter("all", 100, 1),
            headers={"authorization": f"Bearer {self.key()}"},
            params={name: value for name, value in query.items() if value is not None},
            json=body,
        )
        status = response.status_code
        if status in (401, 403):
            raise ProviderError(Fault.CONNECTION, "Acme refused the key. Check `api_key`.", status=status)
        if response.is_error:
            # Acme's own words may quote a customer, so they stay out of the message, which is stored.
            message = f"Acme refused the request with HTTP {status}. Check its values."
            raise ProviderError(Fault.RECORD, message, status=status, detail=response.text)
        try:
            return dict(response.json())
        except ValueError as error:
            raise ProviderError(Fault.IN_DOUBT, "Acme's answer is not JSON. Check `url`.") from error

    def find(self, **query: str) -> Json | None:
        """The person with this `id`, or this `email`."""
        people = self.call("GET", "/people", None, **query)["people"]
        return people[0] if people else None

    def pages(self, limit: int = 100, cursor: str | None = None, since: float | None = None) -> Iterator[Json]:
        """People in the order of their creation, which no edit disturbs."""
        while True:
            page = self.call("GET", "/people", limit=limit, cursor=cursor, changed_since=since)
            yield page
            cursor = page["next_cursor"]
            if not cursor:
                return
