"""What an export holds, and how its frames say it. Each is a line of JSON, and for a blob the bytes that follow."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import orjson

from syncward.platform.store import Row
from syncward.wiring.state.archive import FRAME_BYTES, ArchiveWriter

CARRIED = (
    *("control", "lease", "cursor", "people", "plan", "hinted", "erasure", "activity", "alert", "failures"),
    *("proposal", "input", "queue", "idempotency", "expiry", "link", "edited", "selection", "selected"),
    *("passkey", "passkey_use", "passkey_notice", "challenge", "grant", "oauth_client"),
)
# These are about one installation, or last for minutes. Values kept for an undo must not outlive their days in a file.
LEFT_BEHIND = (
    *("pace", "heartbeat", "agenda", "changed", "parked", "link_request", "hint", "webhooks", "transfer"),
    *("undoable", "undo_part", "undo_expiry"),
    *("enrolment", "oauth_code", "oauth_tally", "sign_in", "sign_in_link"),
)
FOLDERS = ("ledger", "keys")


class About(NamedTuple):
    id: str
    exported_at: float
    digest_secret: str


class Rows(NamedTuple):
    partition: str
    rows: list[Row]


class Blob(NamedTuple):
    name: str
    content: bytes


def write_item(archive: ArchiveWriter, item: About | Rows | Blob) -> None:
    if isinstance(item, About):
        archive.write(_frame({"about": item._asdict()}))
    elif isinstance(item, Rows):
        archive.write(_frame({"partition": item.partition, "rows": item.rows}))
    else:
        for start in range(0, len(item.content) or 1, FRAME_BYTES):
            heading = {"blob": item.name, "is_last": start + FRAME_BYTES >= len(item.content)}
            archive.write(_frame(heading) + item.content[start : start + FRAME_BYTES])


def items_in(frames: Iterator[bytes]) -> Iterator[About | Rows | Blob]:
    pieces: list[bytes] = []
    for frame in frames:
        line, _, rest = frame.partition(b"\n")
        heading = orjson.loads(line)
        if "about" in heading:
            yield About(**heading["about"])
        elif "partition" in heading:
            yield Rows(heading["partition"], [Row(**row) for row in heading["rows"]])
        else:
            pieces.append(rest)
            if heading["is_last"]:
                yield Blob(heading["blob"], b"".join(pieces))
                pieces = []


def _frame(heading: dict[str, Any]) -> bytes:
    return orjson.dumps(heading) + b"\n"
