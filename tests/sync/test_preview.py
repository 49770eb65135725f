from syncward.core.clock import Budget
from syncward.sync.preview import preview_run
from tests.support.stored import everything_stored
from tests.support.world import customer, customers


def preview(world):
    services, before = world.services(), everything_stored(world.platform)
    with world.watching() as writes:
        found = preview_run(services.runtime(Budget(world.clock)), services.syncs.get("customers"))
    assert (writes, everything_stored(world.platform), world.platform.queue.take()) == ([], before, None)
    return found


def test_a_preview_tells_each_kind_of_effect_and_the_run_then_does_the_same(each_world):
    world = each_world
    world.sync["on_missing"], world.sync["fields"]["CITY"] = "delete", {"from": "City", "clear": True}
    world.export([customer(0, City=""), *customers(150)])
    world.run()
    world.brevo.add_contact("person200@example.com", {"FIRSTNAME": "Name200", "CITY": "Lyon"})
    rows = [customer(0), customer(1, City=""), customer(2, Consent="withdrawn"), customer(3, Email="broken")]
    rows += [row | {"Name": "Other"} for row in customers(146, start=4)]
    world.export(
        [*rows, customer(200), customer(201), customer(202, Email="person201@example.com"), customer(203, Email="")]
    )
    found = preview(world)
    assert found.fields == {"fills": {"CITY": 1}, "clears": {"CITY": 1}, "overwrites": {"FIRSTNAME": 146}}
    assert found.summary.effects == {"list_joins": 2, "blocklistings": 1, "deletes": 1}
    assert found.summary.counts == world.run().counts
    assert (found.summary.counts.failed, found.summary.counts.skipped) == (2, 1)


def test_a_preview_shows_removals_past_the_guard_without_asking_anyone(world):
    world.sync["on_missing"] = "unlink"
    world.export(customers(10))
    world.run()
    world.export(customers(2))
    assert preview(world).cursor.held_removals.count == 8


def test_a_preview_works_while_the_sync_is_paused_or_running(world):
    world.export(customers(3))
    seen = []
    world.at_write(1, lambda: (world.control("pause"), world.work(), seen.append(preview(world))))
    world.run()
    assert seen[0].summary.counts.insert == 3


def test_a_preview_lists_every_change_and_names_those_that_a_guard_would_hold(world):
    world.sync["on_missing"] = "delete"
    world.export(customers(40))
    world.run()
    world.export([customer(1, City="Nice"), *(row | {"Consent": "withdrawn"} for row in customers(19, start=2))])
    services, changes = world.services(), []
    preview_run(services.runtime(Budget(world.clock)), services.syncs.get("customers"), on_change=changes.append)
    assert ("update", 2, "person1@example.com", "CITY", "Lyon", "Nice", False) in changes
    waiting = {(change.address, change.field) for change in changes if change.is_held}
    expected = {(row["Email"], "blocklisted" if row["id"] <= 20 else "deleted") for row in customers(39, start=2)}
    assert waiting == expected
