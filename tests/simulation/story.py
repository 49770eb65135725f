"""One seed's story: busy spells under faults, hours or days apart, and then calm, in which all must come right."""

from functools import partial

from tests.simulation.actors import approver, brevo_users, shop_staff, sync_agents, write_agents
from tests.simulation.brevo_traffic import contacts_in
from tests.simulation.checks.convergence import require_converged

HOUR, DAY = 3600, 86_400

SPELLS = 3
ACTS_PER_SPELL = 13
BREAKS = (600, 5 * HOUR, 25 * HOUR, 25 * HOUR, 8 * DAY)
MAX_CALM_ROUNDS = 12
CALM_ROUND_SECONDS = HOUR + 120  # Longer than any back-off, lease or rate limit.

# Each act, with its weight.
SYNC_ACTS = {
    shop_staff.edit_some_rows: 7,
    shop_staff.withdraw_many: 1,
    shop_staff.readdress_many: 1,
    shop_staff.swap_addresses: 1,
    shop_staff.disagree_on_someone_new: 1.5,
    shop_staff.drop_someone_shared: 0.8,
    shop_staff.edit_every_row: 2.5,
    shop_staff.truncate_the_export: 0.6,
    shop_staff.change_the_configuration: 1,
    sync_agents.plan_and_apply: 1,
    sync_agents.ask_for_a_run: 1,
    sync_agents.pause: 0.3,
    sync_agents.resync: 0.5,
    sync_agents.allow_again: 0.5,
    write_agents.erase: 0.8,
    brevo_users.unsubscribe: 2,
    brevo_users.delete_contact: 0.8,
    brevo_users.take_off_the_list: 0.8,
    brevo_users.change_address: 0.8,
}
OTHER_ACTS = {
    write_agents.propose: 5,
    write_agents.apply_writes: 1,
    write_agents.cancel: 0.5,
    write_agents.tamper: 1,
    approver.review: 5,
}


def play(sim):
    for sync in sim.syncs.values():
        sync_agents.run_or_plan(sim, sync)
    _busy_spell(sim, after=0)
    for _ in range(SPELLS - 1):
        _busy_spell(sim, after=sim.chance.choice(BREAKS))
    _calm(sim)


def _busy_spell(sim, after):
    chance, acts = sim.chance, SYNC_ACTS | OTHER_ACTS
    at = after
    for act in chance.choices(list(acts), list(acts.values()), k=ACTS_PER_SPELL):
        at += chance.choice((0.3, 2, 20, 70)) * chance.random()  # Often close enough to overlap.
        body = partial(act, sim, chance.choice(list(sim.syncs.values()))) if act in SYNC_ACTS else partial(act, sim)
        sim.start(act.__name__, body, after=at)
    for tick_at in range(after, int(at) + 60, 60):
        sim.start("scheduler", sim.tick, after=tick_at)
    sim.loop.run()


def _calm(sim):
    """No resync or reconciliation helps here: the ordinary work must be enough."""
    sim.stop_faults()
    _until_quiet(sim)
    # Before anyone asks for another run, which would hide one that was forgotten.
    sim.observer.runs.require_finished()
    sim.observer.plans.require_finished()
    if sim.chance.random() < 0.7:
        sim.shop.correct_bad_rows()
    _until_quiet(sim, asks_for_runs=True)
    sim.observer.proposals.require_ended()
    sim.observer.consent.require_undone()
    if require_converged(sim, may_await_full_scan=True):
        sim.start("a day later", lambda: None, after=DAY)
        sim.loop.run()
        _until_quiet(sim, asks_for_runs=True)
        require_converged(sim)


def _until_quiet(sim, asks_for_runs=False):
    for _ in range(MAX_CALM_ROUNDS):
        before = _progress(sim)
        sim.start("agent", partial(_look_after_syncs, sim, asks_for_runs), after=CALM_ROUND_SECONDS)
        sim.loop.run()
        for step in (sim.tick, partial(approver.review, sim, approves_all=True), partial(_apply_all, sim)):
            sim.start("calm", step, after=10)
            sim.loop.run()
        if _progress(sim) == before:
            return


def _look_after_syncs(sim, asks_for_runs):
    for sync in sim.syncs.values():
        if sim.call("syncs_status", sync=sync.name)["health"] == "paused":
            sim.call("syncs_propose", sync=sync.name, action="resume")
        elif asks_for_runs:
            sync_agents.ask_for_a_run(sim, sync)


def _apply_all(sim):
    sim.call("brevo_apply")
    sync_agents.apply_approved(sim)


def _progress(sim):
    """Not a count of writes, since a record that Brevo refuses is tried at every run."""
    return contacts_in(sim.brevo), dict(sim.observer.proposals.stored), len(sim.mailer.texts)
