"""One seed's story: some minutes of work under faults, then calm, in which everything must come right."""

import logging
import random
import tempfile
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from unittest.mock import patch

from syncward.config import Config
from syncward.connectors.brevo import contact_writer, contacts
from syncward.connectors.files.locations import Folder
from syncward.core.clock import Budget
from syncward.core.errors import Refusal
from syncward.core.logs import logger
from syncward.core.models import parse
from syncward.jobs.mail import send_mail
from syncward.jobs.scheduler import tick
from syncward.jobs.worker import work
from syncward.platform.ports import Platform
from syncward.sandbox.brevo import BrevoSimulator
from syncward.services import Services
from syncward.sync import removals
from syncward.tools.dispatch import invoke
from tests.simulation import actors, faults
from tests.simulation.checks import Broken, Checks, require
from tests.simulation.loom import Loom
from tests.simulation.shop import Shop, seeded_version
from tests.support.world import AGENT, base_config

ACTS_PER_SEED = 26
CALM_ROUNDS = 12


class Simulation(logging.Handler):
    def __init__(self, seed, folder):
        super().__init__()
        self.chance = chance = random.Random(seed)
        self.loom, self.checks = Loom(chance), Checks(self)
        self.faults = faults.Faults(self.loom, chance)
        self.shop = Shop(folder, chance)
        self.brevo = BrevoSimulator(now=lambda: self.loom.time, import_seconds=chance.choice((0, 5, 200)))
        self.store, self.mailer = faults.Store(self.faults, self.checks), faults.Mailer(self.faults)
        network = faults.Network(self.faults, self.checks, self.brevo)
        self.platform = Platform(
            store=self.store,
            blobs=faults.Blobs(self.faults, self.checks),
            queue=faults.Queue(self.faults, self.checks, chance, self._deliver),
            mailer=self.mailer,
            secrets=faults.Secrets(),
            url="http://127.0.0.1",
            folder=folder,
            clock=self.loom,
            random_hex=lambda size: chance.randbytes(size).hex(),
            http=lambda: network,
        )
        self.config = parse(Config, self._settings())
        self._skew = chance.choice((0, 5))
        self._worker_seconds = chance.choice((4, 30, 870))
        self.processes = []
        # What the actors know, to hold the product to.
        self.proposed, self.approved, self.proposal_ids = {}, set(), []
        self.plans, self.plan_results = {}, {}
        self.opted_out, self.opted_out_ids = set(), set()

    def _settings(self):
        chance, settings = self.chance, base_config()
        settings["connections"]["exports"]["url"] = "."
        settings["connections"]["brevo"]["apply_on_approval"] = chance.random() < 0.3
        self.sync = settings["syncs"]["customers"]
        self.sync["fields"]["VIP"] = "Vip"
        self.sync.update(
            batch_size=chance.choice((1, 2, 4, 100)),
            lease_seconds=60,
            drift_tolerance=chance.choice((0.02, 0.6)),
            on_missing=chance.choice(("keep", "unlink", "delete", "delete")),
            schedule="*/4 * * * *",
        )
        return settings

    def services(self):
        return Services(self.platform, self.config)

    def call(self, tool, **arguments):
        return invoke(self.services, tool, AGENT, arguments).get("result")

    def start(self, name, body, after=0.0):
        def refusable():
            self.processes.append(self.loom.current)
            with suppress(Refusal):
                body()

        self.loom.spawn(name, refusable, after=after, skew=self.chance.uniform(-self._skew, self._skew))

    def sent_markers(self):
        return [sms["content"] for sms in self.brevo.sms] + [email["subject"] for email in self.brevo.emails]

    def emit(self, record):
        require(record.getMessage() != "crash", f"nothing fails unexpectedly: {record.fields}")
        self.checks.holds_no_value(repr(record.fields).encode(), "the log")

    def run(self):
        chance, at = self.chance, 0.0
        self.brevo.fail_imports = chance.random() < 0.15
        for act in chance.choices(list(actors.ACTS), list(actors.ACTS.values()), k=ACTS_PER_SEED):
            at += chance.choice((0.3, 2, 20, 70)) * chance.random()  # Often close enough to overlap.
            self.start(act.__name__, partial(act, self), after=at)
        for minute in range(int(at / 60) + 1):
            self.start("scheduler", lambda: tick(self.services()), after=60 * minute)
        self.loom.run()
        self._calm_down()
        self.checks.at_the_end()

    def _calm_down(self):
        """No full scan, resync or reconciliation helps here: the ordinary work must be enough."""
        self.faults.stop()
        self.shop.mend()
        self._worker_seconds, quiet_rounds = 870, 0
        for _ in range(CALM_ROUNDS):
            before = len(self.brevo.writes), len(self.mailer.texts), dict(self.store.rows.get("proposal", {}))
            self.start("scheduler", lambda: tick(self.services()), after=240)
            self.start("approver", partial(actors.review, self, lenient=True), after=250)
            self.start("agent", lambda: self.call("brevo_apply"), after=260)
            self.loom.run()
            quiet = before == (len(self.brevo.writes), len(self.mailer.texts), self.store.rows.get("proposal", {}))
            if (quiet_rounds := (quiet_rounds + 1) * quiet) == 2:
                break
        self.brevo.settle()

    def _deliver(self, job, delay):
        def do():
            if job["kind"] == "mail":
                send_mail(self.services(), job)
            else:
                work(self.services(), job, Budget(self.loom, self._worker_seconds))

        self.start(f"{job['kind']} job", do, after=delay)


def simulate(seed):
    with ExitStack() as stack:
        stack.enter_context(patch.object(Folder, "version", seeded_version))
        sim = Simulation(seed, Path(stack.enter_context(tempfile.TemporaryDirectory())))
        # A shop of ten customers must still meet the routes and guards that are meant for thousands.
        stack.enter_context(patch.object(contact_writer, "IMPORT_FROM", sim.chance.choice((2, 100))))
        stack.enter_context(patch.object(contacts, "ALWAYS_READ_UP_TO", sim.chance.choice((0, 100))))
        stack.enter_context(patch.object(removals, "GUARD_SHARE", sim.chance.choice((0.1, 1))))
        stack.enter_context(patch.multiple(logger, handlers=[sim], propagate=False, level=logging.INFO, _cache={}))
        stack.callback(sim.loom.abandon)
        try:
            sim.run()
        except (Broken, Exception) as failure:
            replay = f"Replay it with: make simulate SEED={seed}"
            raise AssertionError(f"Seed {seed} broke a promise: {failure}. {replay}") from failure
        return sim
