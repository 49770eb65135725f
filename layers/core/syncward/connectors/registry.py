"""Which connector serves which `type` of connection: those built in, and those of installed packages."""

import re
from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from syncward.core.errors import Refusal

if TYPE_CHECKING:
    from syncward.connectors.connector import Connector

ENTRY_POINT_GROUP = "syncward.connectors"

BUILT_IN = {
    "brevo": "syncward.connectors.brevo.connector:BrevoConnector",
    "files": "syncward.connectors.files.connector:FilesConnector",
    "postgres": "syncward.connectors.postgres.connector:PostgresConnector",
    "shopify": "syncward.connectors.shopify.connector:ShopifyConnector",
    "http": "syncward.connectors.http.connector:HttpConnector",
}

# A type begins the names of its tools, so it must be fit for that, and must not pass for one of our own.
_USABLE_NAME = re.compile(r"(?!(admin|activity|connections|plans|proposals|syncs)$)[a-z][a-z0-9]{0,31}")


def connector_types() -> list[str]:
    return [*BUILT_IN, *installed()]


def find_connector(name: str) -> "type[Connector] | None":
    """Installed packages are searched only for a name that is not built in, since the search slows a cold start."""
    from syncward.connectors.connector import Connector  # Listing the tools' names must not load pydantic.

    if not _USABLE_NAME.fullmatch(name):
        return None
    target = BUILT_IN.get(name) or installed().get(name)
    if not target:
        return None
    try:
        found = resolve_name(target)
    except Exception as error:
        cause = type(error).__name__
        raise Refusal("invalid_config", f"The connector {name!r} cannot be loaded ({cause}). Reinstall it.") from error
    if not (isinstance(found, type) and issubclass(found, Connector)):
        raise Refusal("invalid_config", f"The connector {name!r} names {target}, which is not a Connector.")
    return found


@cache
def installed() -> dict[str, str]:
    """Each installed connector's type, and where its class is."""
    from importlib.metadata import entry_points

    points = sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda point: point.name)
    usable = [point for point in points if _USABLE_NAME.fullmatch(point.name) and point.name not in BUILT_IN]
    return {point.name: point.value for point in usable}
