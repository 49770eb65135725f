"""Those who change the exports and the configuration. An agent usually follows with a run or a plan."""

from functools import partial

from tests.simulation.actors import sync_agents
from tests.simulation.brevo_traffic import contacts_in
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


def withdraw_many(sim, sync):
    _spoil(sim, sync, "consent")


def readdress_many(sim, sync):
    _spoil(sim, sync, "email")


def _spoil(sim, sync, column):
    """All at once, as by a bad migration, or in waves that are each too small for the guard."""
    if sim.chance.random() < 0.4:
        for wave in range(3):
            sim.start("wave", partial(_spoil_some, sim, sync, column, sync.guard["floor"]), after=wave * 30)
        return
    recover = _spoil_some(sim, sync, column, sim.chance.choice((4, 100)))
    sim.call_approver()
    if sim.chance.random() < 0.7:
        sim.start("source recovers", partial(_then_run, sim, sync, recover), after=sim.chance.uniform(5, 100))


def _spoil_some(sim, sync, column, count):
    recover = sim.shop.spoil(sync, column, count)
    sync_agents.run_or_plan(sim, sync)
    return recover


def _then_run(sim, sync, edit):
    edit()
    sync_agents.ask_for_a_run(sim, sync)


def swap_addresses(sim, sync):
    """Two or three customers in one file, whose contacts are on the list."""
    shop, observer = sim.shop, sim.observer
    in_use = observer.people_in_use()
    contacts = contacts_in(sim.brevo).values()
    listed = {one.email: one for one in contacts if sync.list_id in one.lists and one.person not in in_use}
    movers = shop.movers - shop.swapped.keys()
    rows = [row for row in sim.chance.choice(sync.exports).rows if row.email in listed and row.person in movers]
    if len(rows) < 2:
        return
    del rows[sim.chance.randint(2, 3) :]
    people = [row.person for row in rows]
    if not all(sync in observer.people.holders_of(listed[row.email]) for row in rows):
        shop.swapped_in_doubt.update(people)
    shop.swap_addresses(sync, people)
    sync_agents.run_or_plan(sim, sync)


def disagree_on_someone_new(sim, sync):
    """One source has their withdrawal and the other their yes. The two runs race, or one follows the other."""
    for other in _others(sim, sync):
        say_yes = sim.shop.add_to_both(sync, other)
        sim.start("run", partial(sync_agents.ask_for_a_run, sim, sync), after=0.3)
        sim.start("yes", partial(_then_run, sim, other, say_yes), after=sim.chance.choice((0, 20)))


def drop_someone_shared(sim, sync):
    """Only the other sync's ledger then shows that the contact is still wanted, since it leaves that list."""
    observer = sim.observer
    shared = [
        (creator, other, contact.person)
        for contact in contacts_in(sim.brevo).values()
        if (creator := observer.removals.creators.get(contact.id))
        for other in _others(sim, creator)
        if other in observer.people.holders_of(contact)
    ]
    if shared:
        creator, other, person = sim.chance.choice(shared)
        sim.shop.say_no(other, person)
        leave = partial(sim.shop.remove_person, creator, person)
        sim.start("leave", partial(_then_run, sim, creator, leave), after=sim.chance.choice((0, 20, 100)))
        sync_agents.ask_for_a_run(sim, other)


def _others(sim, sync):
    return [other for other in sim.syncs.values() if other is not sync]


def change_the_configuration(sim, sync):
    setting = sim.chance.choice(("mapping", "filter", "batch size"))
    if setting == "mapping":
        sync.town_column = "Area" if sync.town_column == "City" else "City"
    elif setting == "filter":
        sync.filtered = not sync.filtered
    else:
        sync.batch_size = sim.chance.choice(BATCH_SIZES)
    sync.redefined_at = sim.loop.time
    sim.shop.publish(sync)
    sim.deploy()
    sync_agents.run_or_plan(sim, sync)
