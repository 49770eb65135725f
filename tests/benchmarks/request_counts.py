"""Requests to Brevo and to AWS, counted on the simulator and on moto. Counts do not depend on the machine."""

import math
import os
import tempfile
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import httpx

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


@contextmanager
def counted_world():
    """A World on moto, and a tally of its AWS requests and of the DynamoDB units that they use."""
    os.environ.update(BREVO_API_KEY="sandbox-key", AWS_ACCESS_KEY_ID="testing", AWS_SECRET_ACCESS_KEY="testing")
    os.environ.update(AWS_DEFAULT_REGION="us-east-1", AWS_EC2_METADATA_DISABLED="true")
    requests, units = Counter(), Counter()

    def before(model, params, **_):
        requests[model.name] += 1
        items = [action.get("Put", {}).get("Item", {}) for action in params.get("TransactItems", ())]
        units["write"] += sum(2 * math.ceil(len(str(item)) / 1024) for item in items)
        units["write"] += math.ceil(len(str(params["Item"])) / 1024) if "Item" in params else 0

    def after(model, parsed, **_):
        if model.name in ("GetItem", "Query"):
            units["read"] += math.ceil(len(str(parsed.get("Item") or parsed.get("Items"))) / 4096)

    with tempfile.TemporaryDirectory() as folder, mocked_aws():
        for service in ("dynamodb", "s3"):
            client(service).meta.events.register("before-parameter-build", before)
            client(service).meta.events.register("after-call", after)
        platform = LocalInstallation(None, Path(folder, "state")).platform
        changes = {
            "store": DynamoStore(TABLE),
            "blobs": S3Blobs(BUCKET),
            "clock": VirtualClock(),
            "folder": Path(folder),
        }
        yield World(replace(platform, **changes)), requests, units


def counting(world, requests, units, name, work):
    """Brevo's requests and AWS's for that work."""
    requests.clear()
    units.clear()
    world.brevo.requests.clear()
    work()
    assert "Scan" not in requests
    print(f"  {name}: Brevo {len(world.brevo.requests)}; AWS {dict(requests)}; DynamoDB units {dict(+units)}")
    return len(world.brevo.requests), requests.total()


def expect(counts, wanted):
    assert {op: counts.get(op) for op in wanted} == wanted, counts


def contacts_into_brevo():
    with counted_world() as (world, *tallies):
        world.brevo.import_seconds = 10
        rows = customers(CONTACTS)
        world.export(rows)
        load = counting(world, *tallies, "100,000 new contacts", lambda: expect(world.counts(), {"insert": CONTACTS}))
        world.clock.advance(900)
        world.export([row | {"City": "Nice"} if row["id"] % 100 == 0 else row for row in rows])
        change = counting(world, *tallies, "1,000 of them changed", lambda: expect(world.counts(), {"update": 1000}))
        world.clock.advance(900)
        world.export([row | {"City": "Nice"} if row["id"] % 100 == 0 or row["id"] <= 10 else row for row in rows])
        counting(world, *tallies, "10 of them changed", lambda: expect(world.counts(), {"update": 10}))
        counting(world, *tallies, "a run with nothing new", world.counts)
    return [
        ("Brevo requests for 100,000 new contacts", load[0], "<=", 250),
        ("Brevo requests for 1,000 changed", change[0], "<=", 30),
        ("AWS requests per batch of 5,000 into Brevo, pacing and import ids included", load[1] / 20, "<=", 5),
    ]


def batches_into_an_endpoint():
    with counted_world() as (world, *tallies):
        world.hosts["crm.test"] = lambda request: httpx.Response(204)
        world.config["connections"]["hook"] = {"type": "http", "url": "https://crm.test/"}
        world.sync.update(destination={"connection": "hook"}, consent=None)
        figures = []
        for held in (0, 4 * CONTACTS):
            if held:
                world.export(customers(held))
                world.counts()
            world.export(customers(held + CONTACTS))
            name = f"100 batches on a ledger of {held:,}"
            _, total = counting(world, *tallies, name, lambda: expect(world.counts(), {"insert": CONTACTS}))
            figures.append((f"AWS requests per batch of 1,000, on a ledger of {held:,}", total / 100, "<=", 5))
    return figures


def growth_with_history():
    with counted_world() as (world, *tallies):
        world.sync["schedule"] = "0 3 * * *"
        world.export(customers(1))
        world.tick()
        ended = world.call("proposals_cancel", proposal_id=world.propose())["proposal_id"]
        world.work()
        store, found = world.platform.store, []
        row = store.get("proposal", ended)
        for first, last in ((1, 100), (100, 10_000)):
            for key in (f"prop_{number:023x}" for number in range(first, last)):
                store.commit([Write("proposal", key, None, Row(key, row.stamp, row.body.replace(ended, key)))])
            works = {
                "an idle tick": lambda: tick(world.services()),
                "proposals_list": lambda: world.call("proposals_list"),
            }
            found.append(
                [counting(world, *tallies, f"{name}, {last:,} ended", work)[1] for name, work in works.items()]
            )
    return [
        (f"More AWS requests for {name} ({after}) with 10,000 ended proposals than with 100", after - before, "<=", 0)
        for name, before, after in zip(works, *found, strict=True)
    ]


def report(rounds):
    return [*contacts_into_brevo(), *batches_into_an_endpoint(), *growth_with_history()]
