"""One seed's story: busy spells under faults, hours or days apart, and then calm, in which all must come right."""

from functools import partial

from tests.simulation.actors import approver, brevo_users, shop_staff, sync_agents, troubles, write_agents
from tests.simulation.brevo_traffic import contacts_in
from tests.simulation.checks.convergence import require_converged
from tests.simulation.checks.health import require_delivered_or_told

HOUR, DAY = 3600, 86_400

SPELLS = 3
ACTS_PER_SPELL = 13
BREAKS = (600, 5 * HOUR, 25 * HOUR, 25 * HOUR, 8 * DAY)
MAX_CALM_ROUNDS = 12
CALM_ROUND_SECONDS = HOUR + 120  # Longer than any lease or rate limit, and than the wait after a failed run.
BRIEF_ROUND_SECONDS = 60
ROUNDS_TO_NOTICE = 3  # Work may get nowhere for two hours before that is reported.
WRONG_CLOCK_CHANCE = 0.1  # After each spell.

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
    chance = sim.chance
    for sync in sim.syncs.values():
        sync_agents.run_or_plan(sim, sync)
    troubled_spell = chance.choice((0, 1, 2, 2, 2, 2)) if sim.trouble else None
    mends = []
    for spell in range(SPELLS):
        begins, ends = _plan_busy_spell(sim, after=chance.choice(BREAKS) if spell else 0)
        if mends:
            sim.start("mend", mends.pop(), after=chance.uniform(begins, ends))
        if spell == troubled_spell:
            at = chance.choice((chance.uniform(begins, ends), ends))
            sim.start("trouble", lambda: mends.append(sim.trouble(sim, _any_sync(sim))), after=at)
        sim.loop.run()
        if chance.random() < WRONG_CLOCK_CHANCE:
            troubles.work_a_day_ahead(sim, _any_sync(sim))
    _calm(sim, mends)


def _any_sync(sim):
    return sim.chance.choice(list(sim.syncs.values()))


def _plan_busy_spell(sim, after):
    """Returns in how many seconds it begins and ends."""
    chance, acts = sim.chance, SYNC_ACTS | OTHER_ACTS
    at = after
    for act in chance.choices(list(acts), list(acts.values()), k=ACTS_PER_SPELL):
        at += chance.choice((0.3, 2, 20, 70)) * chance.random()  # Often close enough to overlap.
        body = partial(act, sim, _any_sync(sim)) if act in SYNC_ACTS else partial(act, sim)
        sim.start(act.__name__, body, after=at)
    for tick_at in range(after, int(at) + 60, 60):
        sim.start("scheduler", sim.tick, after=tick_at)
    return after, at


def _calm(sim, mends):
    """No resync or reconciliation helps here: the ordinary work must be enough."""
    sim.stop_faults()
    _step(sim, sim.tick)  # A schedule counts from the first tick that sees it, and a story has few ticks.
    for mend in mends:  # The trouble outlasts the faults.
        _until_quiet(sim, patience=ROUNDS_TO_NOTICE)
        _require_delivered_or_told(sim)
        mend()
    calm_since = sim.loop.time
    # Work that a bad key has stopped waits to be asked for again. Any other request would hide one that was forgotten.
    _until_quiet(sim, asks_for_runs=sim.trouble is troubles.revoke_the_key)
    _require_delivered_or_told(sim)
    sim.observer.runs.require_finished(calm_since)
    sim.observer.plans.require_finished()
    # Under faults, the runs that this takes seldom all end.
    _step(sim, partial(shop_staff.drop_someone_shared, sim, _any_sync(sim)))
    gap = CALM_ROUND_SECONDS
    if sim.chance.random() < 0.7:
        if sim.brevo.refused_addresses:  # Asking for a retry must be enough, with no time for a wait to run out.
            _until_quiet(sim, asks_for_runs=True)
            gap = BRIEF_ROUND_SECONDS
        sim.shop.correct_bad_rows()
    _until_quiet(sim, asks_for_runs=True, gap=gap)
    sim.observer.proposals.require_ended()
    sim.observer.consent.require_undone()
    if require_converged(sim, may_await_full_scan=True):
        _step(sim, lambda: None, after=DAY)
        _until_quiet(sim, asks_for_runs=True)
        require_converged(sim)


def _step(sim, body, after=10):
    sim.start("calm", body, after=after)
    sim.loop.run()


def _until_quiet(sim, asks_for_runs=False, patience=1, gap=CALM_ROUND_SECONDS):
    """Until so many rounds in a row have changed nothing."""
    quiet_rounds = 0
    for _ in range(MAX_CALM_ROUNDS):
        before = _progress(sim)
        _step(sim, partial(_look_after_syncs, sim, asks_for_runs), after=gap)
        for body in (sim.tick, partial(approver.review, sim, is_thorough=True), partial(_apply_all, sim)):
            _step(sim, body)
        quiet_rounds = quiet_rounds + 1 if _progress(sim) == before else 0
        if quiet_rounds == patience:
            return


def _look_after_syncs(sim, asks_for_runs):
    for sync in sim.syncs.values():
        if _health_of(sim, sync) == "paused":
            sim.call("syncs_propose", sync=sync.name, action="resume")
        elif asks_for_runs:
            sync_agents.ask_for_a_run(sim, sync, retry=True)


def _health_of(sim, sync):
    return sim.call("syncs_status", sync=sync.name)["health"]


def _require_delivered_or_told(sim):
    def check():
        for sync in sim.syncs.values():
            require_delivered_or_told(sim, sync, _health_of(sim, sync))

    _step(sim, sim.tick)  # It mails what the last round's work has left.
    _step(sim, check, after=0)


def _apply_all(sim):
    sim.call("brevo_apply")
    sync_agents.apply_approved(sim)


def _progress(sim):
    """Not a count of writes, since a record that Brevo refuses is tried again and again."""
    observer = sim.observer
    return (
        contacts_in(sim.brevo),
        dict(observer.proposals.stored),
        len(sim.mailer.texts),
        len(observer.leases.cut_short),
    )
