"""The base of the small values that are made for every record."""

from typing import Any, Self

from msgspec import Struct, structs


class Immutable(Struct, frozen=True, gc=False):
    """It is made several times faster than a named tuple. None may refer back to itself, as none is collected."""

    def replace(self, **changes: Any) -> Self:
        return structs.replace(self, **changes)
