"""Bearer keys, from making one to the gate."""

import pytest

from syncward.config import Config
from syncward.core.callers import Caller
from syncward.core.errors import Refusal
from syncward.web import keys
from syncward.web.gate import BURST_CALLS, Gate
from tests.support.stored import everything_stored

READER = Caller("reader", ["read"], syncs=["customers"])


def test_a_key_names_its_caller_and_is_stored_only_as_a_hash(platform):
    key = keys.create_key(platform, READER)
    assert Gate(platform, Config).identify(f"bearer  {key} ") == READER
    stored = everything_stored(platform)
    assert b"reader" in stored and key.removeprefix(keys.PREFIX).encode() not in stored


def test_a_revoked_key_ends_at_once_and_others_go_on(platform, clock):
    gate, first = Gate(platform, Config), keys.create_key(platform, READER)
    clock.advance(1)
    second = keys.create_key(platform, Caller("writer", ["apply"]))
    assert gate.identify(f"Bearer {first}")
    keys.revoke_key(platform, keys.list_keys(platform)[0].id)
    assert gate.identify(f"Bearer {first}") is None
    assert gate.identify(f"Bearer {second}").owner == "writer"


def test_revoking_needs_a_whole_id(local_platform):
    keys.create_key(local_platform, READER)
    [key] = keys.list_keys(local_platform)
    for wrong in ("", key.id[:4]):
        with pytest.raises(Refusal, match="no key with that id"):
            keys.revoke_key(local_platform, wrong)
    assert keys.list_keys(local_platform) == [key]


@pytest.mark.parametrize(
    "form", ["", "Bearer", "{key}", "Basic {key}", "Bearer {key}0", "Bearer sw_{hash}", "Bearer é"]
)
def test_nothing_but_the_key_itself_is_accepted(local_platform, form):
    key = keys.create_key(local_platform, READER)
    gate = Gate(local_platform, Config, standing_key="standing")
    assert gate.identify(form.format(key=key, hash=keys.fingerprint(key))) is None


def test_a_caller_past_its_burst_waits_and_holds_up_nobody_else(local_platform, clock):
    gate = Gate(local_platform, Config)
    admitted = [gate.admits(READER) for _ in range(BURST_CALLS + 10)]
    assert all(admitted[: BURST_CALLS - 10]) and not admitted[-1]
    assert gate.admits(Caller("other", ["read"]))
    clock.advance(1)
    assert gate.admits(READER)
