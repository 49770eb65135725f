"""No bad file can blocklist a shop's customers, or give their contacts to strangers."""

import re

import pytest

from syncward.core.clock import DAY
from tests.support.world import Crash, customer, customers


def withdrawing(rows, count):
    return [row | {"Consent": "withdrawn"} for row in rows[:count]] + rows[count:]


def moving(rows, count):
    return [row | {"Email": f"other{row['id']}@example.com", "Name": "Other"} for row in rows[:count]] + rows[count:]


def blocklisted(world):
    return sum(contact.email_blacklisted for contact in world.brevo.contacts.values())


def listed(world):
    return sum(2 in contact.list_ids for contact in world.brevo.contacts.values())


@pytest.fixture(params=[30, 5000], ids=["small batches", "one batch"])
def shop(world, request):
    world.sync["batch_size"] = request.param
    world.export(customers(200))
    world.run()
    return world


def hold_withdrawals(shop, count=200):
    shop.export(withdrawing(customers(200), count))
    shop.run()
    return shop.status()["held_blocklistings"]["proposal_id"]


def test_a_broken_consent_column_blocklists_nobody_until_a_person_decides(shop):
    proposal = hold_withdrawals(shop)
    assert (blocklisted(shop), listed(shop), shop.status()["health"]) == (0, 0, "held")
    shop.tick(after=400 * DAY)
    page = shop.browser.get(f"/approvals/{proposal}")
    assert (page.status_code, shop.proposal(proposal)["status"]) == (200, "pending")


def test_approved_blocklistings_are_sent_unasked(shop):
    proposal = hold_withdrawals(shop, 50)
    page = shop.browser.get(shop.link(proposal)).text
    assert "blocklist 50 of its 200" in page and "automations" in page and "It expires" not in page
    shop.decide(proposal)
    shop.work()
    assert (blocklisted(shop), shop.status()["health"]) == (50, "ok")


def test_the_question_is_withdrawn_when_the_source_recovers_and_everyone_joins_again(shop):
    proposal = hold_withdrawals(shop)
    shop.export(withdrawing(customers(200), 3))
    shop.run()
    assert (shop.proposal(proposal)["status"], shop.status()["health"]) == ("cancelled", "ok")
    assert (blocklisted(shop), listed(shop)) == (3, 197)


def test_a_waiting_withdrawal_is_not_lost_if_the_source_recovers_only_for_a_run_that_crashes(shop):
    def crash_at_the_lookup(request, carry_out):
        if re.search(r"/contacts(/\d+)?$", request.url.path):
            raise Crash
        return carry_out()

    hold_withdrawals(shop)
    shop.export(customers(200))
    shop.on_request = crash_at_the_lookup
    with pytest.raises(Crash):
        shop.run()
    shop.on_request = None
    shop.clock.advance(3600)
    shop.decide(hold_withdrawals(shop))
    shop.work()
    assert blocklisted(shop) == 200


def test_after_a_rejection_they_stay_off_the_list_and_nobody_is_asked_again(shop):
    shop.decide(hold_withdrawals(shop, 50), "reject")
    for _ in range(2):
        shop.clock.advance(2 * DAY)
        shop.run()
        assert (blocklisted(shop), listed(shop), shop.status()["health"]) == (0, 150, "ok")


def test_blocklistings_are_counted_over_a_rolling_day(shop):
    shop.export(withdrawing(customers(200), 15))
    summary = shop.run()
    assert (summary.counts.update, summary.counts.unchanged, summary.effects["blocklistings"]) == (15, 185, 15)
    hold_withdrawals(shop, 25)
    assert (blocklisted(shop), shop.status()["held_blocklistings"]["count"]) == (15, 10)


def test_a_few_withdrawals_in_a_small_shop_do_not_wait(world):
    for count in (0, 10):
        world.export(withdrawing(customers(12), count))
        world.run()
    assert (blocklisted(world), world.status()["health"]) == (10, "ok")


def test_the_same_ids_with_other_people_change_nothing_until_a_person_decides(shop):
    rows = moving(customers(200), 50)
    rows[-1]["City"] = "Nice"
    shop.export(rows)
    summary = shop.run()
    assert (summary.counts.update, summary.counts.skipped, summary.skipped_because) == (1, 50, {"held": 50})
    assert shop.contact(1).attributes["FIRSTNAME"] == "Name1"
    assert "waits for a person" in shop.call("syncs_explain", sync="customers", key=1)["why"]
    shop.decide(shop.status()["held_address_changes"]["proposal_id"])
    shop.work()
    assert (shop.contact(1), shop.brevo.contact("other1@example.com").attributes["FIRSTNAME"]) == (None, "Other")
    assert (len(shop.brevo.contacts), shop.status()["health"]) == (200, "ok")


def test_a_withdrawal_by_a_stranger_with_the_same_id_waits_with_the_new_address(shop):
    shop.export(withdrawing(moving(customers(200), 50), 2))
    shop.run()
    assert (blocklisted(shop), listed(shop)) == (0, 200)


def test_a_plan_counts_blocklistings_apart_and_cannot_pass_the_guard(shop):
    shop.export(withdrawing(customers(200), 28))
    plan = shop.plan()
    assert (plan["effects"], plan["held"]) == ({"blocklistings": 28}, {"blocklistings": 28})
    shop.call("syncs_apply", plan_id=plan["plan_id"])
    assert (blocklisted(shop), listed(shop), shop.status()["held_blocklistings"]["count"]) == (0, 172, 28)


def test_a_plan_under_the_guard_sends_its_blocklistings_and_new_addresses(shop):
    rows = withdrawing(customers(200), 15)
    shop.export(rows[:100] + moving(rows[100:], 5))
    shop.call("syncs_apply", plan_id=shop.plan()["plan_id"])
    assert (blocklisted(shop), shop.contact(101), shop.status()["health"]) == (15, None, "ok")


def test_an_agent_cannot_loosen_a_guard(world):
    refusal = world.refusal("syncs_dryRun", definition=world.sync | {"guard": {"floor": 11}})
    assert "guard.floor" in refusal.message


def test_leaving_a_list_never_waits_and_past_the_share_the_operators_are_told(shop):
    shop.export([row | {"Consent": "no"} for row in customers(199)] + [customer(200)])
    assert (shop.run().effects, listed(shop)) == ({"list_exits": 199}, 1)
    shop.tick()
    shop.tick()
    assert [mail["Subject"].endswith("have left the list of customers") for mail in shop.mails()] == [True]


def test_a_campaigns_page_warns_of_blocklistings_that_wait(shop):
    hold_withdrawals(shop, 50)
    draft = {
        "name": "News",
        "subject": "News",
        "sender": {"email": "shop@shop.example"},
        "htmlContent": "<p>Our news</p>",
    }
    shop.approved("campaigns.create", draft | {"recipients": {"listIds": [2]}})
    shop.call("brevo_apply")
    send = shop.propose("campaigns.send", {"campaignId": max(shop.brevo.campaigns)})
    assert "50 people have said no" in shop.browser.get(shop.link(send)).text


@pytest.mark.parametrize("count", [2, 3])
def test_customers_who_swap_addresses_settle_and_consent_stays_with_the_mailbox(world, count):
    world.export(customers(count))
    world.run()
    world.brevo.unsubscribe("person1@example.com")
    world.export([customer(n, Email=f"person{n % count + 1}@example.com") for n in range(1, count + 1)])
    assert world.counts() == {"update": count}
    assert (world.contact(1).attributes["FIRSTNAME"], world.contact(1).email_blacklisted) == (f"Name{count}", True)
    assert (blocklisted(world), len(world.brevo.contacts)) == (1, count)


def test_a_chain_of_new_addresses_settles_in_one_run(shop):
    chain = [customer(n, Email=f"person{n + 1}@example.com") for n in range(1, 12)]
    shop.export([*chain, customer(12, Email="last@example.com"), *customers(188, start=13)])
    assert shop.counts() == {"update": 12, "unchanged": 188}
    assert (shop.contact(1), shop.contact(12).attributes["FIRSTNAME"]) == (None, "Name11")


@pytest.mark.parametrize(("spoil", "held"), [(withdrawing, "held_blocklistings"), (moving, "held_address_changes")])
def test_rows_that_have_no_contact_do_not_raise_the_limit(world, spoil, held):
    rows = customers(30) + [row | {"Consent": "no"} for row in customers(470, 31)]
    world.export(rows)
    world.run()
    world.export(spoil(rows, 500))
    world.run()
    assert (world.status()[held]["count"], blocklisted(world), bool(world.contact(1))) == (30, 0, True)


def test_withdrawals_that_outlive_a_rejected_fault_are_sent(shop):
    shop.decide(hold_withdrawals(shop), "reject")
    shop.run()
    shop.export(withdrawing(customers(200), 3))
    shop.run()
    assert (blocklisted(shop), listed(shop), shop.status()["health"]) == (3, 197, "ok")


@pytest.mark.parametrize("word", ["withdrawn", "no"])
def test_after_a_rejected_address_a_no_still_leaves_the_list_until_the_source_is_mended(shop, word):
    rows = moving(customers(200), 50)
    shop.export(rows)
    shop.run()
    shop.decide(shop.status()["held_address_changes"]["proposal_id"], "reject")
    shop.run()
    shop.export([rows[0] | {"Consent": word}, *rows[1:]])
    shop.run()
    assert (shop.contact(1).list_ids, blocklisted(shop), shop.contact(1).attributes["FIRSTNAME"]) == (set(), 0, "Name1")
    shop.export(customers(200))
    shop.run()
    assert listed(shop) == 200


def test_a_chain_of_addresses_across_batches_settles_in_one_run_and_is_counted_once(shop):
    shop.sync["batch_size"] = 5
    chain = [customer(number, Email=f"person{number + 1}@example.com") for number in range(1, 12)]
    shop.export([*chain, customer(12, Email="last@example.com"), *customers(188, 13)])
    shop.run()
    assert [shop.contact(number + 1).attributes["FIRSTNAME"] for number in range(1, 12)] == [r["Name"] for r in chain]
    assert shop.status()["health"] == "ok"


@pytest.mark.parametrize("first", [customer(1, Consent="withdrawn"), customer(1, City="Bad"), customer(9999)])
def test_nothing_of_a_file_that_is_overwritten_during_the_run_is_sent_afterwards(world, first):
    good, pages = customers(2100), []
    world.export(good)
    world.run()
    world.export([first, *good[1:]])

    def overwrite_once(summary):
        if not pages:
            world.export(good)
        pages.append(summary)

    with world.watching() as writes:
        assert world.counts(on_progress=overwrite_once) == {"unchanged": 2100}
    assert not writes
