"""Every kind of job ends the same, at no more than twice the cost, however it is cut into slices."""

import random
from dataclasses import replace

import pytest

from syncward.core.clock import DAY
from syncward.platform.local.folder import FolderBlobs
from syncward.platform.local.sqlite import SqliteStore
from syncward.records.control import get_control
from syncward.sync.seen import Seen
from tests.support.clock import VirtualClock
from tests.support.endpoint import Endpoint
from tests.support.shopify import add_people, open_shop
from tests.support.world import customer, customers

SEEDS = (1, 2)
SLICE_SECONDS = (25, 60)  # Each request takes a second.
MAX_SLICES = 80


def ask(world, **arguments):
    world.call("syncs_run", sync="customers", **arguments)


def first_load(world, monkeypatch):
    world.export(customers(1500))
    world.sync["batch_size"] = 100
    ask(world)


def changes(world, monkeypatch):
    world.export(customers(150))
    world.run()
    world.export([row | {"City": "Nice"} for row in customers(90)] + customers(60, start=91))
    ask(world)


def approved_blocklistings(world, monkeypatch):
    world.export(customers(100))
    world.run()
    world.export([row | {"Consent": "withdrawn"} for row in customers(100)])
    world.run()
    world.decide(world.status()["held_blocklistings"]["proposal_id"])


def refused_rows(world, monkeypatch):
    rows = customers(160)
    world.brevo.refused_addresses.update(row["Email"] for row in rows[5:150])
    world.export(rows)
    ask(world)


def retries(world, monkeypatch):
    refused_rows(world, monkeypatch)
    world.work()
    world.brevo.refused_addresses -= {row["Email"] for row in customers(160)[::2]}
    ask(world)


def reconciliation(world, monkeypatch):
    world.sync |= {"reconcile": {"repair": True}, "batch_size": 20}
    world.export(customers(200))
    world.run()
    for number in range(1, 200, 3):
        world.brevo.edit_contact(f"person{number}@example.com", CITY="Edited")
    ask(world, reconcile=True)


def resync(world, monkeypatch):
    reconciliation(world, monkeypatch)
    world.control("resync")


def plan(world, monkeypatch):
    rows = customers(90)
    world.brevo.refused_addresses.update(row["Email"] for row in rows[3:60])
    world.export(rows)
    plan_id = world.plan()["plan_id"]
    slow_down(world)
    assert world.call("syncs_apply", plan_id=plan_id)["status"] == "applying"


def shop_with(world, monkeypatch, count):
    monkeypatch.setattr("syncward.connectors.shopify.source.MAX_PER_PAGE", 3)
    shopify = open_shop(world, monkeypatch)
    world.sync["on_missing"] = "unlink"
    return shopify, add_people(shopify, count)


def full_scan_and_removals(world, monkeypatch):
    shopify, people = shop_with(world, monkeypatch, 150)
    world.run()
    for person in people[::25]:
        shopify.delete(person)
    shopify.edit(people[-1], firstName="Changed")
    world.clock.advance(DAY)
    ask(world)


def records_to_an_endpoint(world, monkeypatch):
    del world.sync["consent"]
    world.sync |= {"destination": {"connection": "hook"}, "fields": {"id": "id", "name": "Name"}, "batch_size": 4}
    world.endpoint = Endpoint(world)
    world.export(customers(400))
    ask(world)


def slow_down(world):
    world.request_count = getattr(world, "request_count", 0)

    def on_request(request, carry_out):
        world.request_count += 1
        world.clock.advance(1)
        return carry_out()

    world.on_request = on_request


def finish(world, seconds):
    """Returns the number of slices."""
    slow_down(world)
    world.work(seconds())
    for slices in range(1, MAX_SLICES):
        if not get_control(world.table, "customers").owed:
            return slices
        world.tick(seconds=seconds())
    pytest.fail("The job does not end.")


def outcome(world):
    contacts = world.brevo.contacts.values()
    status = world.status()
    return (
        sorted((c.email, sorted(c.attributes.items()), sorted(c.list_ids), c.email_blacklisted) for c in contacts),
        hasattr(world, "endpoint") and {request.content for request in world.endpoint.requests},
        {name: status[name] for name in ("health", "failed", "set_aside", "unconfirmed")},
    )


@pytest.fixture
def new_world(make_world, local_platform, tmp_path):
    def make(name):
        folder, clock = tmp_path / name, VirtualClock()
        folder.mkdir()
        store, blobs = SqliteStore(":memory:", clock), FolderBlobs(folder / "blobs")
        return make_world(replace(local_platform, store=store, blobs=blobs, folder=folder, clock=clock))

    return make


JOBS = (
    *(first_load, changes, approved_blocklistings, refused_rows, retries),
    *(reconciliation, resync, plan, full_scan_and_removals, records_to_an_endpoint),
)


@pytest.mark.parametrize("job", JOBS)
def test_a_job_in_random_slices_ends_the_same_with_at_most_twice_the_requests(job, new_world, monkeypatch):
    whole = new_world("whole")
    job(whole, monkeypatch)
    finish(whole, lambda: float("inf"))
    for seed in SEEDS:
        chance, sliced = random.Random(seed), new_world(f"sliced-{seed}")
        job(sliced, monkeypatch)
        assert finish(sliced, lambda chance=chance: chance.uniform(*SLICE_SECONDS)) > 1
        assert outcome(sliced) == outcome(whole)
        assert sliced.request_count <= 2 * whole.request_count


def test_someone_who_arrives_behind_a_search_is_not_taken_for_missing(each_world, monkeypatch):
    world = each_world
    shopify, people = shop_with(world, monkeypatch, 60)
    shopify.set_email(people[0], None)
    world.sync["filter"] = [{"field": "firstName", "op": "ne", "value": "Out"}]
    shopify.edit(people[1], firstName="Out")
    world.run()
    shopify.delete(people[30])
    world.clock.advance(DAY)
    ask(world)
    slow_down(world)
    for _ in range(10):
        if not world.cursor().search:
            world.tick(seconds=10)
    assert world.cursor().search.after
    shopify.edit(people[1], firstName="Back")
    world.clock.advance(120)
    ask(world)
    finish(world, lambda: 15)
    assert (2 in world.contact(2).list_ids, 2 in world.contact(31).list_ids) == (True, False)


def test_a_search_whose_file_is_replaced_between_slices_starts_again(world, monkeypatch):
    monkeypatch.setattr("syncward.connectors.files.source.PAGE_ROWS", 10)
    world.sync["on_missing"] = "unlink"
    world.export(customers(50))
    world.run()
    world.export(customers(49, start=2))

    def add_and_run_out_of_time(self, *arguments, add=Seen.add):
        add(self, *arguments)
        world.clock.advance(100)

    with monkeypatch.context() as patch:
        patch.setattr(Seen, "add", add_and_run_out_of_time)
        assert world.run(seconds=50).outcome == "unfinished"
    assert world.cursor().search.after
    world.export([customer(1), *customers(48, start=3)])
    world.tick()
    assert [number for number in range(1, 51) if 2 not in world.contact(number).list_ids] == [2]
