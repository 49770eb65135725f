"""A shop's customers into Brevo in virtual time, with both simulators at their documented limits."""

import os
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pytest

from benchmarks.figure import Figure
from syncward.core.clock import DAY
from syncward.sandbox.shopify import ShopifySimulator
from syncward.wiring.local import LocalInstallation
from tests.support.clock import VirtualClock
from tests.support.shopify import open_shop
from tests.support.world import World

CUSTOMERS = 100_000
IMPORT_SECONDS = 10
# Shopify charges a point for each object. The ready-made mapping needs the customer, and their address for mail.
POINTS_PER_CUSTOMER = 2


def least_seconds(shop: ShopifySimulator) -> float:
    """To be given every customer once. Brevo's limits allow far more."""
    return (CUSTOMERS * POINTS_PER_CUSTOMER - shop.bucket.size) / shop.bucket.restored_per_second


def report(rounds: int) -> Iterator[Figure]:
    os.environ["BREVO_API_KEY"] = "sandbox-key"
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        platform = LocalInstallation(None, Path(folder, "state")).platform
        world = World(replace(platform, clock=VirtualClock(), folder=Path(folder)))
        world.brevo.import_seconds = IMPORT_SECONDS
        shop = open_shop(world, patch)
        ids = [  # One joined every ten minutes.
            shop.add_customer(f"person{number}@example.com", firstName="Name", age=DAY + 600 * number)
            for number in range(CUSTOMERS)
        ]

        def times_the_least(expected: dict[str, int]) -> float:
            began = world.clock.now()
            counts = world.counts()
            assert counts == expected, counts
            seconds: float = world.clock.now() - began
            print(f"  {seconds:,.0f} s, against {least_seconds(shop):,.0f} s")
            world.clock.advance(DAY)
            return seconds / least_seconds(shop)

        yield "A first load, times what the limits allow", times_the_least({"insert": CUSTOMERS}), "<=", 1.25
        yield "A full scan, likewise", times_the_least({"unchanged": CUSTOMERS}), "<=", 1.25
        world.sync["on_missing"] = "unlink"
        shop.delete(ids[0])
        seconds = times_the_least({"unchanged": CUSTOMERS - 1, "delete": 1})
        yield "A full scan that also looks for deleted customers, likewise", seconds, "<=", 1.25
