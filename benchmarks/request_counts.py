"""Requests to Brevo and to AWS, counted on the simulator and on moto. Counts do not depend on the machine."""

import math
import os
import random
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import httpx

from benchmarks.figure import Figure
from benchmarks.monthly_cost import MANY_SYNCS, Counted, monthly_costs
from syncward.core.clock import DAY
from syncward.jobs.scheduler import tick
from syncward.platform.aws.clients import client
from syncward.platform.aws.dynamodb import DynamoStore
from syncward.platform.aws.s3 import S3Blobs
from syncward.platform.store import Row, Write
from syncward.wiring.local import LocalInstallation
from tests.support.aws import BUCKET, TABLE, mocked_aws
from tests.support.clock import VirtualClock
from tests.support.world import World, customers

CONTACTS = 100_000

Tallies = tuple[Counter[str], Counter[str]]  # AWS requests by operation, and DynamoDB units by kind.


@contextmanager
def counted_world() -> Iterator[tuple[World, Tallies]]:
    """A World on moto, and a tally of its AWS requests and of the DynamoDB units that they use."""
    os.environ.update(BREVO_API_KEY="sandbox-key", AWS_ACCESS_KEY_ID="testing", AWS_SECRET_ACCESS_KEY="testing")
    os.environ.update(AWS_DEFAULT_REGION="us-east-1", AWS_EC2_METADATA_DISABLED="true")
    requests, units = Counter[str](), Counter[str]()

    def before(model: Any, params: dict[str, Any], **_: object) -> None:
        requests[model.name] += 1
        items = [action.get("Put", {}).get("Item", {}) for action in params.get("TransactItems", ())]
        units["write"] += sum(2 * math.ceil(len(str(item)) / 1024) for item in items)
        units["write"] += math.ceil(len(str(params["Item"])) / 1024) if "Item" in params else 0

    def after(model: Any, parsed: dict[str, Any], **_: object) -> None:
        if model.name in ("GetItem", "Query"):
            units["read"] += math.ceil(len(str(parsed.get("Item") or parsed.get("Items"))) / 4096)

    with tempfile.TemporaryDirectory() as folder, mocked_aws():
        for service in ("dynamodb", "s3"):
            client(service).meta.events.register("before-parameter-build", before)
            client(service).meta.events.register("after-call", after)
        platform = LocalInstallation(None, Path(folder, "state")).platform
        changes: dict[str, Any] = {
            "store": DynamoStore(TABLE),
            "blobs": S3Blobs(BUCKET),
            "clock": VirtualClock(),
            "folder": Path(folder),
        }
        yield World(replace(platform, **changes)), (requests, units)


def counting(
    world: World, requests: Counter[str], units: Counter[str], name: str, work: Callable[[], object]
) -> Counted:
    requests.clear()
    units.clear()
    world.brevo.requests.clear()
    work()
    assert "Scan" not in requests
    print(f"  {name}: Brevo {len(world.brevo.requests)}; AWS {dict(requests)}; DynamoDB units {dict(+units)}")
    return Counted(len(world.brevo.requests), requests.copy(), units.copy())


def expect(counts: dict[str, int], wanted: dict[str, int]) -> None:
    assert {op: counts.get(op) for op in wanted} == wanted, counts


def contacts_into_brevo() -> list[Figure]:
    with counted_world() as (world, tallies):
        world.brevo.import_seconds = 10
        rows = customers(CONTACTS)
        world.export(rows)
        load = counting(world, *tallies, "100,000 new contacts", lambda: expect(world.counts(), {"insert": CONTACTS}))
        world.clock.advance(900)
        world.export([row | {"City": "Metz"} if row["id"] % 100 == 0 else row for row in rows])
        name = "1,000 of them changed, and no filter by id"
        listing = counting(world, *tallies, name, lambda: expect(world.counts(), {"update": 1000}))
        world.brevo.filters_by_ids = True
        world.clock.advance(900)
        world.export([row | {"City": "Nice"} if row["id"] % 100 == 0 else row for row in rows])
        change = counting(world, *tallies, "1,000 of them changed", lambda: expect(world.counts(), {"update": 1000}))
        scheduled = scheduled_work(world, tallies, rows)
        costs = monthly_costs(**scheduled)
        # In another order than they were created in, so that no batch is one stretch of Brevo's listing.
        world.export([row | {"City": "Brest"} for row in random.Random(0).sample(rows, CONTACTS)])
        rewrite = counting(world, *tallies, "all of them changed", lambda: expect(world.counts(), {"update": CONTACTS}))
    return [
        ("Brevo requests for 100,000 new contacts", load.brevo, "<=", 250),
        ("Brevo requests for 1,000 changed", change.brevo, "<=", 80),
        ("The same if Brevo ignores its filter by id", listing.brevo, None, None),
        ("Brevo requests for 100,000 changed", rewrite.brevo, "<=", 400),
        (
            "AWS requests per batch of 5,000 into Brevo, pacing and import ids included",
            load.aws.total() / 20,
            None,
            None,
        ),
        (
            "More read units for an idle tick with 1,000 syncs than with 10",
            scheduled["crowded_tick"].units["read"] - scheduled["idle_tick"].units["read"],
            "<=",
            0,
        ),
        *((f"Dollars a month, {name}", dollars, None, None) for name, dollars in costs.items()),
    ]


def scheduled_work(world: World, tallies: Tallies, rows: list[dict[str, Any]]) -> dict[str, Counted]:
    """What a month is made of. Ten runs come first, since a lease remembers as many."""
    world.sync["schedule"] = "*/15 * * * *"
    for _ in range(10):
        world.tick(900)
    moved = [row | {"City": "Nice"} if row["id"] % 100 == 0 or row["id"] <= 10 else row for row in rows]
    world.export(moved)
    works = {
        "run": lambda: world.tick(900),
        "full_scan": lambda: world.tick(DAY),
    }
    counted = {name: counting(world, *tallies, f"scheduled: {name}", work) for name, work in works.items()}
    assert world.status()["runs"][1]["counts"]["update"] == 10
    for name, count in (("idle_tick", 10), ("crowded_tick", MANY_SYNCS)):
        add_syncs(world, count)
        tick(world.services())  # It makes the agenda anew, for another configuration.
        counted[name] = counting(world, *tallies, f"an idle tick with {count:,} syncs", lambda: tick(world.services()))
    return counted


def add_syncs(world: World, count: int) -> None:
    """Copies of the first, up to so many."""
    for name in (f"shop{number}" for number in range(len(world.config["syncs"]), count)):
        world.config["syncs"][name] = world.sync
        for partition in ("lease", "control"):
            copy_row(world, partition, "customers", name)


def copy_row(world: World, partition: str, key: str, new_key: str) -> None:
    row = world.platform.store.get(partition, key)
    world.platform.store.commit(
        [Write(partition, new_key, None, Row(new_key, row.stamp, row.body.replace(key, new_key)))]
    )


def batches_into_an_endpoint() -> list[Figure]:
    with counted_world() as (world, tallies):
        world.hosts["crm.test"] = lambda request: httpx.Response(204)
        world.config["connections"]["hook"] = {"type": "http", "url": "https://crm.test/"}
        world.sync.update(destination={"connection": "hook"}, consent=None)
        figures: list[Figure] = []
        for ledger_size in (0, 4 * CONTACTS):
            if ledger_size:
                world.export(customers(ledger_size))
                world.counts()
            world.export(customers(ledger_size + CONTACTS))
            name = f"100 batches on a ledger of {ledger_size:,}"
            total = counting(world, *tallies, name, lambda: expect(world.counts(), {"insert": CONTACTS})).aws.total()
            figures.append((f"AWS requests per batch of 1,000, on a ledger of {ledger_size:,}", total / 100, "<=", 5))
    return figures


def growth_with_history() -> list[Figure]:
    with counted_world() as (world, tallies):
        world.sync["schedule"] = "0 3 * * *"
        world.export(customers(1))
        world.tick()
        ended = world.call("proposals_cancel", proposal_id=world.propose())["proposal_id"]
        world.work()
        world.tick()
        found = []
        for first, last in ((1, 100), (100, 10_000)):
            for key in (f"prop_{number:023x}" for number in range(first, last)):
                copy_row(world, "proposal", ended, key)
            works = {
                "an idle tick": lambda: tick(world.services()),
                "proposals_list": lambda: world.call("proposals_list"),
            }
            found.append(
                [counting(world, *tallies, f"{name}, {last:,} ended", work).aws.total() for name, work in works.items()]
            )
    return [
        (f"More AWS requests for {name} ({after}) with 10,000 ended proposals than with 100", after - before, "<=", 0)
        for name, before, after in zip(works, *found, strict=True)
    ]


def report(rounds: int) -> list[Figure]:
    return [*contacts_into_brevo(), *batches_into_an_endpoint(), *growth_with_history()]
