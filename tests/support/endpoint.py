"""An HTTP destination that keeps each record by its id, and honours idempotency keys."""

import json
from decimal import Decimal

import httpx


class Endpoint:
    def __init__(self, world):
        self.records = {}
        self.requests = []
        self.received = []  # Every record of every batch that was stored.
        self.answers = []  # Given, in turn, instead of storing. None lets a request through.
        self.refuses = lambda record: False
        self.refusal_status = 422
        self._keys = set()
        world.hosts["crm.test"] = self.handle
        world.config["connections"]["hook"] = {"type": "http", "url": "https://crm.test/records"}

    def handle(self, request):
        self.requests.append(request)
        if self.answers and (answer := self.answers.pop(0)):
            return answer
        records = json.loads(request.content, parse_float=Decimal)["records"]
        if any(map(self.refuses, records)):
            return httpx.Response(self.refusal_status, json={"refused": request.content.decode()})
        if (key := request.headers["idempotency-key"]) not in self._keys:
            self._keys.add(key)
            self.received += records
            self.records |= {str(record["id"]): record for record in records}
        return httpx.Response(204)

    def column(self, name):
        return {key: record.get(name) for key, record in self.records.items()}
