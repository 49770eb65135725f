"""What every endpoint shares: calls, replies, refusals, paging and timestamps."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, timezone
from typing import Any, TypeVar

Json = dict[str, Any]
T = TypeVar("T")

# Brevo describes its timestamps as UTC but answers in the account's zone.
ACCOUNT_ZONE = timezone(timedelta(hours=2))


@dataclass(slots=True)
class Reply:
    status: int
    body: Any = None
    headers: dict[str, str] = field(default_factory=dict)


class Refusal(Exception):
    """Ends a call with Brevo's error body."""

    def __init__(self, status: int, code: str, message: str, metadata: Json | None = None) -> None:
        super().__init__(message)
        self.reply = Reply(status, {"code": code, "message": message} | ({"metadata": metadata} if metadata else {}))


def invalid(message: str) -> Refusal:
    return Refusal(400, "invalid_parameter", message)


def missing(name: str) -> Refusal:
    return Refusal(400, "missing_parameter", f"{name} is missing")


def out_of_range(message: str) -> Refusal:
    return Refusal(400, "out_of_range", message)


def not_found(message: str) -> Refusal:
    return Refusal(404, "document_not_found", message)


def is_a(value: object, kind: type) -> bool:
    """Like isinstance, by JSON's rules: a boolean is no number, and an integer is a float."""
    return type(value) is kind or (kind is float and type(value) is int)


def optional(body: Json, name: str, kind: type[T]) -> T | None:
    value: T | None = body.get(name)
    if value is not None and not is_a(value, kind):
        raise invalid(f"{name} is not valid")
    return value


def required(body: Json, name: str, kind: type[T]) -> T:
    value = optional(body, name, kind)
    if value is None or value in ("", [], {}):
        raise missing(name)
    return value


def array(body: Json, name: str, kind: type[T], *, at_most: int | None = None) -> list[T]:
    values = optional(body, name, list) or []
    if not all(is_a(value, kind) for value in values):
        raise invalid(f"{name} is not valid")
    if at_most is not None and len(values) > at_most:
        raise out_of_range(f"{name} may hold {at_most} items at most")
    return values


def required_array(body: Json, name: str, kind: type[T], *, at_most: int | None = None) -> list[T]:
    required(body, name, list)
    return array(body, name, kind, at_most=at_most)


def whole_number(text: str, name: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise invalid(f"{name} is not valid")
    return int(text)


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, ACCOUNT_ZONE).isoformat(timespec="milliseconds")


def parse_timestamp(text: str, name: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise invalid(f"{name} is not a valid date") from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


@dataclass(slots=True)
class Call:
    origin: str
    query: dict[str, str]
    payload: Any
    size: int
    path_values: tuple[str, ...] = ()

    @property
    def body(self) -> Json:
        if not isinstance(self.payload, dict):
            raise Refusal(400, "bad_request", "Input must be a valid JSON object")
        return self.payload

    @property
    def path_id(self) -> int:
        return whole_number(self.path_values[0], "id")

    def number(self, name: str, default: int) -> int:
        return whole_number(self.query[name], name) if name in self.query else default

    def values(self, name: str) -> list[str]:
        """A query list, whether it came repeated, comma-separated or as a JSON array."""
        parts = (part.strip(" \"'") for part in self.query.get(name, "").strip("[]").split(","))
        return [part for part in parts if part]

    def since(self, name: str) -> float:
        return parse_timestamp(self.query[name], name) if name in self.query else float("-inf")

    def limit(self, default: int, at_most: int) -> int:
        limit = self.number("limit", default)
        if limit > at_most:
            raise out_of_range(f"limit may be {at_most} at most")
        return limit

    def page(self, oldest_first: Sequence[T], default: int, at_most: int, offset: int | None = None) -> Sequence[T]:
        limit = self.limit(default, at_most)
        start = self.number("offset", 0) if offset is None else offset
        order = self.query.get("sort", "desc")
        if order == "asc":
            return oldest_first[start : start + limit]
        if order != "desc":
            raise invalid("sort must be asc or desc")
        end = max(len(oldest_first) - start, 0)
        return oldest_first[max(end - limit, 0) : end][::-1]

    def listing(self, name: str, oldest_first: Sequence[Json], default: int, at_most: int) -> Reply:
        return Reply(200, {name: self.page(oldest_first, default, at_most), "count": len(oldest_first)})

    def changed_since(self, records: Sequence[Json], modified: str = "modifiedAt") -> Sequence[Json]:
        for parameter, key in (("modifiedSince", modified), ("createdSince", "createdAt")):
            if parameter in self.query:
                start = self.since(parameter)
                records = [record for record in records if parse_timestamp(record[key], key) >= start]
        return records
