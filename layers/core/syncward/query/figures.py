"""The aggregates. Each keeps how many values it has taken and a running figure, as plain JSON."""

from decimal import Decimal
from typing import Any

from syncward.core.errors import BadValue
from syncward.core.values import is_blank, to_moment, to_number, to_text

State = list[Any]


def new_state() -> State:
    return [0, None]


def take(fn: str, state: State, value: Any) -> None:
    """Raises BadValue, and changes nothing, if the aggregate needs a number and this is none."""
    if is_blank(value):
        return
    if fn in ("sum", "mean"):
        # In decimal, so that a sum of prices is exact.
        state[1] = str(Decimal(state[1] or 0) + Decimal(str(to_number(value, "."))))
    elif fn in ("min", "max"):
        pick = min if fn == "min" else max
        state[1] = pick(state[1], value, key=rank) if state[0] else value
    elif fn == "median":
        _tally(state, [to_number(value, ".")])
    elif fn == "count_distinct":
        _tally(state, value if isinstance(value, list) else [value])
    state[0] += 1


def figure(fn: str, state: State) -> Any:
    count, running = state
    if fn == "count":
        return count
    if fn == "count_distinct":
        return len(running or ())
    if fn == "sum":
        return _as_json(Decimal(running or 0))
    if fn == "mean" and count:
        return _as_json(Decimal(running) / count)
    if fn == "median" and count:
        return _as_json(_median(running, count))
    return running


def _tally(state: State, values: list[Any]) -> None:
    times_seen = state[1] = state[1] or {}
    for text in map(to_text, values):
        times_seen[text] = times_seen.get(text, 0) + 1


def _median(times_seen: dict[str, int], count: int) -> Decimal:
    ordered = [number for text in sorted(times_seen, key=Decimal) for number in [text] * times_seen[text]]
    return (Decimal(ordered[(count - 1) // 2]) + Decimal(ordered[count // 2])) / 2


def _as_json(exact: Decimal) -> int | float:
    return int(exact) if exact == exact.to_integral_value() else round(float(exact), 6)


def rank(value: Any) -> tuple[int, Any]:
    if isinstance(value, int | float):
        return 0, value
    return (2, "") if value is None else (1, in_utc(value).casefold())


def in_utc(value: Any) -> str:
    """Brevo gives times with differing offsets, which do not sort as text."""
    text = to_text(value)
    try:
        return to_moment(text).isoformat() if text[10:11] == "T" and text[:4].isdigit() else text
    except BadValue:
        return text
