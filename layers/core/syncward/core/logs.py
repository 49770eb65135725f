"""Logging. A line holds names, ids, codes and counts, and never a customer's value or a credential."""

import logging
import traceback
from pathlib import Path

logger = logging.getLogger("syncward")

# At lower levels, these libraries log addresses and payloads.
for _library in ("httpx", "httpcore", "httpx2", "botocore", "urllib3", "psycopg", "mangum", "mcp", "python_multipart"):
    logging.getLogger(_library).setLevel(logging.CRITICAL)


def log(event: str, **fields: object) -> None:
    logger.info(event, extra={"fields": fields})


def log_crash(error: BaseException, **fields: object) -> None:
    """Say where it happened. The exception's text is left out, because it may quote a record."""
    frames = traceback.extract_tb(error.__traceback__)
    where = [f"{Path(frame.filename).name}:{frame.lineno} {frame.name}" for frame in frames]
    logger.error("crash", extra={"fields": {**fields, "error": type(error).__name__, "where": where}})
