import httpx
import pytest
from openapi_core.validation.request.exceptions import RequestValidationError

from tests.support.specs import validate_all_brevo_requests, validate_brevo_request
from tests.support.world import EMAIL, SMS, customer, customers


def test_the_description_can_refuse_a_request():
    url, headers = "https://brevo.test/v3/contacts", {"api-key": "key"}
    with pytest.raises(RequestValidationError):
        validate_brevo_request(httpx.Request("POST", url, json={"listIds": "2"}, headers=headers))


def test_every_route_of_a_contact_sync_is_valid(world):
    checked = validate_all_brevo_requests(world)
    world.sync["on_missing"] = "delete"
    world.export(customers(110))
    world.run()
    world.brevo.unsubscribe("person110@example.com")
    world.brevo.add_contact("person201@example.com", {"FIRSTNAME": "Name201", "CITY": "Lyon"})
    changed = [row | {"City": "Nice"} for row in customers(102, start=7)]
    world.export([*customers(5), customer(6, Email="new@example.com"), *changed, customer(200), customer(201)])
    assert world.counts() == {"insert": 1, "update": 104, "delete": 2, "unchanged": 5}
    routes = {
        "POST /contacts/import",
        "GET /contacts/folders",
        "POST /contacts/lists",
        "DELETE /contacts/lists/4",
        "POST /contacts/lists/2/contacts/add",
        "POST /contacts",
        "PUT /contacts/6",
        "DELETE /contacts/109",
    }
    assert routes | {"POST /contacts/lists/2/contacts/remove", "GET /contacts"} <= set(checked)
    assert len(checked) == len(world.brevo.requests)


def test_the_first_actions_are_valid(world):
    checked = validate_all_brevo_requests(world)
    world.approved("contacts.upsert", {"email": "mira@example.com", "attributes": {"VIP": True}, "listIds": [2]})
    world.approved("email.send", EMAIL)
    world.approved("sms.send", SMS)
    assert len(world.call("brevo_apply")["applied"]) == 3
    world.call("brevo_read", action="contacts.get", input={"identifier": "mira@example.com"})
    world.call("brevo_read", action="contacts.list", input={"limit": 10, "sort": "asc"})
    assert {"POST /contacts", "POST /smtp/email", "GET /contacts", "GET /contacts/mira@example.com"} <= set(checked)
