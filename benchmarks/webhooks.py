"""How soon a hooked change arrives under `syncward serve`, and what a burst of webhooks costs. On the simulators."""

import random
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import quantiles

import httpx

from benchmarks.figure import Figure
from syncward.cli.demo.cast import Agent, Server
from syncward.sandbox.brevo import BrevoSimulator
from syncward.sandbox.sample import both_ways, write_sample
from syncward.sandbox.server import serve
from syncward.sandbox.shopify import ShopifySimulator

CUSTOMERS = 500
HOOKS = 10_000
CHANGES = 100
SECONDS_BETWEEN_CHANGES = 0.4
SYNCS = ("shop-customers", "shop-orders", "shop-opt-outs")


class Bench:
    def __init__(self) -> None:
        self.brevo, self.shop = BrevoSimulator(), ShopifySimulator()
        self.brevo.ecommerce = True
        self.shop.scopes.add("write_customers")
        self.tea = self.shop.add_product("Tea", age=86_400)
        addresses = [f"person{number}@example.com" for number in range(CUSTOMERS)]
        self.people = {address: self.shop.add_customer(address, firstName="Old", age=86_400) for address in addresses}
        self.shop.add_order(addresses[0], [self.tea], age=86_400)

    @contextmanager
    def serving(self) -> Iterator[Server]:
        with (
            tempfile.TemporaryDirectory() as folder,
            serve(self.brevo.handle) as brevo_url,
            serve(self.shop.handle) as shop_url,
        ):
            write_sample(Path(folder), brevo_url, shop_url)
            config = Path(folder, "syncward.toml")
            config.write_text(both_ways(config.read_text()))
            keys = {"BREVO_API_KEY": self.brevo.api_key, "SHOPIFY_TOKEN": self.shop.access_token}
            server = Server(Path(folder), keys | {"BREVO_HOOK": "token", "SHOPIFY_HOOK": self.shop.webhooks.secret})
            server.start()
            try:
                for name in SYNCS:
                    server.command("run", name)
                server.command("hooks", "install")
                time.sleep(20)  # For Shopify's allowance to fill up after the first load.
                yield server
            finally:
                server.kill()

    def rename(self, address: str) -> Callable[[], bool]:
        self.shop.edit(self.people[address], firstName="New")
        contact = self.brevo.contact(address)
        return lambda: contact is not None and contact.attributes["FIRSTNAME"] == "New"

    def order(self, address: str) -> Callable[[], bool]:
        order = str(self.shop.add_order(address, [self.tea]))
        return lambda: order in self.brevo.orders

    def unsubscribe(self, campaign: int, address: str) -> Callable[[], bool]:
        self.brevo.unsubscribe(address, campaign)
        customer = self.shop.record(self.people[address])
        return lambda: customer["defaultEmailAddress"]["marketingState"] == "UNSUBSCRIBED"


def seconds_to_arrive() -> list[float]:
    """Edits, orders and unsubscribes in turn, with every webhook that they cause, ours included."""
    bench = Bench()

    def wait(has_arrived: Callable[[], bool], began: float) -> float:
        while not has_arrived() and time.monotonic() - began < 60:
            time.sleep(0.02)
        return time.monotonic() - began

    with bench.serving(), bench.brevo.outbox.delivering(), bench.shop.webhooks.outbox.delivering():
        deeds = (bench.rename, bench.order, partial(bench.unsubscribe, bench.brevo.mail_everyone()))
        with ThreadPoolExecutor(CHANGES) as pool:
            waits = []
            for number, address in enumerate(list(bench.people)[:CHANGES]):
                waits.append(pool.submit(wait, deeds[number % len(deeds)](address), time.monotonic()))
                time.sleep(SECONDS_BETWEEN_CHANGES)
            return [one.result() for one in waits]


def burst() -> tuple[int, list[float]]:
    """Every customer has changed, and each one's webhook comes twenty times. The requests, and each answer's time."""
    bench = Bench()
    with bench.serving() as server, httpx.Client(trust_env=False, timeout=30) as client:
        before = len(bench.brevo.requests) + len(bench.shop.requests)
        arrivals = list(map(bench.rename, bench.people))
        hooks = bench.shop.webhooks.outbox.take() * (HOOKS // CUSTOMERS)
        random.Random(1).shuffle(hooks)

        def post(hook: httpx.Request) -> float:
            began = time.monotonic()
            client.post(hook.url, content=hook.content, headers=hook.headers).raise_for_status()
            return time.monotonic() - began

        with ThreadPoolExecutor(4) as pool:
            answers = list(pool.map(post, hooks))
        time.sleep(2)
        Agent(server.url, server.key).wait_for_run("shop-customers")
        assert len(answers) == HOOKS and all(has_arrived() for has_arrived in arrivals)
        return len(bench.brevo.requests) + len(bench.shop.requests) - before, answers


def report(rounds: int) -> list[Figure]:
    seconds = seconds_to_arrive()
    requests, answers = burst()
    return [
        ("Seconds within which 95% of hooked changes arrive", quantiles(seconds, n=20)[-1], "<=", 3),
        (f"Provider requests for {HOOKS:,} webhooks about {CUSTOMERS} changed records", requests, "<=", 1000),
        ("Seconds for the slowest answer to one of those", max(answers), "<=", 1),
    ]
