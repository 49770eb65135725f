"""What holds for every destination. Each is given records that have a key and a name."""

from pathlib import Path

import httpx
import pytest

from syncward.contract_tests.clock import VirtualClock
from syncward.contract_tests.fakes import FakeDestination
from syncward.contract_tests.installation import EXPORT, LEASE_SECONDS, SYNC, Installation, nonzero
from syncward.contract_tests.suite import Suite

NAMES = {key: f"Name{key}" for key in range(1, 21)}


class DestinationSuite(Suite):
    """Subclass it with a fixture `fake` that gives a `FakeDestination`."""

    @pytest.fixture
    def _engine(self, _folder: Path, clock: VirtualClock, fake: FakeDestination) -> Installation:
        sync = {
            "source": {"connection": "exports", "path": EXPORT},
            "destination": {"connection": "tested", **fake.settings},
            "key": "id",
            "fields": {field: field for field in fake.record(1, "Name")},
            "batch_size": 12,
            "lease_seconds": LEASE_SECONDS,
        }
        engine = Installation(_folder, clock, fake, sync | self._more_settings())
        self._offer(engine, fake, NAMES)
        return engine

    def _more_settings(self) -> dict[str, object]:
        return {}

    def _row(self, fake: FakeDestination, key: int, name: str) -> dict[str, object]:
        return fake.record(key, name)

    def _offer(self, engine: Installation, fake: FakeDestination, names: dict[int, str]) -> None:
        engine.export([self._row(fake, key, name) for key, name in names.items()])

    def test_records_arrive_and_then_only_changes_are_sent(self, _engine: Installation, fake: FakeDestination) -> None:
        assert _engine.counts() == {"insert": 20}
        names = NAMES | {3: "Changed", 21: "New"}
        self._offer(_engine, fake, names)
        assert _engine.counts() == {"insert": 1, "update": 1, "unchanged": 19}
        assert fake.names() == names
        self._offer(_engine, fake, names)
        _engine.on_write = lambda request: pytest.fail("An idle run wrote.")
        assert _engine.counts() == {"unchanged": 21}
        assert b"Name1" not in _engine.everything_stored()

    def test_a_plan_writes_nothing_and_its_apply_does_what_it_said(
        self, _engine: Installation, fake: FakeDestination
    ) -> None:
        plan = _engine.call("syncs_dryRun", sync=SYNC)
        assert nonzero(plan["counts"]) == {"insert": 20}
        assert fake.names() == {}
        assert _engine.call("syncs_apply", plan_id=plan["plan_id"])["counts"] == plan["counts"]
        assert fake.names() == NAMES
        explained = _engine.call("syncs_explain", sync=SYNC, key="3")
        assert (explained["op"], explained["differs"]) == ("unchanged", [])

    @pytest.mark.parametrize("after", [True, False])
    def test_a_crash_at_a_write_loses_nothing(self, _engine: Installation, fake: FakeDestination, after: bool) -> None:
        _engine.crash_at_write(2, after=after)
        _engine.counts()
        assert fake.names() == NAMES

    def test_a_value_that_changed_back_after_a_crash_is_put_right(
        self, _engine: Installation, fake: FakeDestination
    ) -> None:
        _engine.counts()
        self._offer(_engine, fake, NAMES | {3: "Changed"})
        _engine.crash_at_write(1)
        self._offer(_engine, fake, NAMES)
        _engine.counts()
        assert fake.names() == NAMES

    def test_a_lost_reply_loses_nothing(self, _engine: Installation, fake: FakeDestination) -> None:
        _engine.fail_write(1, httpx.ReadTimeout("lost"))
        _engine.run()
        assert "failed" not in _engine.counts()
        assert fake.names() == NAMES

    def test_one_refused_record_costs_one_record_and_arrives_once_it_is_mended(
        self, _engine: Installation, fake: FakeDestination
    ) -> None:
        _engine.on_write = lambda request: fake.refusal() if b"Unwanted" in request.content else fake.handle(request)
        self._offer(_engine, fake, NAMES | {5: "Unwanted"})
        assert _engine.counts() == {"insert": 19, "failed": 1}
        assert fake.names().keys() == NAMES.keys() - {5}
        assert b"Unwanted" not in _engine.everything_stored()
        self._offer(_engine, fake, NAMES)
        assert _engine.counts() == {"insert": 1, "unchanged": 19}

    def test_throttling_is_waited_out(self, _engine: Installation, fake: FakeDestination) -> None:
        throttles = [fake.throttle(), fake.throttle()]
        _engine.on_write = lambda request: throttles.pop() if throttles else fake.handle(request)
        assert _engine.counts() == {"insert": 20}
        assert throttles == []

    @pytest.mark.parametrize("status", [401, 500])
    def test_a_failing_connection_fails_no_record_and_keeps_the_position(
        self, _engine: Installation, fake: FakeDestination, status: int
    ) -> None:
        _engine.on_write = lambda request: httpx.Response(status, json={"code": "failed"})
        summary = _engine.run()
        assert (summary.error_code, summary.counts.failed) == ("provider_error", 0)
        _engine.on_write = fake.handle
        assert _engine.counts() == {"insert": 20}
        assert fake.names() == NAMES
