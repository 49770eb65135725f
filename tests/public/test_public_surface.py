"""Everything that was public in the release is still there."""

import json
from pathlib import Path

import pytest

from tests.public.breaks import breaks
from tests.public.surface import LASTING_RESOURCES, surface

HERE = Path(__file__).parent
RELEASED = json.loads((HERE / "release-eadfff1.json").read_text(encoding="utf-8"))

# The release refused an empty path too, but its schema did not say so.
ONLY_NEWLY_STATED = ["configuration/syncs/*/source/path: minLength"]


def test_nothing_public_is_removed_renamed_narrowed_or_newly_required():
    assert breaks(RELEASED, surface(HERE.parents[1])) == ONLY_NEWLY_STATED


def test_the_snapshot_has_each_resource_that_must_not_be_replaced():
    assert [name for name in LASTING_RESOURCES if f"resource/{name}" not in RELEASED] == []


def changed(place, facts):
    return RELEASED | {place: RELEASED.get(place, {}) | facts}


@pytest.mark.parametrize(
    "place",
    [
        "syncward/run/--limit",
        "tool/syncs_run/input/reconcile",
        "result/syncs_status/held_removals",
        "writes/contacts.upsert/email",
        "configuration/connections/*/postgres/tables",
        "configuration/syncs/*/source/lookback_seconds",
        "parameter/AlarmEmail",
        "resource/Table",
    ],
)
def test_a_rename_is_caught(place):
    renamed = {f"{name}2" if name == place else name: facts for name, facts in RELEASED.items()}
    assert f"{place}: gone" in breaks(RELEASED, renamed)


@pytest.mark.parametrize(
    ("place", "fact", "value"),
    [
        ("configuration/syncs/*/fields/*", "types", ["object"]),
        ("configuration/syncs/*/on_missing", "enum", ["keep"]),
        ("configuration/syncs/*/on_missing", "default", "delete"),
        ("configuration/syncs/*/batch_size", "maximum", 100),
        ("configuration/syncs/*/key", "pattern", "^a"),
        ("tool/syncs_run/input/reconcile", "required", True),
        ("tool/syncs_run/input/added", "required", True),
        ("syncward/run/--added", "required", True),
        ("parameter/Added", "required", True),
        ("tool/syncs_status", "readOnlyHint", False),
        ("result/syncs_status/health", "required", False),
    ],
)
def test_a_narrowing_is_caught(place, fact, value):
    assert breaks(RELEASED, changed(place, {fact: value})) == [f"{place}: {fact}"]


@pytest.mark.parametrize(
    ("place", "facts"),
    [
        ("tool/syncs_run/input/added", {"types": ["string"]}),
        ("tool/added/input/sync", {"required": True}),
        ("result/syncs_status/added", {"required": True}),
        ("configuration/syncs/*/on_missing", {"enum": ["keep", "unlink", "delete", "added"]}),
        ("configuration/syncs/*/batch_size", {"maximum": 20_000}),
    ],
)
def test_an_addition_passes(place, facts):
    assert breaks(RELEASED, changed(place, facts)) == []
