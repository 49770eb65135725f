"""The suites that every connector passes. They are published as `syncward.connectors.testing`."""

import pytest

# Without this, a failed assertion in an installed module would show no values.
pytest.register_assert_rewrite(
    *(f"{__name__}.{module}" for module in ("destination", "installation", "people", "source"))
)
