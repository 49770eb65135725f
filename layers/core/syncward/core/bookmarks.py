"""A place in a source. A connector makes it, and the cursor stores it."""

from pydantic import BaseModel, ConfigDict


class Bookmark(BaseModel):
    """A place in one pass over a scope. The bounds are fixed when the pass begins, so it can be read again."""

    model_config = ConfigDict(defer_build=True, ser_json_inf_nan="strings")

    version: str | None = None  # Of a file.
    since: float | None = None  # None: the pass covers every record.
    until: float | None = None
    after: list[str] = []  # The last record read, in the source's own terms.
    index: str | None = None  # What lets the source go straight to that record. Reading works without it.
    first: bool = False  # The sync's first pass, which takes a record with no date to be older than the start.
    done: bool = False
