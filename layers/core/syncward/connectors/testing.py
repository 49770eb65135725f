"""The suites that a connector package subclasses in its tests. They need pytest. See docs/adding-a-connector.md."""

from syncward.contract_tests.clock import VirtualClock
from syncward.contract_tests.destination import DestinationSuite
from syncward.contract_tests.fakes import FakeDestination, FakePeople, FakeSource, Person
from syncward.contract_tests.people import PeopleSuite
from syncward.contract_tests.source import SourceSuite

__all__ = [
    "DestinationSuite",
    "FakeDestination",
    "FakePeople",
    "FakeSource",
    "PeopleSuite",
    "Person",
    "SourceSuite",
    "VirtualClock",
]
