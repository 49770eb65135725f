"""boto3 clients, made on first use, with time-outs that fit inside a tool call."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from syncward.core.errors import StoreUnavailable

_QUICK = Config(connect_timeout=2, read_timeout=5, retries={"mode": "standard", "total_max_attempts": 3})
# Never repeated: the caller decides whether to call a tool again.
_INVOKE = Config(connect_timeout=2, read_timeout=28, retries={"mode": "standard", "total_max_attempts": 1})
_LONG_INVOKE = _INVOKE.merge(Config(read_timeout=330, tcp_keepalive=True))


@cache
def patient_lambda_client() -> Any:
    """For a command that waits minutes for one reply."""
    return boto3.client("lambda", config=_LONG_INVOKE)


@cache
def client(service: str) -> Any:
    return boto3.client(service, config=_INVOKE if service == "lambda" else _QUICK)  # type: ignore[call-overload]


def error_code(error: Exception) -> str:
    if isinstance(error, ClientError):
        return error.response.get("Error", {}).get("Code", "ClientError")
    return type(error).__name__


@contextmanager
def store_errors(service: str) -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, ClientError) as error:
        raise StoreUnavailable(f"{service}: {error_code(error)}") from error
