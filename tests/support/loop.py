"""A shop and a Brevo account that are synced in both directions, with webhooks."""

from starlette.applications import Starlette
from starlette.testclient import TestClient

from syncward.core.clock import Budget
from syncward.jobs.webhooks import manage_webhooks
from syncward.web.hooks import hook_route
from tests.support.shopify import DAY, open_shop

SYNCS = {
    "opt_outs": {
        "source": {"connection": "brevo", "object": "opt_outs"},
        "destination": {"connection": "shop", "object": "consent"},
    },
    "carts": {
        "source": {"connection": "shop", "object": "abandoned_checkouts"},
        "destination": {"connection": "brevo", "object": "events"},
    },
}


class Loop:
    def __init__(self, world, monkeypatch):
        self.world, self.brevo = world, world.brevo
        self.shop = open_shop(world, monkeypatch)
        self.shop.scopes |= {"write_customers", "read_customer_merge"}
        self.tea = self.shop.add_product("Tea", age=DAY)
        self.syncs = world.config["syncs"]
        self.syncs |= {name: {side: dict(one) for side, one in sync.items()} for name, sync in SYNCS.items()}
        self.syncs["orders"]["destination"]["automations"] = True
        for name, secret in (("shop", self.shop.webhooks.secret), ("brevo", "a-long-random-token")):
            monkeypatch.setenv(f"HOOK_{name}", secret)
            world.config["connections"][name]["webhook_secret"] = f"env:HOOK_{name}"
        route = hook_route(lambda: world.platform, lambda: world.services().config)
        self.client = TestClient(Starlette(routes=[route]))

    def load(self, *names):
        for name in names or ("customers", "orders", "carts", "opt_outs"):
            self.world.counts(name)
        self.world.clock.advance(5)

    def hooks(self, command, only=None):
        reports = manage_webhooks(self.world.services(), command, only, Budget(self.world.clock))
        return {report["connection"]: report for report in reports}

    def sent_hooks(self):
        return [*self.shop.webhooks.outbox.take(), *self.brevo.outbox.take()]

    def post(self, hook):
        return self.client.post(hook.url.path, content=hook.content, headers=dict(hook.headers))

    def deliver(self):
        """Until neither provider has more to say. Returns how many that were."""
        count = 0
        while hooks := self.sent_hooks():
            assert {self.post(hook).status_code for hook in hooks} == {200}
            self.world.work()
            count += len(hooks)
            assert count < 20_000
        return count

    def state(self, customer, channel="defaultEmailAddress"):
        return self.shop.record(customer)[channel]["marketingState"]

    @property
    def consent_writes(self):
        return [request for request in self.shop.requests if "ConsentUpdate(" in request["query"]]

    @property
    def live_orders(self):
        return [fired["id"] for fired in self.brevo.automations_fired if fired["trigger"] == "order"]

    @property
    def events(self):
        return [event["event_name"] for event in self.brevo.events]
