"""Keeping a result within its cap. It is cut at a whole record, and says so."""

from collections.abc import Sequence
from typing import Any, TypeVar

import orjson

T = TypeVar("T")

ENVELOPE_BYTES = 1200  # Left for a result's small fields and its next step.


def size_of(value: object) -> int:
    return len(orjson.dumps(value, default=str))


def that_fit(records: Sequence[T], room: int) -> list[T]:
    for count, record in enumerate(records):
        room -= size_of(record) + len(",")
        if room < 0:
            return list(records[:count])
    return list(records)


def within(record: dict[str, Any], room: int) -> tuple[dict[str, Any], str]:
    """One record that is too large loses whole fields, largest first."""
    record, left_out = dict(record), []
    while record and size_of(record) > room:
        left_out.append(max(record, key=lambda name: size_of(record[name])))
        del record[left_out[-1]]
    advice = "Ask for its parts with `fields`, or have the operator raise `result_bytes`."
    return record, f"Too large, and left out: {', '.join(left_out)[:300]}. {advice}" if left_out else ""


def capped(result: dict[str, Any], cap: int, when_cut: str) -> dict[str, Any]:
    """The last resort, after a tool's own paging: shorten the largest list, or leave out the largest object."""
    cut: list[str] = []
    step = result["next"]
    while (excess := size_of(result) - cap) > 0:
        name = max((name for name in result if name != "next"), key=lambda name: size_of(result[name]))
        if isinstance(result[name], list) and result[name]:
            result[name] = that_fit(result[name], size_of(result[name]) - excess - 2)
        else:
            del result[name]
        if name not in cut:
            cut.append(name)
        fields = ", ".join(f"`{field}`" for field in cut)
        result["truncated"] = True
        result["next"] = f"{step} {fields} did not fit and was cut. {when_cut}"
    return result
