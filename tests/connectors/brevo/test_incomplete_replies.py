"""An empty or cut reply is an error, never "no such record"."""

import httpx
import pytest

from syncward.core.clock import Budget
from syncward.core.errors import Fault
from tests.support.world import customer, refusal_of

NOT_WHOLE = [b"", b"null", b"[]", b'{"id": 1, "ema', b'{"message": "ok"}']


def answering(world, content, status=200):
    world.on_request = lambda request, carry_out: httpx.Response(status, content=content)
    return world.services().client("brevo", Budget(world.clock))


@pytest.mark.parametrize("path", ["/contacts/7", "/contacts/lists/2", "/processes/3", "/account", "/products/tea"])
def test_one_record_is_whole_or_an_error(world, path):
    for content, status in [*((content, 200) for content in NOT_WHOLE), (b"{}", 200), (b"", 204), (b"", 400)]:
        error = refusal_of(answering(world, content, status).find, path)
        assert (error.fault, error.reason) == (Fault.CONNECTION, "no_answer"), content


@pytest.mark.parametrize("name", ["contacts", "products", "orders", "processes"])
def test_a_listing_is_whole_or_an_error(world, name):
    for content in [*NOT_WHOLE, b'{"count": 3}', b'{"count": 1, "%s": [{}]}' % name.encode()]:
        assert refusal_of(answering(world, content).get, f"/{name}").reason == "no_answer", content


def test_an_empty_listing_may_leave_out_what_brevos_description_does_not_require(world):
    assert answering(world, b"{}").get("/contacts/lists") == {}
    assert answering(world, b'{"count": 0}').get("/contacts") == {"count": 0}
    assert answering(world, b'{"count": 3}').get("/contacts", offset=3) == {"count": 3}
    assert refusal_of(answering(world, b"{}").get, "/contacts").reason == "no_answer"


@pytest.mark.parametrize("path", ["/contacts", "/contacts/import", "/contacts/lists/2/contacts/add"])
def test_a_write_whose_reply_is_needed_and_empty_is_in_doubt(world, path):
    assert refusal_of(answering(world, b"", 201).send, "POST", path, {}).fault is Fault.IN_DOUBT


def test_an_empty_lookup_does_not_make_a_contact_look_deleted(world):
    def empty_lookups(request, carry_out):
        return httpx.Response(200) if request.url.path == "/v3/contacts/1" else carry_out()

    world.export([customer(1)])
    world.counts()
    world.export([customer(1, Consent="withdrawn")])
    world.on_request = empty_lookups
    assert "empty or incomplete" in world.run().error
    world.on_request = None
    world.counts()
    assert world.contact(1).email_blacklisted
