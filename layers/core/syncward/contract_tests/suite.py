"""The fixtures that every suite has."""

from pathlib import Path

import pytest

from syncward.contract_tests.clock import VirtualClock


class Suite:
    @pytest.fixture
    def clock(self) -> VirtualClock:
        """The engine's time. A fake that dates its records reads `clock.now()`."""
        return VirtualClock()

    @pytest.fixture
    def _folder(self, tmp_path_factory: pytest.TempPathFactory) -> Path:
        """Apart from `tmp_path`, which is left to the fake."""
        return tmp_path_factory.mktemp("syncward")
