"""Acme, in memory. It shares no code with the connector, so that a mistake is not made twice."""

import json
from collections.abc import Callable
from itertools import count
from typing import Any

import httpx

KEY = "acme-test-key"

Json = dict[str, Any]


class FakeAcme:
    def __init__(self, now: Callable[[], float]) -> None:
        self.now = now
        self.people: dict[str, Json] = {}
        self.notes: dict[str, Json] = {}  # By idempotency key.
        self.is_down = False
        self._numbers = count(1)

    def create(self, **values: object) -> Json:
        person_id = f"per_{next(self._numbers):06x}"
        self.people[person_id] = {"id": person_id, "lists": [], "blocked": False, "changed_at": self.now()} | values
        return self.people[person_id]

    def handle(self, request: httpx.Request) -> httpx.Response:
        if self.is_down:
            return httpx.Response(503)
        if request.headers.get("authorization") != f"Bearer {KEY}":
            return httpx.Response(401)
        body = json.loads(request.content or "{}")
        match request.method, request.url.path.split("/")[1:]:
            case "GET", ["account"]:
                return httpx.Response(200, json={"id": "acct_shop", "now": self.now()})
            case "GET", ["people"]:
                return self._list(request.url.params)
            case "POST", ["people"]:
                return self._save(None, body)
            case "PATCH", ["people", person_id] if person_id in self.people:
                return self._save(self.people[person_id], body)
            case "DELETE", ["people", person_id] if person_id in self.people:
                return httpx.Response(200, json=self.people.pop(person_id))
            case "POST", ["notes"] if self._owner_of(body["email"]):
                note = {"id": f"note_{len(self.notes) + 1}", "email": body["email"], "text": body["text"]}
                return httpx.Response(200, json=self.notes.setdefault(body["idempotency_key"], note))
        return httpx.Response(404)

    def _list(self, query: httpx.QueryParams) -> httpx.Response:
        matches = [
            person
            for person in self.people.values()
            if person["id"] > query.get("cursor", "")
            and person["changed_at"] >= float(query.get("changed_since", 0))
            and all(person[field] == query[field] for field in ("id", "email") if field in query)
        ]
        page = matches[: int(query.get("limit", 100))]
        next_cursor = page[-1]["id"] if len(page) < len(matches) else None
        return httpx.Response(200, json={"people": page, "next_cursor": next_cursor})

    def _save(self, person: Json | None, body: Json) -> httpx.Response:
        if self._owner_of(body["values"].get("email")) not in (None, person):
            return httpx.Response(409)
        person = person or self.create()
        person.update(body["values"], changed_at=self.now())
        person["lists"] = sorted({*person["lists"], *body["join"]} - {*body["leave"]})
        person["blocked"] |= body["block"]
        return httpx.Response(200, json=person)

    def _owner_of(self, email: str | None) -> Json | None:
        return next((person for person in self.people.values() if person["email"] == email), None)
