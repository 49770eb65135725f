import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from syncward.core.digests import Digests, canonical
from syncward.core.errors import Refusal

digests, others = Digests("ours"), Digests("theirs")

values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats(-1e30, 1e30) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=8,
)


def reordered(value):
    if isinstance(value, dict):
        return {key: reordered(value[key]) for key in reversed(value)}
    return list(map(reordered, value)) if isinstance(value, list) else value


@given(values)
def test_a_digest_survives_another_order_of_keys_and_a_trip_through_json(value):
    assert digests.of(value) == digests.of(json.loads(json.dumps(reordered(value))))
    assert digests.of(value) != others.of(value)


@given(values)
def test_the_canonical_form_loses_nothing(value):
    assert json.loads(canonical(value)) == value


def test_values_that_only_look_alike_have_different_digests():
    parts = [("ab", "c"), ("a", "bc"), (["a", "bc"],), (1,), ("1",), (True,), (None,), ("",), ([],), ({},), ()]
    assert len({digests.of(*each) for each in parts}) == len(parts)


@pytest.mark.parametrize("value", [2**64, "\ud800", json.loads("[" * 300 + "]" * 300)], ids=["number", "text", "depth"])
def test_json_that_has_no_canonical_form_is_refused_as_input(value):
    with pytest.raises(Refusal) as refusal:
        digests.of({"attribute": value})
    assert refusal.value.code == "invalid_input"


def test_digests_never_change_because_stored_ones_must_go_on_matching():
    assert digests.of({"b": 1, "a": [1.5, "é", None]}) == "3ca49b249cfade84cc4e38c7287af23b"
    assert digests.address("mira@example.com").hex() == "97f4785d43cc3289"
    assert digests.unseal("sealed:mwM/cpiSddiEtS0HLgo1EaD214lMngwbPS6aQcP5T4jy") == "mira@example.com"


@given(st.lists(st.binary(), min_size=1, max_size=4))
def test_a_short_digest_depends_on_its_item_purpose_and_secret_alone(items):
    together = digests.short("key", items)
    assert together == [digests.short("key", [item])[0] for item in items]
    assert set(together).isdisjoint([*digests.short("values", items), *others.short("key", items)])


def test_an_address_has_one_digest_whatever_its_case_and_padding():
    assert digests.address(" Mira@Example.com\n") == digests.address("mira@example.com")


@given(st.text() | st.text().map("sealed:".__add__) | st.integers(0).map(str))
def test_any_id_is_sealed_the_same_way_each_time_and_comes_back(source_id):
    assert digests.seal(source_id) == digests.seal(source_id)
    assert digests.unseal(digests.seal(source_id)) == source_id


def test_only_numbers_and_uuids_stay_readable():
    for plain in ("7001", "123e4567-e89b-12d3-a456-426614174000"):
        assert digests.seal(plain) == plain
    for private in ("mira@example.com", "+33612345678", "7001\n"):
        assert private not in digests.seal(private)


def test_an_id_that_cannot_be_unsealed_is_refused_with_the_cause():
    for stored in (others.seal("mira@example.com"), "sealed:?", "sealed:A"):
        with pytest.raises(Refusal, match="another digest secret"):
            digests.unseal(stored)
