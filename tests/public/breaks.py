"""Which differences between two surfaces would break someone who relies on the earlier one."""

from tests.public.schemas import LOWER_LIMITS, UPPER_LIMITS


def breaks(released, current):
    found = []
    for place, facts in released.items():
        if place not in current:
            found.append(f"{place}: gone")
            continue
        for fact in sorted(facts.keys() | current[place].keys()):
            if not _is_kept(place, fact, facts.get(fact), current[place].get(fact)):
                found.append(f"{place}: {fact}")
    for place, facts in current.items():
        is_added = place not in released and place.rpartition("/")[0] in released
        if is_added and facts.get("required") and not _is_result(place):
            found.append(f"{place}: required")
    return found


def _is_result(place):
    return place.startswith("result/")


def _is_kept(place, fact, before, now):
    if fact == "required":
        return bool(now or not before) if _is_result(place) else bool(before or not now)
    if fact in ("types", "enum", "pattern", *LOWER_LIMITS, *UPPER_LIMITS):
        return now is None or (before is not None and _is_as_wide(fact, before, now))
    return before is None or now == before


def _is_as_wide(fact, before, now):
    if fact in LOWER_LIMITS:
        return now <= before
    if fact in UPPER_LIMITS:
        return now >= before
    return now == before if fact == "pattern" else set(now) >= set(before)
