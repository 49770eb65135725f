"""What goes wrong for hours or days, and does not pass by itself. Each trouble returns what mends it."""

from contextlib import suppress
from functools import partial

from tests.simulation import internals
from tests.simulation.actors import sync_agents
from tests.simulation.event_loop import Crash

DAY = 86_400
CODES = {"yes": "opted in", "no": "never asked", "withdrawn": "opted out"}


def revoke_the_key(sim, sync):
    key, sim.brevo.api_key = sim.brevo.api_key, "another"
    _give_it_work(sim, sync)
    return partial(setattr, sim.brevo, "api_key", key)


def stop_the_workers(sim, sync):
    """Nothing fails, so only the time that passes can show it."""
    sim.has_workers = False
    _give_it_work(sim, sync)
    return partial(setattr, sim, "has_workers", True)


def stall_imports(sim, sync):
    brevo = sim.brevo
    usual, brevo.import_seconds = brevo.import_seconds, 30 * DAY
    _give_it_work(sim, sync)
    sim.start("withdrawal", partial(_withdraw_one, sim, sync), after=sim.chance.uniform(300, 900))

    def mend():
        brevo.import_seconds = usual
        for job in brevo.jobs:
            job.due_at = min(job.due_at, sim.loop.time)

    return mend


def respell_consent(sim, sync):
    """The shop's system starts to write other words for yes and no. Every row is then skipped without an error."""
    sim.shop.respell_consent(sync, CODES)
    sim.start("run", partial(sync_agents.ask_for_a_run, sim, sync))
    return partial(sim.shop.respell_consent, sync, {code: word for word, code in CODES.items()})


def _give_it_work(sim, sync):
    sim.shop.edit_everyone(sync)
    sim.start("run", partial(sync_agents.ask_for_a_run, sim, sync))


def _withdraw_one(sim, sync):
    sim.shop.spoil(sync, "consent", 1)
    sync_agents.ask_for_a_run(sim, sync)


def work_a_day_ahead(sim, sync):
    """One process runs a sync and the scheduler by a wrong clock. It may die, or meet a rival, while it has the lease.

    It starts when no other is at work: to such a clock every lease has lapsed, and nothing can tell it otherwise.
    """
    ask = partial(sim.start, "run", partial(sync_agents.ask_for_a_run, sim, sync))
    fates = [sim.chance.choice(("dies", "dies", "meets a rival", "is left alone"))]

    def after_a_page():
        fate = fates.pop() if fates else None
        if fate == "meets a rival":
            ask()
        elif fate == "dies":
            sim.loop.current.crashed = True
            raise Crash

    def work():
        with suppress(internals.Refusal):
            internals.run_by_hand(sim.services(), sync.name, after_a_page)
        sim.tick()

    sim.shop.edit_everyone(sync)
    sim.start("a day ahead", work, ahead=DAY)
    sim.loop.run()
    ask()
    sim.loop.run()


# A story has one of these at most, by its seed.
LASTING = (revoke_the_key, stop_the_workers, stall_imports, respell_consent, None, None, None, None, None)
