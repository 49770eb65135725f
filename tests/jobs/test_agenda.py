"""A tick reads only the syncs that are due or have changed, and misses none for it."""

import pytest

from syncward.core.clock import HOUR, MINUTE
from syncward.jobs.scheduler import tick
from syncward.records import agenda
from syncward.records.control import RUN, update_control
from tests.support.world import customers


def add_syncs(world, count):
    world.sync["schedule"] = "0 3 * * *"
    world.export(customers(1))
    for number in range(count):
        world.config["syncs"][f"shop{number}"] = dict(world.sync)
    for _ in range(3):
        world.tick()


def reads_of_a_tick(world, monkeypatch):
    store, reads = world.platform.store, []

    def counted(read):
        def count(partition, *arguments, **options):
            found = read(partition, *arguments, **options)
            reads.append((partition, len(found) if isinstance(found, list) else 1))
            return found

        return count

    with monkeypatch.context() as patch:
        patch.setattr(store, "get", counted(store.get))
        patch.setattr(store, "query", counted(store.query))
        world.tick()
    return reads


def ask_without_a_job(world, name):
    update_control(world.services().table, name, lambda control: control.ask_for(RUN, "someone"))


def unhealthy(world):
    counts = []
    tick(world.services(), counts.append)
    return counts[0]


def test_an_idle_tick_reads_no_more_with_many_syncs_than_with_few(world, monkeypatch):
    add_syncs(world, 2)
    few = reads_of_a_tick(world, monkeypatch)
    add_syncs(world, 40)
    assert reads_of_a_tick(world, monkeypatch) == few
    assert not {"lease", "control"} & {partition for partition, _ in few}


def test_a_request_whose_job_was_lost_is_found_without_reading_the_other_syncs(world, monkeypatch):
    add_syncs(world, 20)
    ask_without_a_job(world, "shop7")
    with monkeypatch.context() as patch:
        patch.setattr(world, "work", lambda seconds: None)
        reads = reads_of_a_tick(world, monkeypatch)
    assert sum(rows for partition, rows in reads if partition == "lease") == 1
    assert world.platform.queue.take() == {"kind": "sync", "name": "shop7"}
    assert {"kind": "sync", "name": "shop7"} in world.tick()


def test_a_change_during_a_tick_is_seen_by_the_next(world, monkeypatch):
    add_syncs(world, 2)
    update_control(world.services().table, "shop0", lambda control: setattr(control, "paused_by", "someone"))
    save = agenda.Agenda.save
    with monkeypatch.context() as patch:
        patch.setattr(agenda.Agenda, "save", lambda *given: (ask_without_a_job(world, "shop0"), save(*given)))
        assert world.tick() == []
    assert world.tick() == [{"kind": "sync", "name": "shop0"}]


def test_a_new_schedule_counts_from_the_next_tick(world):
    add_syncs(world, 2)
    world.config["syncs"]["shop1"]["schedule"] = "* * * * *"
    assert world.tick() == [{"kind": "sync", "name": "shop1"}]


def test_a_source_that_ages_is_noticed_within_a_tick_and_stays_counted_while_nothing_happens(world):
    world.sync["max_source_age_hours"] = 1
    world.export(customers(1))
    world.run()
    world.tick(after=50 * MINUTE)
    assert unhealthy(world) == 0
    for _ in range(12):
        world.tick()
    assert (unhealthy(world), world.status()["health"]) == (1, "stale")


@pytest.mark.parametrize("most", [1, agenda.MAX_NAMES])
def test_every_schedule_fires_even_if_the_agenda_cannot_hold_them(world, monkeypatch, most):
    monkeypatch.setattr(agenda, "MAX_NAMES", most)
    add_syncs(world, 3)
    for number in range(3):
        world.config["syncs"][f"shop{number}"]["schedule"] = f"{number * 20 + 10} * * * *"
    world.tick()
    asked = [job["name"] for _ in range(HOUR // (5 * MINUTE)) for job in world.tick(5 * MINUTE)]
    assert sorted(asked) == ["shop0", "shop1", "shop2"]
