"""Updates go by import, which matches by address and names a list. None may undo what someone did in Brevo."""

import httpx
import pytest

from syncward.core.clock import MINUTE
from tests.support.world import crashing, customer, customers

COUNT = 150


@pytest.fixture
def loaded(world):
    world.export(customers(COUNT))
    world.run()
    world.export([row | {"City": "Nice"} for row in customers(COUNT)])
    return world


def delete(world, number=7):
    world.brevo.remove_contact(f"person{number}@example.com")


def readdress(world):
    world.brevo.edit_contact("person7@example.com", EMAIL="own.choice@example.com")


def take_off_the_list(world):
    world.contact(7).list_ids.discard(2)


def unsubscribe(world):
    world.brevo.unsubscribe("person7@example.com")


def standing(world):
    """Who is a contact, on which lists, and whether they can be mailed."""
    return {(c.id, c.email, frozenset(c.list_ids), c.email_blacklisted) for c in world.brevo.contacts.values()}


def cities(world):
    return {contact.attributes["CITY"] for contact in world.brevo.contacts.values()}


def imports(writes):
    return [write.body for write in writes if write.path == "/contacts/import"]


def test_the_simulator_has_no_batch_call(world):
    request = httpx.Request("POST", "https://brevo.test/v3/contacts/batch", headers={"api-key": "sandbox-key"}, json={})
    assert world.brevo.handle(request).is_client_error


@pytest.mark.parametrize("act", [delete, readdress, take_off_the_list, unsubscribe])
@pytest.mark.parametrize("when", ["before the run", "while the import waits"])
def test_an_update_undoes_nothing_that_was_done_in_brevo(loaded, act, when):
    expected = []

    def happen():
        act(loaded)
        expected.append(standing(loaded))

    happen() if when == "before the run" else loaded.at_write(2, happen)
    with loaded.watching() as writes:
        assert "failed" not in loaded.counts()
    assert (standing(loaded), cities(loaded), set(loaded.brevo.lists)) == (expected[0], {"Nice"}, {2, 3})
    assert [body["listIds"] for body in imports(writes)] == [[4]]  # Not a list of the shop's, which has automations.


def test_someone_deleted_between_two_batches_is_not_in_the_second_import(world):
    world.sync["batch_size"] = COUNT
    world.export(customers(2 * COUNT))
    world.run()
    world.export([row | {"City": "Nice"} for row in customers(2 * COUNT)])

    def one_leaves_and_one_comes():
        delete(world, 200)
        world.brevo.add_contact("other@example.com", {"CITY": "Nice"})

    world.at_write(3, one_leaves_and_one_comes)
    with world.watching() as writes:
        assert world.counts() == {"update": 2 * COUNT - 1, "skipped": 1}
    assert "person200@" not in str(imports(writes))


@pytest.mark.parametrize("write", [1, 2, 3])
def test_after_a_crash_the_temporary_list_goes_and_so_does_a_contact_that_the_import_made_again(loaded, write):
    loaded.brevo.import_seconds = 2
    loaded.crash_at_write(write, after=write < 3)
    crashing(loaded.run)
    delete(loaded)
    expected = {(number, email, frozenset({2}), False) for number, email, _, _ in standing(loaded)}
    loaded.clock.advance(16 * MINUTE)
    loaded.counts()
    assert (standing(loaded), cities(loaded), set(loaded.brevo.lists)) == (expected, {"Nice"}, {2, 3})


def test_no_real_contact_is_deleted_if_brevo_ignores_the_filter_on_creation(loaded):
    def ignore_filter(request, carry_out):
        request.url = request.url.copy_remove_param("createdSince")
        return carry_out()

    take_off_the_list(loaded)
    loaded.on_request = ignore_filter
    assert (loaded.counts(), len(loaded.brevo.contacts)) == ({"update": COUNT}, COUNT)


def test_another_syncs_temporary_list_is_left_alone(loaded):
    loaded.crash_at_write(1)
    crashing(loaded.run)
    loaded.config["syncs"]["other"] = loaded.sync
    loaded.crash_at_write(1)
    crashing(loaded.run, "other")
    loaded.clock.advance(16 * MINUTE)
    loaded.counts("other")
    assert set(loaded.brevo.lists) == {2, 3, 4}


def test_opt_outs_are_sent_first_and_arrive_though_every_import_is_refused(loaded):
    rows = [row | {"City": "Nice"} for row in customers(COUNT - 3)]
    loaded.export([*rows, *(customer(number, Consent="withdrawn") for number in range(COUNT - 2, COUNT + 1))])
    loaded.brevo.fail("POST", "/contacts/import", status=503, times=99)
    with loaded.watching() as writes:
        assert loaded.run().outcome == "error"
    assert [write.body for write in writes[:3]] == [{"emailBlacklisted": True}] * 3
    assert sum(contact.email_blacklisted for contact in loaded.brevo.contacts.values()) == 3


def test_without_a_temporary_list_updates_go_one_by_one(loaded):
    loaded.brevo.fail("POST", "/contacts/lists", status=400)
    with loaded.watching() as writes:
        assert loaded.counts() == {"update": COUNT}
    assert (imports(writes), cities(loaded)) == ([], {"Nice"})


def test_an_address_changed_in_brevo_is_not_put_back_after_a_crash(world):
    world.export([customer(7)])
    world.run()
    readdress(world)
    world.export([customer(7, City="Nice")])
    world.crash_at_write(1, after=False)
    crashing(world.run)
    world.clock.advance(16 * MINUTE)
    assert (world.counts(), world.emails_in_brevo()) == ({"update": 1}, {"own.choice@example.com"})


def test_a_contact_that_the_import_made_again_is_not_deleted_once_it_has_opted_out(loaded):
    def on_request(request, carry_out):
        if request.url.path.endswith("/import"):
            delete(loaded)
        if request.method == "DELETE" and "/lists/" not in request.url.path:
            loaded.on_request = None
            unsubscribe(loaded)
            return httpx.Response(503)
        return carry_out()

    loaded.on_request = on_request
    loaded.run()
    loaded.counts()
    assert loaded.on_request is None
    assert (loaded.contact(7).email_blacklisted, set(loaded.brevo.lists)) == (True, {2, 3})
