"""Those who change the exports and the configuration. An agent usually follows with a run or a plan."""

from functools import partial

from tests.simulation.actors import sync_agents
from tests.simulation.syncs import BATCH_SIZES


def edit_some_rows(sim, sync):
    sim.shop.edit(sync)
    if sim.chance.random() < 0.7:
        sync_agents.run_or_plan(sim, sync)


def edit_every_row(sim, sync):
    """Work of several batches, which a crash, a pause or the end of a slice can cut in two."""
    sim.shop.edit_everyone(sync)
    sync_agents.run_or_plan(sim, sync)
    if sim.chance.random() < 0.25:
        sim.start("pause", partial(sync_agents.pause, sim, sync), after=sim.chance.uniform(1, 4))


def truncate_the_export(sim, sync):
    sim.shop.truncate(sync)
    sync_agents.run_or_plan(sim, sync)
    if sim.chance.random() < 0.8:
        sim.start("export again", partial(sim.shop.undo_truncation, sync), after=sim.chance.uniform(5, 200))


def change_the_configuration(sim, sync):
    setting = sim.chance.choice(("mapping", "filter", "batch size"))
    if setting == "mapping":
        sync.town_column = "Area" if sync.town_column == "City" else "City"
    elif setting == "filter":
        sync.filtered = not sync.filtered
    else:
        sync.batch_size = sim.chance.choice(BATCH_SIZES)
    sync.redefined_at = sim.loop.time
    sync.publish(sim.loop.time)
    sim.deploy()
    sync_agents.run_or_plan(sim, sync)
