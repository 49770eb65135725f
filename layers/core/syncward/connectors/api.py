"""All that a connector package may import, beside `syncward.connectors.testing`. See docs/adding-a-connector.md."""

from syncward.connectors.actions import Action, Attempt, Brief, Preview, ReadAction, WriteAction
from syncward.connectors.batches import send_in_halves
from syncward.connectors.connector import (
    CheckResult,
    Connector,
    ConnectorWithActions,
    DestinationSettings,
    SourceSettings,
)
from syncward.connectors.context import Context
from syncward.connectors.destinations import Destination, FieldSpec, Found, Lookup, Write, WriteResult, WriteResults
from syncward.connectors.scans import Scan, ScanRequest
from syncward.connectors.selftest import Finding, SelfTest
from syncward.connectors.sources import Page, Source, next_pass
from syncward.connectors.transport import request
from syncward.core.bookmarks import Bookmark
from syncward.core.definition import SyncDefinition
from syncward.core.errors import BadValue, Fault, ProviderError, invalid
from syncward.core.models import Email, SecretReference, Url

__all__ = [
    "Action",
    "Attempt",
    "BadValue",
    "Bookmark",
    "Brief",
    "CheckResult",
    "Connector",
    "ConnectorWithActions",
    "Context",
    "Destination",
    "DestinationSettings",
    "Email",
    "Fault",
    "FieldSpec",
    "Finding",
    "Found",
    "Lookup",
    "Page",
    "Preview",
    "ProviderError",
    "ReadAction",
    "Scan",
    "ScanRequest",
    "SecretReference",
    "SelfTest",
    "Source",
    "SourceSettings",
    "SyncDefinition",
    "Url",
    "Write",
    "WriteAction",
    "WriteResult",
    "WriteResults",
    "invalid",
    "next_pass",
    "request",
    "send_in_halves",
]
