from datetime import UTC, date, datetime

import pytest

from syncward.core.errors import BadValue, Refusal
from syncward.core.filters import Condition
from syncward.core.models import parse


def condition(op, value):
    return parse(Condition, {"field": "f", "op": op, "value": value})


@pytest.mark.parametrize(
    ("op", "value", "kept", "left_out"),
    [
        ("eq", "Lyon", ["lyon", " LYON "], ["Lyons", "", None]),
        ("eq", True, ["yes", "TRUE", 1], ["no", "maybe", None]),
        ("eq", 10, ["10.00", 10.0], ["11", ""]),
        ("eq", "007", ["007"], ["7", 7]),
        ("eq", 9007199254740993, ["9007199254740993"], ["9007199254740992"]),
        ("eq", "2026-03-01", ["2026-03-01T23:00:00Z", date(2026, 3, 1)], ["2026-03-02"]),
        ("eq", "2026-03-01T10:00:00Z", [datetime(2026, 3, 1, 10, tzinfo=UTC)], ["2026-03-01T10:00:00+01:00"]),
        ("ne", "Lyon", ["Paris", None], ["lyon"]),
        ("in", ["FR", "BE"], ["fr", "BE"], ["DE", ""]),
        ("in", [date(2026, 3, 1)], ["1 March 2026"], ["2026-03-02"]),
        ("not_in", [1, 2], ["3", ""], ["1", 2.0]),
        ("gt", 9, ["10", "1,000.50"], ["9", "", None]),
        ("gte", date(2026, 3, 1), ["2026-03-01", "25/12/2026"], ["2026-02-28", None]),
        ("lte", "2026-03-01", ["2026-03-01T23:59:00Z"], ["2026-03-02"]),
        ("lt", "2026-03-01T10:00:00Z", ["2026-03-01T10:30:00+01:00"], ["2026-03-01 10:00:00"]),
        ("contains", "tea", ["Green TEA", ["coffee", "Tea"]], ["coffee", ["teapot"], None]),
        ("empty", None, [None, "", " ", []], [0, False, "x"]),
        ("not_empty", None, [0, "x"], [None, ""]),
    ],
)
def test_values_are_compared_as_whatever_the_condition_holds(op, value, kept, left_out):
    assert list(filter(condition(op, value).compile(), kept + left_out)) == kept


@pytest.mark.parametrize(
    ("op", "value", "met", "reason"),
    [
        ("gt", 5, "many", "invalid_number"),
        ("ne", 5, "1,234", "ambiguous_number"),
        ("lt", "2026-03-01", "1/2/2026", "ambiguous_date"),
    ],
)
def test_a_value_that_cannot_be_compared_is_neither_kept_nor_left_out(op, value, met, reason):
    with pytest.raises(BadValue, match=reason):
        condition(op, value).compile()(met)


@pytest.mark.parametrize(
    ("op", "value", "advice"),
    [
        ("eq", None, "needs a `value`"),
        ("empty", "x", "takes no `value`"),
        ("in", "FR", "is a list for `in`"),
        ("eq", ["FR"], "is a list for `in`"),
        ("in", [], "at least one value"),
        ("gt", "Lyon", "a number or a real date"),
        ("gt", True, "a number or a real date"),
        ("eq", "2026-02-30", "a number or a real date"),
        ("like", "x", "op: Input should be 'eq'"),
    ],
)
def test_a_condition_that_cannot_work_is_refused_when_it_is_written(op, value, advice):
    with pytest.raises(Refusal, match=advice):
        condition(op, value)


@pytest.mark.parametrize(
    ("op", "value", "matches"),
    [
        ("eq", 3, True),
        ("eq", "3", True),
        ("ne", 3, False),
        ("in", [3, 9], True),
        ("not_in", ["2"], False),
        ("not_in", [9], True),
        ("gt", 2, True),
    ],
)
def test_a_list_matches_if_any_item_does_and_a_negation_if_none_does(op, value, matches):
    assert Condition(field="listIds", op=op, value=value).compile()([2, 3]) is matches


@pytest.mark.parametrize(("op", "met"), [("contains", [{"id": 7}]), ("eq", [{"id": 7}]), ("in", {"id": 7})])
def test_nested_records_are_not_silently_left_out(op, met):
    with pytest.raises(BadValue, match="not_comparable"):
        condition(op, ["7"] if op == "in" else "7").compile()(met)


def test_one_nested_record_can_still_be_searched_as_text():
    assert condition("contains", "vip").compile()({"tier": "VIP"})
