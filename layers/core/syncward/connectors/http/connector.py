"""Any endpoint that takes batches of records as JSON."""

from collections.abc import Iterator, Sequence
from typing import Literal

from syncward.connectors.connector import CheckResult, Connector, DestinationSettings
from syncward.connectors.context import Context
from syncward.connectors.destinations import Destination
from syncward.core.models import SecretReference, Url


class HttpConnector(Connector):
    title = "HTTP"
    destination_settings = DestinationSettings

    type: Literal["http"]
    url: Url
    headers: dict[str, SecretReference] = {}

    def open_destination(self, context: Context, settings: DestinationSettings, fields: Sequence[str]) -> Destination:
        from syncward.connectors.http.destination import HttpDestination

        return HttpDestination(context, self.url, self.headers)

    def check(self, context: Context) -> Iterator[CheckResult]:
        for reference in self.headers.values():
            context.secret(reference)
        yield "ok", "Its secrets are set. The endpoint is not called, since any call would be a write."
