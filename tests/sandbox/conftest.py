import httpx
import pytest

from syncward.sandbox.brevo import BrevoSimulator


class Clock:
    def __init__(self):
        self.seconds = 1_800_000_000.0  # 2027-01-15T08:00:00Z

    def __call__(self):
        return self.seconds

    def advance(self, seconds):
        self.seconds += seconds


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def sim(clock):
    sim = BrevoSimulator(now=clock, rate_limits=False)
    sim.ecommerce = sim.filters_by_ids = True
    return sim


@pytest.fixture
def api(sim):
    transport = httpx.MockTransport(sim.handle)
    with httpx.Client(
        base_url="http://127.0.0.1/v3", headers={"api-key": "sandbox-key"}, transport=transport
    ) as client:
        yield client
