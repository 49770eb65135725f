"""Runs one job as a worker would, in slices of a virtual clock, against the simulators. Prints its counts."""

import json
import os
import sys
import tempfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import httpx
import pytest

from syncward.core.clock import DAY
from syncward.wiring.local import LocalInstallation
from tests.support.clock import VirtualClock
from tests.support.shopify import open_shop
from tests.support.world import World, customer, customers

SLICE_SECONDS = 870
MAX_SLICES = 20
SHOPIFY_CUSTOMERS = 60_000
REFUSED_ROWS = 15_000


def one_deleted_customer(world: World) -> dict[str, int]:
    shopify = open_shop(world, pytest.MonkeyPatch())
    world.sync["on_missing"] = "unlink"
    ids = [  # One joined every ten minutes.
        shopify.add_customer(f"person{number}@example.com", firstName="Name", age=DAY + 600 * number)
        for number in range(SHOPIFY_CUSTOMERS)
    ]
    world.counts()

    def delete_and_wait(number: int) -> None:
        shopify.delete(ids[number])
        world.clock.advance(DAY)
        shopify.requests.clear()

    delete_and_wait(1)
    world.counts()
    uncut = len(shopify.requests)
    delete_and_wait(2)
    slices = _slices_until(world, lambda: not world.contact(2).list_ids, before_each=lambda: None)
    return {"slices": slices, "requests": len(shopify.requests), "uncut": uncut}


def refused_rows(world: World) -> dict[str, int]:
    world.export([customer(0)])
    world.counts()
    rows = [*({**row, "Name": "Unwanted"} for row in customers(REFUSED_ROWS)), customer(0, Consent="withdrawn")]
    requests = 0

    def refuse(request: httpx.Request, carry_out: Callable[[], httpx.Response]) -> httpx.Response:
        nonlocal requests
        requests += 1
        if b"Unwanted" in request.content:
            return httpx.Response(400, json={"code": "invalid_parameter", "message": "FIRSTNAME is not valid"})
        return carry_out()

    world.on_request = refuse
    slices = _slices_until(world, lambda: world.contact(0).email_blacklisted, before_each=lambda: world.export(rows))
    return {"slices": slices, "requests": requests}


def _slices_until(world: World, is_done: Callable[[], bool], before_each: Callable[[], None]) -> int:
    slices = 0
    while not is_done() and slices < MAX_SLICES:
        before_each()
        world.run(seconds=SLICE_SECONDS)
        world.clock.advance(60)
        slices += 1
    return slices


def main(job: str) -> None:
    os.environ["BREVO_API_KEY"] = "sandbox-key"
    jobs = {"one_deleted_customer": one_deleted_customer, "refused_rows": refused_rows}
    with tempfile.TemporaryDirectory() as folder:
        platform = LocalInstallation(None, Path(folder, "state")).platform
        print(json.dumps(jobs[job](World(replace(platform, clock=VirtualClock(), folder=Path(folder))))))


if __name__ == "__main__":
    main(sys.argv[1])
