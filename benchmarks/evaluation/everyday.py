"""A marketer's everyday questions. Each must be answered within a few calls and a small context."""

from benchmarks.evaluation.questions import PAID, Task, paid, totals
from benchmarks.evaluation.shop import Agent
from syncward.sandbox.brevo import BrevoSimulator
from tests.support.world import EMAIL, World

MOST_CALLS = 6
MOST_BYTES = 10_000

PRODUCT = "Product 7"


class WhoBought(Task):
    """Who bought Product 7?"""

    kind = "everyday"

    def truth(self, brevo: BrevoSimulator) -> object:
        [product_id] = [key for key, product in brevo.products.items() if product["name"] == PRODUCT]
        orders = [
            order
            for order in brevo.orders.values()
            if any(line["productId"] == product_id for line in order["products"])
        ]
        assert orders
        return sorted({brevo.contacts[order["contact_id"]].email or "" for order in orders})

    def query(self, agent: Agent) -> object:
        rows = agent.query("order_lines", filter=[{"field": "name", "value": PRODUCT}], group=["email"])
        return sorted(email for email, _ in rows)


class RevenueByProduct(Task):
    """Paid revenue by product"""

    kind = "everyday"

    def truth(self, brevo: BrevoSimulator) -> object:
        lines = [line for order in paid(brevo.orders.values()) for line in order["products"]]
        return totals((line["productId"], line["price"] * line["quantity"]) for line in lines)

    def query(self, agent: Agent) -> object:
        revenue = [{"fn": "sum", "field": "revenue"}]
        rows = agent.query("order_lines", filter=PAID, group=["productId", "name"], aggregates=revenue)
        return {product_id: amount for product_id, _, amount in rows}


class OnePerson(Task):
    """All that is held on one person"""

    kind = "everyday"

    def prepare(self, world: World) -> None:
        self._buyer = world.brevo.contacts[world.brevo.orders["0"]["contact_id"]]
        self._proposal = world.propose("email.send", EMAIL | {"to": [{"email": self._buyer.email}]})
        world.call("proposals_cancel", proposal_id=self._proposal)

    def truth(self, brevo: BrevoSimulator) -> object:
        orders = [order["id"] for order in brevo.orders.values() if order["contact_id"] == self._buyer.id]
        return [self._buyer.attributes["LASTNAME"], *orders, self._proposal]

    def plain(self, agent: Agent) -> object:
        data = agent.read("privacy.export", email=self._buyer.email)
        assert data["complete"]
        orders = [order["id"] for order in data["orders"]]
        proposals = [found["proposal_id"] for found in data["proposals"]]
        return [data["contact"]["attributes"]["LASTNAME"], *orders, *proposals]


EVERYDAY = [WhoBought(), RevenueByProduct(), OnePerson()]
