"""One approval changes many contacts, down the line that syncs use."""

import pytest

from syncward.core.clock import DAY, MINUTE
from syncward.records.selections import store_selection
from tests.support.stored import everything_stored
from tests.support.world import crashing, customer


def add_people(world, count):
    for number in range(1, count + 1):
        world.brevo.add_contact(f"person{number}@example.com", {"FIRSTNAME": f"Name{number}", "CITY": "Lyon"})


def select(world, numbers, connection="brevo"):
    services, ids = world.services(), [str(world.contact(number).id) for number in numbers]
    return store_selection(services.table, services.digests, connection, "agent", ids, "CITY is Lyon").key


def tag(world, numbers, **attributes):
    content = {"selection_id": select(world, numbers), "attributes": attributes or {"TAGS": "local"}}
    return world.propose("contacts.updateMany", content)


def tagged(world):
    return sum(contact.attributes.get("TAGS") == "local" for contact in world.brevo.contacts.values())


def result_of(world, proposal_id):
    world.decide(proposal_id)
    world.call("brevo_apply")
    world.tick()
    return world.proposal(proposal_id)["result"]


def test_a_selection_is_changed_in_a_few_requests_and_nobody_joins_a_list(each_world):
    world = each_world
    add_people(world, 300)
    world.brevo.edit_contact("person1@example.com", TAGS="local")
    proposal_id, lists, gone = tag(world, range(1, 251)), set(world.brevo.lists), world.contact(2).id
    world.brevo.remove_contact("person2@example.com")
    result = result_of(world, proposal_id)
    assert (result["updated"], result["unchanged"], result["failed"]) == (248, 1, 1)
    assert result["failures"] == [{"contact_id": str(gone), "reason": "no_such_contact"}]
    assert (tagged(world), len(world.brevo.contacts), set(world.brevo.lists)) == (249, 299, lists)
    assert not any(contact.list_ids for contact in world.brevo.contacts.values())
    assert len(world.writes) < 5


def test_the_page_says_how_many_how_they_were_chosen_and_who_some_are(world):
    add_people(world, 8)
    page = world.browser.get(world.link(tag(world, range(1, 9), CITY="Nice", TIER="gold"))).text
    for shown in ("of 8 contacts", "CITY is Lyon", "Name1 (person1@example.com): CITY", "Nice", "Gold", "3 more"):
        assert shown in page


def test_each_row_has_its_own_result_and_none_undoes_an_opt_out(world):
    add_people(world, 5)
    world.brevo.unsubscribe("person4@example.com")
    changes = [{"CITY": ""}, {"TOTAL_SPENT": "lots"}, {"EMAIL": "new3@example.com"}, {"EMAIL": "new4@example.com"}]
    rows = [{"email": f"person{number}@example.com", "attributes": one} for number, one in enumerate(changes, 1)]
    rows.append({"email": "nobody@example.com", "attributes": {"CITY": "Nice"}})
    result = result_of(world, world.propose("contacts.updateMany", {"rows": rows}))
    reasons = [(failure["row"], failure["reason"]) for failure in result["failures"]]
    assert (result["updated"], reasons) == (2, [(2, "invalid_number"), (4, "opted_out"), (5, "no_such_contact")])
    assert "CITY" not in world.contact(1).attributes and world.brevo.contact("new3@example.com")
    assert world.contact(4).email_blacklisted and len(world.brevo.contacts) == 5


def test_many_failures_can_all_be_read(world):
    rows = [{"email": f"nobody{number}@example.com", "attributes": {"CITY": "Nice"}} for number in range(70)]
    proposal_id = world.propose("contacts.updateMany", {"rows": rows})
    first = result_of(world, proposal_id)
    rest = world.call("proposals_get", proposal_id=proposal_id, failures_after=50)["result"]
    assert [failure["row"] for failure in first["failures"] + rest["failures"]] == list(range(1, 71))


def test_policy_does_not_approve_new_addresses_in_bulk(world):
    world.config["connections"]["brevo"]["auto_approve"] = ["contacts.updateMany"]
    for attributes, status in (({"CITY": "Nice"}, "approved"), ({"EMAIL": "new@example.com"}, "pending")):
        content = {"rows": [{"email": "person1@example.com", "attributes": attributes}]}
        assert world.proposal(world.propose("contacts.updateMany", content))["status"] == status


def test_a_selection_joins_a_list_without_those_who_said_no_and_leaves_it_again(world):
    add_people(world, 4)
    world.brevo.unsubscribe("person1@example.com")
    world.sync["start"] = "now"  # So the withdrawal is remembered, and not sent.
    world.export([customer(2, Consent="withdrawn")])
    world.clock.advance(10)
    world.run()
    content = {"listId": 3, "selection_id": select(world, range(1, 5))}
    result = result_of(world, world.propose("lists.addMembers", content))
    assert (result["updated"], result["skipped"]) == (2, {"opted_out": 2})
    assert [world.contact(number).list_ids for number in range(1, 5)] == [set(), set(), {3}, {3}]
    assert result_of(world, world.propose("lists.removeMembers", content))["updated"] == 2
    assert not any(contact.list_ids for contact in world.brevo.contacts.values())


@pytest.mark.parametrize("write", [1, 2, 3, 5])
def test_after_a_crash_the_worker_finishes_it_and_clears_the_temporary_list(world, monkeypatch, write):
    for module in ("records.selections", "jobs.bulk_edits"):
        monkeypatch.setattr(f"syncward.{module}.IDS_PER_PART", 100)
    add_people(world, 200)
    proposal_id, lists = tag(world, range(1, 201)), set(world.brevo.lists)
    world.decide(proposal_id)
    world.crash_at_write(write)
    crashing(world.call, "brevo_apply")
    for _ in range(3):
        world.tick(after=2 * MINUTE)
    assert (world.proposal(proposal_id)["status"], tagged(world), set(world.brevo.lists)) == ("applied", 200, lists)
    assert sum(write.path.endswith("/import") for write in world.writes) == 2


def test_an_edit_that_outlasts_its_call_is_finished_unasked_and_counted_once(world):
    add_people(world, 60)
    proposal_id = tag(world, range(1, 61))
    world.decide(proposal_id)
    world.on_request = lambda request, carry_out: (world.clock.advance(1), carry_out())[1]
    assert world.call("brevo_apply")["stopped"]["reason"] == "out_of_time"
    world.tick(after=2 * MINUTE)
    result = world.proposal(proposal_id)["result"]
    assert (tagged(world), result["updated"] + result["unchanged"], result["failed"]) == (60, 60, 0)


@pytest.mark.parametrize("attributes", [{"NO_SUCH": "a"}, {"TOTAL_SPENT": "lots"}])
def test_a_value_that_no_contact_can_take_is_warned_of_and_fails_the_edit_with_nothing_written(world, attributes):
    add_people(world, 2)
    proposal_id = tag(world, [1, 2], **attributes)
    assert "will fail" in world.browser.get(world.link(proposal_id)).text
    world.decide(proposal_id)
    assert (world.call("brevo_apply")["stopped"]["status"], world.writes) == ("failed", [])


def test_a_selection_is_good_for_a_day_or_while_a_proposal_names_it_and_only_on_its_connection(world):
    add_people(world, 2)
    proposal_id = tag(world, [1])
    content = {"selection_id": select(world, [2]), "attributes": {"TAGS": "local"}}
    elsewhere = content | {"selection_id": select(world, [2], "other")}
    empty = content | {"selection_id": select(world, [])}
    for wrong, code in ((elsewhere, "not_found"), (empty, "invalid_input")):
        assert world.refusal("brevo_propose", action="contacts.updateMany", input=wrong).code == code
    world.clock.advance(3 * DAY)
    assert world.refusal("brevo_propose", action="contacts.updateMany", input=content).code == "selection_expired"
    assert result_of(world, proposal_id)["updated"] == 1
    assert b"person1" not in everything_stored(world.platform) and b"Lyon" not in everything_stored(world.platform)
