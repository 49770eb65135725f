"""A second story: a Shopify shop and Brevo, synced in both directions by webhooks that cannot be relied on."""

import random
import re
from collections import Counter
from contextlib import suppress
from functools import partial
from logging import INFO
from unittest.mock import patch

from syncward.connectors.hooks import Hook
from syncward.core.clock import DAY, HOUR, Budget
from syncward.core.logs import logger
from syncward.jobs.webhooks import manage_webhooks
from syncward.proposals.decisions import Decision, decide
from syncward.proposals.precedence import open_in
from syncward.records.control import request_run
from syncward.records.undo import Undoable
from syncward.sandbox.shopify import ShopifySimulator
from syncward.sandbox.shopify.shop import stamp
from syncward.web.hooks import take_hook
from tests.simulation import fakes, internals
from tests.simulation.event_loop import EventLoop
from tests.simulation.faults import Faults
from tests.simulation.promises import Broken, Promise, require, require_no_value
from tests.simulation.simulation import LogChecks, SeedFailed

SPENDERS = 3  # The list of those who have spent 100 or more.
OPEN_GUARD = {"share": 1, "floor": 1000}
SYNCS = {
    "customers": {
        "source": {"connection": "shop", "object": "customers"},
        "destination": {
            "connection": "brevo",
            "object": "contacts",
            "list_id": 2,
            "lists": [{"id": SPENDERS, "filter": [{"field": "amountSpent", "op": "gte", "value": 100}]}],
        },
        "on_missing": "unlink",
        "guard": OPEN_GUARD,
    },
    "orders": {
        "source": {"connection": "shop", "object": "orders"},
        "destination": {"connection": "brevo", "object": "orders", "automations": True},
    },
    "carts": {
        "source": {"connection": "shop", "object": "abandoned_checkouts"},
        "destination": {"connection": "brevo", "object": "events"},
    },
    "opt_outs": {
        "source": {"connection": "brevo", "object": "opt_outs"},
        "destination": {"connection": "shop", "object": "consent"},
        "guard": OPEN_GUARD,
    },
}
SETTINGS = {
    "approvers": ["ops@shop.example"],
    "connections": {
        "brevo": {
            "type": "brevo",
            "api_key": "env:A",
            "webhook_secret": "env:B",
            "base_url": "https://brevo.test/v3",
            "undo_days": 2,
        },
        "shop": {"type": "shopify", "url": "https://shop.test", "access_token": "env:C", "webhook_secret": "env:D"},
    },
    "syncs": {name: sync | {"schedule": "*/20 * * * *"} for name, sync in SYNCS.items()},
}
STEPS = 40


class BothWays:
    def __init__(self, seed):
        self.chance = chance = random.Random(seed)
        self.loop = EventLoop()
        self.faults = Faults(self.loop, chance, cuts_long_runs=False)
        self.brevo = internals.BrevoSimulator(now=lambda: self.loop.time, import_seconds=chance.choice((0, 5)))
        self.brevo.ecommerce = True
        self.brevo.opt_out_moves_modified_at = chance.random() < 0.5
        self.shop = ShopifySimulator(now=lambda: self.loop.time)
        self.shop.scopes.add("write_customers")
        self.shop.webhooks.secret = "sandbox-key"
        self.loses_hooks = chance.choice((0, 0.3, 0.3, 1))
        self.slice_seconds = 870
        self.mailer = fakes.Mailer(self.faults)
        self.notices = set()  # All that the syncs have had to tell the operators.
        network = fakes.Network(self.faults, self._handle)
        self._platform = internals.Platform(
            store=fakes.Store(self.faults, self._before_commit),
            blobs=fakes.Blobs(self.faults),
            queue=fakes.Queue(self.faults, chance, self._deliver),
            mailer=self.mailer,
            secrets=fakes.Secrets(),
            url="https://syncward.test",
            clock=self.loop,
            random_hex=lambda size: chance.randbytes(size).hex(),
            http=lambda: network,
        )
        self._config = internals.parse_config(SETTINGS)
        self.tea = self.shop.add_product("Tea", age=DAY)
        self.people = {}  # By address, the customer's id.
        self.said_no_in_shop = set()
        self.withdrew_at = {}  # In Brevo, by address.
        self.old_orders, self.new_orders, self.new_carts = set(), {}, {}
        self.campaign = 0

    def play(self):
        rates, self.faults.rates = self.faults.rates, {}
        for _ in range(20):
            self._sign_up(age=DAY)
        for address in list(self.people)[:3]:
            self.old_orders.add(str(self.shop.add_order(address, [self.tea], age=60)))
            self.shop.add_checkout(self.people[address], [self.tea], age=700)
        self._run_all()
        self._alone(lambda: manage_webhooks(self._services(), "install", None, Budget(self.loop)))
        self.campaign = self.brevo.mail_everyone()
        self.faults.rates, self.slice_seconds = rates, self.chance.choice((5, 30, 870))
        deeds = [self._sign_up, self._edit, self._edit, self._say_no, self._say_yes, self._leave, self._withdraw]
        deeds += [
            self._withdraw,
            self._bounce,
            self._order,
            self._order,
            self._first_order,
            self._cart,
            self._forge,
            self._undo,
        ]
        at = 2
        for _ in range(STEPS):
            at += self.chance.choice((2, 2, 30, 150))
            self._start(partial(self._do, self.chance.choice(deeds)), after=at)
        for minute in range(0, at // 60 + 1, 2):
            self._start(lambda: internals.tick(self._services()), after=60 * minute)
        self.loop.run()

        self.faults.stop()
        self.slice_seconds = 870
        for _ in range(3):  # An undo that was cut short is finished first.
            self._alone(lambda: internals.tick(self._services()), after=600)
            self._alone(partial(self._change_sync, "resume"))
        for wait in (HOUR, HOUR):
            self._run_all(after=wait)
        self._check_live()
        for wait in (DAY, HOUR, HOUR):  # With every hook lost, only a full scan finds a deletion.
            self._run_all(after=wait)
        self._check_agreement()
        writes = len(self.brevo.writes), self.shop.revision
        self._run_all(after=DAY)
        require((len(self.brevo.writes), self.shop.revision) == writes, Promise.BOTH_WAYS_CONVERGE, "it echoes")
        self._check_live()

    # What people do.

    def _do(self, deed):
        deed()
        self._send_hooks()

    def _someone(self):
        return self.chance.choice([one for one, key in self.people.items() if key in self.shop.records["customers"]])

    def _sign_up(self, age=0):
        address = f"person{len(self.people)}@example.com"
        self.people[address] = self.shop.add_customer(address, firstName="Person0", age=age)
        return address

    def _edit(self):
        spent = {"amount": self.chance.choice(("0", "150")), "currencyCode": "EUR"}
        self.shop.edit(self.people[self._someone()], firstName=f"Person{self.chance.randrange(99)}", amountSpent=spent)

    def _say_no(self):
        self.said_no_in_shop.add(address := self._someone())
        self.shop.set_email(self.people[address], address, "UNSUBSCRIBED")

    def _say_yes(self):
        if self._state(address := self._someone()) == "UNSUBSCRIBED":
            self.shop.set_email(self.people[address], address, "SUBSCRIBED")

    def _leave(self):
        self.shop.delete(self.people[self._someone()])

    def _withdraw(self):
        if (address := self._someone()) in self.brevo.recipients[self.campaign] and not self._is_blocklisted(address):
            self.withdrew_at[address] = self.loop.time
            self.brevo.unsubscribe(address, self.campaign)

    def _bounce(self):
        if (address := self._someone()) in self.brevo.recipients[self.campaign]:
            self.brevo.bounce(self.campaign, address)

    def _order(self, address=None):
        address = address or self._someone()
        self.new_orders[str(self.shop.add_order(address, [self.tea]))] = address
        if self.chance.random() < 0.3:
            self.shop.edit(int(self.chance.choice(sorted(self.new_orders))), displayFinancialStatus="REFUNDED")

    def _first_order(self):
        self._order(self._sign_up())

    def _cart(self):
        address = self._someone()
        cart = self.shop.add_checkout(self.people[address], [self.tea])
        self.new_carts[str(cart)] = address
        if self.chance.random() < 0.5:
            self._start(partial(self._do, partial(self._pay, cart, address)), after=self.chance.uniform(60, 2000))

    def _pay(self, cart, address):
        self.new_orders[str(self.shop.complete_checkout(cart))] = address

    def _undo(self):
        """The operator undoes some run of the customers' sync, and later resumes it."""
        runs = [one.key for one in self._services().table.all(Undoable)]
        self._change_sync("undo", run_id=self.chance.choice(runs))
        self._start(partial(self._change_sync, "resume"), after=self.chance.choice((5, 100)))

    def _change_sync(self, action, **content):
        services = self._services()
        asked = internals.call_tool(
            services, "syncs_propose", {"sync": "customers", "action": action, "input": content}
        )
        for queue in ("sync:customers", "pause:customers") if "result" in asked else ():
            for proposal in open_in(services.proposals, queue):
                if proposal.status == "pending":
                    decide(
                        services.proposals,
                        self._config,
                        proposal.key,
                        Decision("ops@shop.example", "approve", proposal.digest),
                    )
                result = internals.call_tool(services, "syncs_apply", {"proposal_id": proposal.key}).get("result", {})
                self.faults.struck["undo"] += proposal.action == "undo" and result.get("status") == "applied"

    def _forge(self):
        """One has no secret. The other has, and lies."""
        address = self._someone()
        lie = self.shop.webhooks.signed(
            "https://syncward.test/hooks/shop", "customers/delete", {"id": self.people[address]}
        )
        self._start(partial(self._receive, lie))
        try:
            take_hook(self._platform, self._config, "shop", Hook(lie.headers, lie.content + b" "))
        except internals.Refusal as refusal:
            require(refusal.code == "unauthorized", Promise.FORGERY_IGNORED, refusal.code)
        else:
            raise Broken(Promise.FORGERY_IGNORED, "it was taken")

    # The network and the platform.

    def _send_hooks(self):
        for hook in (*self.shop.webhooks.outbox.take(), *self.brevo.outbox.take()):
            copies = 0 if self.chance.random() < self.loses_hooks else self.chance.choice((1, 1, 2, 3))
            self.faults.struck[("hook lost", "hook", "hook repeated")[min(copies, 2)]] += 1
            for _ in range(copies):
                self._start(partial(self._receive, hook), after=self.chance.choice((0, 0, 1, 20, 600)))

    def _receive(self, hook):
        take_hook(self._platform, self._config, hook.url.path.rpartition("/")[2], Hook(hook.headers, hook.content))

    def _handle(self, request):
        if request.url.host == "brevo.test":
            response = self.brevo.handle(request)
        else:
            states = set(re.findall(rb'"marketingState":"(\w+)"', request.read()))
            require(states <= {b"UNSUBSCRIBED"}, Promise.ONLY_OPT_OUTS_RETURN, states)
            response = self.shop.handle(request)
        self._send_hooks()
        return response

    def _before_commit(self, writes):
        for write in writes:
            body = write.row.body if write.row else ""
            require_no_value(body.encode(), write.partition)
            if write.partition == "control":
                self.notices.update((write.key, one) for one in re.findall(r"\(id (\d+)\)", body))

    def _services(self):
        return internals.Services(self._platform, self._config)

    def _start(self, body, after=0.0):
        def refusable():
            with suppress(internals.Refusal):
                body()

        self.loop.spawn("process", refusable, after=after)

    def _deliver(self, job, delay):
        self._start(lambda: internals.do_job(self._services(), job, self.slice_seconds), after=delay)

    def _alone(self, body, after=0):
        self._start(body, after)
        self.loop.run()

    def _run_all(self, after=0):
        self._alone(lambda: internals.tick(self._services()), after)
        for name in SYNCS:
            self._alone(partial(request_run, self._services().table, name, "operator"), after=2)

    # The promises.

    def _state(self, address):
        return self.shop.record(self.people[address])["defaultEmailAddress"]["marketingState"]

    def _is_blocklisted(self, address):
        contact = self.brevo.contact(address)
        return bool(contact and contact.email_blacklisted)

    def _check_live(self):
        fired = Counter(one["id"] for one in self.brevo.automations_fired if one["trigger"] == "order")
        events = Counter((one["event_properties"]["cart_id"], one["event_name"]) for one in self.brevo.events)
        require(set((fired + events).values()) <= {1}, Promise.LIVE_ONCE, fired + events)
        require(fired.keys() <= self.new_orders.keys(), Promise.LIVE_ONCE, "an old order went live")
        require({cart for cart, _ in events} <= self.new_carts.keys(), Promise.LIVE_ONCE, "an old cart was sent")
        for order, address in self.new_orders.items():
            is_owed = self.brevo.contact(address) is not None
            require(not is_owed or order in fired or ("orders", order) in self.notices, Promise.LIVE_OR_TOLD, order)
            require(is_owed == (order in self.brevo.orders), Promise.BOTH_WAYS_CONVERGE, f"order {order}")
        for cart, address in self.new_carts.items():
            is_owed = self.brevo.contact(address) and not (
                self._is_blocklisted(address) or address in self.said_no_in_shop
            )
            is_sent = any(cart == sent for sent, _ in events) or ("carts", cart) in self.notices
            require(is_sent or not is_owed, Promise.LIVE_OR_TOLD, f"cart {cart}")

    def _check_agreement(self):
        require(not self.brevo.resubscribed, Promise.OPT_OUT_KEPT, self.brevo.resubscribed)
        for address, key in self.people.items():
            customer, contact = self.shop.records["customers"].get(key), self.brevo.contact(address)
            if not customer:
                require(not (contact and contact.list_ids), Promise.BOTH_WAYS_CONVERGE, f"{address} is still listed")
            elif self._state(address) == "UNSUBSCRIBED":
                said_no = address in self.said_no_in_shop or address in self.withdrew_at
                require(said_no, Promise.ONLY_OPT_OUTS_RETURN, address)
                require(not contact or contact.email_blacklisted, Promise.BOTH_WAYS_CONVERGE, f"{address} is mailable")
            else:
                self._check_subscriber(address, customer, contact)

    def _check_subscriber(self, address, customer, contact):
        since = customer["defaultEmailAddress"]["marketingUpdatedAt"]
        is_newer = address not in self.withdrew_at or since > stamp(self.withdrew_at[address])
        require(is_newer, Promise.BOTH_WAYS_CONVERGE, f"{address} withdrew in Brevo")
        require(
            contact and contact.attributes["FIRSTNAME"] == customer["firstName"], Promise.BOTH_WAYS_CONVERGE, address
        )
        lists = {2, SPENDERS} if customer["amountSpent"]["amount"] == "150" else {2}
        is_right = contact.list_ids <= lists if contact.email_blacklisted else contact.list_ids == lists
        require(is_right, Promise.BOTH_WAYS_CONVERGE, f"{address} is on {contact.list_ids}")


def simulate_both_ways(seed):
    story = BothWays(seed)
    with patch.multiple(logger, handlers=[LogChecks()], propagate=False, level=INFO, _cache={}):
        try:
            story.play()
        except Broken as broken:
            raise SeedFailed(seed, broken) from broken
        except Exception as error:
            raise SeedFailed(seed, Broken(Promise.NO_UNEXPECTED_ERROR, repr(error))) from error
        finally:
            story.loop.abandon()
    return story
