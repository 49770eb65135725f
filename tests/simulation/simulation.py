"""One seed's world: the product on a faulty platform, with a shop, a Brevo account and an observer."""

import logging
import random
import tempfile
from contextlib import suppress
from functools import partial
from pathlib import Path

from tests.simulation import fakes, internals, story
from tests.simulation.actors import approver, troubles
from tests.simulation.event_loop import EventLoop
from tests.simulation.faults import Faults
from tests.simulation.observer import Observer
from tests.simulation.promises import Broken, Promise, require, require_no_value
from tests.simulation.shop import Shop
from tests.simulation.syncs import choose_syncs

FULL_SLICE_SECONDS = 870
PAGE_SECONDS = 0.6  # In a search for missing records, so that a short slice ends in the middle of one.


class SeedFailed(AssertionError):
    def __init__(self, seed, broken):
        super().__init__(f"Seed {seed} broke {broken}. Replay it with: make simulate SEED={seed}")
        self.promise = broken.promise


class LogChecks(logging.Handler):
    def emit(self, record):
        is_error, text = internals.log_entry(record)
        require(not is_error, Promise.NO_UNEXPECTED_ERROR, text)
        require_no_value(text.encode(), "the log")


class Simulation:
    def __init__(self, seed, folder):
        self.chance = chance = random.Random(seed)
        self.loop = EventLoop()
        self.faults = Faults(self.loop, chance, cuts_long_runs=seed % 4 == 3)
        self.trouble = troubles.LASTING[seed % len(troubles.LASTING)]
        self.has_workers = True
        self.observer = Observer(self)
        self.config_of = {}  # By process: the settings that it read, and when.
        self._skew = chance.choice((0, 5))
        self._slice_seconds = chance.choice((3, 5, 30, FULL_SLICE_SECONDS))
        self._apply_on_approval = chance.random() < 0.3

        self.brevo = internals.BrevoSimulator(now=lambda: self.loop.time, import_seconds=chance.choice((0, 5, 200)))
        self.brevo.fail_imports = chance.choice((0, 0, 0, 1))
        self.syncs = {sync.name: sync for sync in choose_syncs(chance, folder)}
        for sync in self.syncs.values():
            self.brevo.add_attribute(sync.name_field, "text")
            self.brevo.add_attribute(sync.town_field, "text")
        self.shop = Shop(list(self.syncs.values()), self.brevo, chance, self.loop, self.observer.on_published)

        self.store = fakes.Store(self.faults, self.observer.before_commit)
        self.mailer = fakes.Mailer(self.faults)
        network = fakes.Network(self.faults, self.observer.handle)
        self._platform = internals.Platform(
            store=self.store,
            blobs=fakes.Blobs(self.faults),
            queue=fakes.Queue(self.faults, chance, self._deliver),
            mailer=self.mailer,
            secrets=fakes.Secrets(),
            url="http://127.0.0.1",
            folder=folder,
            clock=self.loop,
            random_hex=lambda size: chance.randbytes(size).hex(),
            http=lambda: network,
        )
        self.deploy()

    def deploy(self):
        """Processes that start from now on get the syncs' present settings. Those under way keep theirs."""
        brevo = {"type": "brevo", "api_key": "env:BREVO_API_KEY", "base_url": "https://brevo.test/v3"}
        self._settings = {
            "approvers": ["ops@shop.example"],
            "connections": {
                "brevo": brevo | {"apply_on_approval": self._apply_on_approval},
                "exports": {"type": "files", "url": "."},
            },
            "syncs": {name: sync.definition() for name, sync in self.syncs.items()},
        }
        self._config = internals.parse_config(self._settings)

    def services(self):
        self.config_of[self.loop.current] = self._settings, self.loop.time
        return internals.Services(self._platform, self._config)

    def call(self, tool, **arguments):
        """The tool's result, or None if it refused."""
        return internals.call_tool(self.services(), tool, arguments).get("result")

    def tick(self):
        internals.tick(self.services())

    def call_approver(self):
        self.start("review", partial(approver.review, self), after=self.chance.uniform(2, 40))

    def start(self, name, body, after=0.0, ahead=0.0):
        def refusable():
            with suppress(internals.Refusal):
                body()

        self.loop.spawn(name, refusable, after=after, skew=ahead + self.chance.uniform(-self._skew, self._skew))

    def stop_faults(self):
        self.faults.stop()
        self._slice_seconds = FULL_SLICE_SECONDS

    def _deliver(self, job, delay):
        if job["kind"] == "sync" and not self.has_workers:
            return
        self.start("job", lambda: internals.do_job(self.services(), job, self._slice_seconds), after=delay)


def simulate(seed):
    with tempfile.TemporaryDirectory() as folder:
        sim = Simulation(seed, Path(folder))
        wait_for_page = partial(sim.loop.sleep, PAGE_SECONDS)
        with internals.patched(sim.chance, LogChecks(), wait_for_page, sim.trouble is troubles.stall_imports):
            try:
                story.play(sim)
            except Broken as broken:
                raise SeedFailed(seed, broken) from broken
            except Exception as error:
                raise SeedFailed(seed, Broken(Promise.NO_UNEXPECTED_ERROR, repr(error))) from error
            finally:
                sim.loop.abandon()
    return sim
