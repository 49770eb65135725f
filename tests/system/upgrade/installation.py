"""One state folder and its simulated providers, used first by the release and then by this version."""

import csv
import json
import threading
import time
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import httpx

from syncward.cli.work import finish_queued_work
from syncward.core.clock import Budget, SystemClock
from syncward.jobs.scheduler import tick
from syncward.sandbox.server import serve
from syncward.sandbox.shopify import ShopifySimulator
from syncward.wiring.local import LocalInstallation
from tests.support.world import base_config, nonzero
from tests.system.upgrade.release import PATIENCE_SECONDS

BATCH_CALL = "/v3/contacts/batch"


class Installation:
    """`old` is the release, in processes of its own. `new` is this version, in this process."""

    def __init__(self, shop, release):
        self.old = release
        self.new = shop
        self.brevo = shop.brevo
        self.shopify = ShopifySimulator()  # On the real clock, since the server dates each reply by that.
        self.posted = []  # The records that the HTTP destination received.
        self.batch_calls = 0
        self.config = base_config()
        self.syncs = self.config["syncs"]
        self.sync = self.syncs["customers"]
        self._ahead = 0.0
        self._upgraded = False
        self._writes_before = 0
        self._after_request = None
        self._stack = ExitStack()
        self.brevo.now = self.now
        self.brevo.filters_by_ids = self.brevo.takes_anonymous_orders = True  # The release counted on both.
        shop.on_request = self._answer_as_brevo

    def __enter__(self):
        connections = self.config["connections"]
        connections["brevo"]["base_url"] = f"{self.new.brevo_url}/v3"
        connections["hook"] = {"type": "http", "url": self._stack.enter_context(serve(self._answer_as_endpoint))}
        shopify_url = self._stack.enter_context(serve(self.shopify.handle))
        connections["shop"] = {"type": "shopify", "url": shopify_url, "access_token": "env:SHOPIFY_TOKEN"}
        self._stack.enter_context(patch.dict("os.environ", SHOPIFY_TOKEN=self.shopify.access_token))
        self._stack.callback(self.old.kill_all)
        return self

    def __exit__(self, *error):
        self._stack.close()

    def now(self):
        return time.time() + self._ahead

    def wait(self, seconds):
        assert self._upgraded, "The release runs on the real clock."
        self._ahead += seconds

    def upgrade(self):
        """From here on Brevo has no batch call, and waiting takes no real time."""
        self._upgraded = True
        clock = {"now": lambda _: self.now(), "sleep": lambda _, seconds: self.wait(seconds)}
        self._stack.enter_context(patch.multiple(SystemClock, **clock))
        self.new_writes()
        self.posted.clear()

    def configure(self):
        self.new.config.write_text(as_toml(self.config), encoding="utf-8")

    def export(self, rows, name="customers.csv"):
        with (self.new.folder / "exports" / name).open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)

    def counts(self, name="customers"):
        """Of a complete run of this version, without those that are zero."""
        result = self.new.syncward("run", name, "--json").json
        assert result.get("outcome") == "complete", result
        return nonzero(result["counts"])

    def tick(self):
        """What this version's scheduler and worker do when nobody asks."""
        local = LocalInstallation(self.new.config, self.new.folder / ".syncward")
        jobs = tick(local.services())
        finish_queued_work(local, Budget(local.platform.clock))
        return [job["name"] for job in jobs if job["kind"] == "sync"]

    def new_writes(self):
        """Those that Brevo received since this was last asked."""
        writes = self.brevo.writes[self._writes_before :]
        self._writes_before += len(writes)
        return writes

    def contact(self, number):
        return self.brevo.contact(f"person{number}@example.com")

    @contextmanager
    def stalled(self, command, method, path, number=1):
        """Yields a process of the release. Brevo has carried out its nth such request, and has not answered yet."""
        arrived, released = threading.Event(), threading.Event()
        seen = []

        def stall(request):
            if request.method == method and request.url.path.startswith(f"/v3{path}"):
                seen.append(request)
                if len(seen) == number:
                    arrived.set()
                    released.wait()

        self._after_request = stall
        process = self.old.start(*command)
        try:
            deadline = time.monotonic() + PATIENCE_SECONDS
            while not arrived.wait(0.05):
                assert process.poll() is None, process.communicate()
                assert time.monotonic() < deadline
            yield process
        finally:
            self._after_request = None
            released.set()

    def kill_at(self, *where):
        with self.stalled(*where) as process:
            process.kill()
            process.communicate()

    def _answer_as_brevo(self, request):
        is_batch = request.url.path == BATCH_CALL and not self._upgraded
        response = self._update_each(request) if is_batch else self.brevo.handle(request)
        if after_request := self._after_request:
            after_request(request)
        return response

    def _update_each(self, batch):
        """The release needs the retired batch call, and this version needs calls that the release's simulator lacks."""
        self.batch_calls += 1
        for row in json.loads(batch.content)["contacts"]:
            url = batch.url.join(f"{row.pop('id')}?identifierType=contact_id")
            reply = self.brevo.handle(httpx.Request("PUT", url, headers={"api-key": self.brevo.api_key}, json=row))
            if not reply.is_success:
                return reply
        return httpx.Response(204)

    def _answer_as_endpoint(self, request):
        self.posted += json.loads(request.content)["records"]
        return httpx.Response(204)


def as_toml(settings):
    return "".join(f"{name} = {_toml_value(value)}\n" for name, value in settings.items())


def _toml_value(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(name)} = {_toml_value(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_toml_value, value)) + "]"
    return json.dumps(value)
