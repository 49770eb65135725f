"""Questions about the shop. Each has its answer from the simulator's own data, and a solution for each way."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from statistics import mean, median

from benchmarks.evaluation.shop import Agent, Json
from syncward.sandbox.brevo import BrevoSimulator
from tests.support.world import World

CITY, SPENT, ORDERS = "attributes.CITY", "attributes.TOTAL_SPENT", "attributes.TOTAL_ORDERS"
COUNT, REVENUE = [{"fn": "count"}], [{"fn": "sum", "field": "amount"}]
PAID = [{"field": "status", "value": "paid"}]

# Every script that pages must bring this, since nothing is kept between calls.
PAGER = """def every(kind, *fields, **filters):
    found, ask = [], {"limit": 100 if kind == "orders" else 1000, "fields": list(fields), **filters}
    while ask:
        page = brevo_read(action=kind + ".list", input=ask)
        found += page["data"][kind]
        ask = page.get("next_input")
    return found
"""


def totals(pairs: Iterable[tuple[str, float]]) -> dict[str, float]:
    sums: dict[str, float] = defaultdict(float)
    for name, amount in pairs:
        sums[name] += amount
    return dict(sums)


def attributes(agent: Agent, *fields: str) -> list[Json]:
    return [contact["attributes"] for contact in agent.every("contacts", *fields)]


def paid(orders: Iterable[Json]) -> list[Json]:
    return [order for order in orders if order["status"] == "paid"]


class Task:
    """A task has a `plain` method, and may have a `query` method and a `script`, where those ways apply."""

    kind = "aggregate"

    def prepare(self, world: World) -> None:
        pass

    def truth(self, brevo: BrevoSimulator) -> object:
        raise NotImplementedError


class OptedOut(Task):
    """How many contacts have opted out?"""

    script = PAGER + 'sum(1 for c in every("contacts", "emailBlacklisted") if c["emailBlacklisted"])'

    def truth(self, brevo: BrevoSimulator) -> object:
        return sum(contact.email_blacklisted for contact in brevo.contacts.values())

    def plain(self, agent: Agent) -> object:
        return sum(contact["emailBlacklisted"] for contact in agent.every("contacts", "emailBlacklisted"))

    def query(self, agent: Agent) -> object:
        return agent.query("contacts", filter=[{"field": "emailBlacklisted", "value": True}], aggregates=COUNT)[0][0]


class BigSpenders(Task):
    """How many on the list have spent over 4,000?"""

    script = (
        PAGER + f'sum(1 for c in every("contacts", "{SPENT}", listIds=[2]) if c["attributes"]["TOTAL_SPENT"] > 4000)'
    )

    def truth(self, brevo: BrevoSimulator) -> object:
        return sum(2 in c.list_ids and c.attributes["TOTAL_SPENT"] > 4000 for c in brevo.contacts.values())

    def plain(self, agent: Agent) -> object:
        return sum(c["attributes"]["TOTAL_SPENT"] > 4000 for c in agent.every("contacts", SPENT, listIds=[2]))

    def query(self, agent: Agent) -> object:
        wanted = [{"field": "listIds", "op": "contains", "value": 2}, {"field": SPENT, "op": "gt", "value": 4000}]
        return agent.query("contacts", filter=wanted, aggregates=COUNT)[0][0]


class ByCity(Task):
    """Contacts in each city"""

    script = f"""{PAGER}n = {{}}
for c in every("contacts", "{CITY}"):
    n[c["attributes"]["CITY"]] = n.get(c["attributes"]["CITY"], 0) + 1
n"""

    def truth(self, brevo: BrevoSimulator) -> object:
        return dict(Counter(contact.attributes["CITY"] for contact in brevo.contacts.values()))

    def plain(self, agent: Agent) -> object:
        return totals((found["CITY"], 1) for found in attributes(agent, CITY))

    def query(self, agent: Agent) -> object:
        return dict(agent.query("contacts", group=[CITY]))


class MeanOrders(Task):
    """Mean number of orders per contact"""

    script = f'{PAGER}n = [c["attributes"]["TOTAL_ORDERS"] for c in every("contacts", "{ORDERS}")]\nsum(n) / len(n)'

    def truth(self, brevo: BrevoSimulator) -> object:
        return mean(contact.attributes["TOTAL_ORDERS"] for contact in brevo.contacts.values())

    def plain(self, agent: Agent) -> object:
        return mean(found["TOTAL_ORDERS"] for found in attributes(agent, ORDERS))

    def query(self, agent: Agent) -> object:
        return agent.query("contacts", aggregates=[{"fn": "mean", "field": ORDERS}])[0][0]


class TopCustomers(Task):
    """The ten who have spent most"""

    script = f"""{PAGER}found = every("contacts", "email", "{SPENT}")
[c["email"] for c in sorted(found, key=lambda c: -c["attributes"]["TOTAL_SPENT"])[:10]]"""

    def truth(self, brevo: BrevoSimulator) -> object:
        return [c.email for c in sorted(brevo.contacts.values(), key=lambda c: -c.attributes["TOTAL_SPENT"])[:10]]

    def plain(self, agent: Agent) -> object:
        found = sorted(agent.every("contacts", "email", SPENT), key=lambda c: -c["attributes"]["TOTAL_SPENT"])
        return [contact["email"] for contact in found[:10]]

    def query(self, agent: Agent) -> object:
        return [email for email, _ in agent.query("contacts", fields=["email"], sort=[f"-{SPENT}"], limit=10)]


class RevenueByMonth(Task):
    """Paid revenue in each month"""

    script = f"""{PAGER}n = {{}}
for o in every("orders", "createdAt", "status", "amount"):
    if o["status"] == "paid":
        n[o["createdAt"][:7]] = n.get(o["createdAt"][:7], 0) + o["amount"]
n"""

    def truth(self, brevo: BrevoSimulator) -> object:
        return totals((order["createdAt"][:7], order["amount"]) for order in paid(brevo.orders.values()))

    def plain(self, agent: Agent) -> object:
        orders = paid(agent.every("orders", "createdAt", "status", "amount"))
        return totals((order["createdAt"][:7], order["amount"]) for order in orders)

    def query(self, agent: Agent) -> object:
        return dict(agent.query("orders", filter=PAID, group=["createdAt:month"], aggregates=REVENUE))


class RevenueByCity(Task):
    """Paid revenue by the buyer's city (a join)"""

    script = f"""{PAGER}city = {{c["id"]: c["attributes"]["CITY"] for c in every("contacts", "id", "{CITY}")}}
n = {{}}
for o in every("orders", "contact_id", "status", "amount"):
    if o["status"] == "paid":
        n[city[o["contact_id"]]] = n.get(city[o["contact_id"]], 0) + o["amount"]
n"""

    def truth(self, brevo: BrevoSimulator) -> object:
        orders = paid(brevo.orders.values())
        return totals((brevo.contacts[order["contact_id"]].attributes["CITY"], order["amount"]) for order in orders)

    def plain(self, agent: Agent) -> object:
        cities = {contact["id"]: contact["attributes"]["CITY"] for contact in agent.every("contacts", "id", CITY)}
        orders = paid(agent.every("orders", "contact_id", "status", "amount"))
        return totals((cities[order["contact_id"]], order["amount"]) for order in orders)

    def query(self, agent: Agent) -> object:
        return dict(agent.query("orders", filter=PAID, group=[f"contact.{CITY}"], aggregates=REVENUE))


class PriceByBrand(Task):
    """Mean price of each brand's products"""

    script = f"""{PAGER}n = {{}}
for p in every("products", "brand", "price"):
    n.setdefault(p["brand"], []).append(p["price"])
{{brand: sum(prices) / len(prices) for brand, prices in n.items()}}"""

    def truth(self, brevo: BrevoSimulator) -> object:
        return self._means(list(brevo.products.values()))

    def plain(self, agent: Agent) -> object:
        return self._means(list(agent.every("products", "brand", "price")))

    def query(self, agent: Agent) -> object:
        return dict(agent.query("products", group=["brand"], aggregates=[{"fn": "mean", "field": "price"}]))

    def _means(self, products: list[Json]) -> dict[str, float]:
        return {
            brand: mean(p["price"] for p in products if p["brand"] == brand) for brand in {p["brand"] for p in products}
        }


class MedianSpend(Task):
    """The median of what contacts have spent"""

    script = f"""{PAGER}n = sorted(c["attributes"]["TOTAL_SPENT"] for c in every("contacts", "{SPENT}"))
(n[len(n) // 2] + n[(len(n) - 1) // 2]) / 2"""

    def truth(self, brevo: BrevoSimulator) -> object:
        return median(contact.attributes["TOTAL_SPENT"] for contact in brevo.contacts.values())

    def plain(self, agent: Agent) -> object:
        return median(found["TOTAL_SPENT"] for found in attributes(agent, SPENT))

    def query(self, agent: Agent) -> object:
        return agent.query("contacts", aggregates=[{"fn": "median", "field": SPENT}])[0][0]


class Regulars(Task):
    """How many have ordered three times or more?"""

    script = f"""{PAGER}n = {{}}
for o in every("orders", "contact_id"):
    n[o["contact_id"]] = n.get(o["contact_id"], 0) + 1
sum(1 for count in n.values() if count >= 3)"""

    def truth(self, brevo: BrevoSimulator) -> object:
        return sum(count >= 3 for count in Counter(order["contact_id"] for order in brevo.orders.values()).values())

    def plain(self, agent: Agent) -> object:
        counts = Counter(order["contact_id"] for order in agent.every("orders", "contact_id"))
        return sum(count >= 3 for count in counts.values())

    def query(self, agent: Agent) -> object:
        often = [{"field": "count", "op": "gte", "value": 3}]
        return agent.call("brevo_query", object="orders", group=["contact_id"], having=often, limit=1)["groups"]


class InLyon(Task):
    """How many contacts are in Lyon?"""

    kind = "Brevo answers it itself"
    ask = {"limit": 1, "fields": ["id"], "filter": 'equals(CITY,"Lyon")'}
    script = f'brevo_read(action="contacts.list", input={ask})["data"]["count"]'

    def truth(self, brevo: BrevoSimulator) -> object:
        return sum(contact.attributes["CITY"] == "Lyon" for contact in brevo.contacts.values())

    def plain(self, agent: Agent) -> object:
        return agent.read("contacts.list", **self.ask)["count"]

    def query(self, agent: Agent) -> object:
        return agent.query("contacts", filter=[{"field": CITY, "value": "Lyon"}], aggregates=COUNT)[0][0]


QUESTIONS = [task() for task in Task.__subclasses__()]
