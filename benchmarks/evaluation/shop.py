"""A made-up shop in the Brevo simulator, and an agent whose every call is counted."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import orjson

from syncward.core.callers import PERMISSIONS, Caller
from syncward.sandbox.brevo import BrevoSimulator
from tests.support.world import World

Json = dict[str, Any]

CITIES = ("Paris", "Lyon", "Marseille", "Toulouse", "Nice", "Nantes", "Lille", "Rennes")
BRANDS = ("Arvo", "Belin", "Corda", "Dune")
ADMIN = Caller("second-agent", list(PERMISSIONS))


def stock(brevo: BrevoSimulator, contacts: int) -> None:
    """With an order for every four contacts, and a product for every ten."""
    chance = random.Random(9)
    for number, cents in enumerate(chance.sample(range(500_000), contacts)):
        attributes = {
            "FIRSTNAME": f"First{number % 977}",
            "LASTNAME": f"Last{number}",
            "CITY": chance.choices(CITIES, range(8, 0, -1))[0],
            "TOTAL_SPENT": cents / 100,
            "TOTAL_ORDERS": chance.randrange(12),
        }
        lists = [2] if chance.random() < 0.7 else []
        brevo.add_contact(f"customer{number}@example.com", attributes, lists, chance.random() < 0.06)
    for number in range(contacts // 4):
        at = (datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=chance.randrange(500_000))).isoformat()
        brevo.orders[str(number)] = {
            "id": str(number),
            "createdAt": at,
            "updatedAt": at,
            "status": chance.choices(("paid", "refunded"), (19, 1))[0],
            "amount": chance.randrange(500, 20_000) / 100,
            "contact_id": chance.randint(1, contacts),
            "products": [{"productId": str(number % 97), "quantity": 1, "price": 5}],
        }
    for number in range(contacts // 10):
        product = {"name": f"Product {number}", "brand": chance.choice(BRANDS), "price": chance.randrange(3, 90)}
        brevo.products[str(number)] = {"id": str(number)} | product


@dataclass
class Cost:
    calls: int = 0
    requests: int = 0
    bytes: int = 0


class Agent:
    """Its context holds what it writes and what it is answered, both as compact JSON."""

    def __init__(self, world: World) -> None:
        self._world = world
        self.cost = Cost()

    def call(self, tool: str, **arguments: Any) -> Json:
        before = len(self._world.brevo.requests)
        result: Json = self._world.call(tool, ADMIN, **arguments)
        self.cost.calls += 1
        self.cost.requests += len(self._world.brevo.requests) - before
        self.cost.bytes += len(orjson.dumps([tool, arguments, result]))
        return result

    def read(self, action: str, **content: Any) -> Any:
        return self.call("brevo_read", action=action, input=content)["data"]

    def every(self, kind: str, *fields: str, **filters: Any) -> Iterator[Json]:
        """The largest pages, with only the fields that the answer needs."""
        content: Json | None = {"limit": 100 if kind == "orders" else 1000, "fields": list(fields)} | filters
        while content:
            page = self.call("brevo_read", action=f"{kind}.list", input=content)
            yield from page["data"][kind]
            content = page.get("next_input")

    def query(self, kind: str, **arguments: Any) -> list[tuple[Any, ...]]:
        result = self.call("brevo_query", object=kind, **arguments)
        assert result["complete"], result["next"]
        return [tuple(row.values()) for row in result["rows"]]

    def script(self, code: str) -> Any:
        return self.call("admin_runCode", code=code)["value"]
