"""Queues that are longer than one row, and those that format 1 left behind."""

import json
from dataclasses import replace

import pytest

from syncward.core.clock import DAY
from syncward.platform.store import Row, Write
from syncward.proposals import queues
from syncward.proposals.repository import MAX_OPEN, Draft
from syncward.records.proposal import QueueRow
from tests.support.stores import FaultyStore, race
from tests.support.world import SMS, refusal_of

QUEUE = "connection:brevo"


@pytest.fixture(autouse=True)
def short_rows(monkeypatch):
    monkeypatch.setattr(queues, "ENTRIES_PER_ROW", 2)


def submit(world, text, target="brevo", approved=True, **more):
    content = SMS | {"content": str(text)}
    draft = Draft("connection", target, [target], "sms.send", content, "agent", approved_in_advance=approved, **more)
    return world.services().proposals.submit(draft)[0].key


def queued(world, name=QUEUE):
    stored = world.services().proposals.queues
    assert stored.all()[name] == stored.entries(name)
    return [entry.proposal_id for entry in stored.entries(name)]


def texts_sent(world):
    return [sms["content"] for sms in world.brevo.sms]


def test_the_order_holds_across_pages_that_empty_and_fill(each_world):
    world = each_world
    ids = [submit(world, number) for number in range(7)]
    for number in (0, 2, 3, 6):  # One of the header's, a whole page in the middle, and the last page.
        world.call("proposals_cancel", proposal_id=ids[number])
    assert submit(world, 5) == ids[5]
    ids.append(submit(world, 7))
    assert queued(world) == [ids[number] for number in (1, 4, 5, 7)]
    world.call("brevo_apply")
    assert texts_sent(world) == ["1", "4", "5", "7"]
    [header] = world.table.all(QueueRow)
    assert (header.entries, header.pages, header.entries_in_pages) == ([], [], 0)


def test_queues_with_like_names_keep_their_own_pages(each_world):
    targets = ("brevo", "brevo-eu", "brevo2")
    ids = {target: [submit(each_world, number, target) for number in range(5)] for target in targets}
    assert {target: queued(each_world, f"connection:{target}") for target in targets} == ids


def test_racing_proposals_are_queued_in_the_order_of_their_numbers(each_world):
    race(7, lambda number: submit(each_world, number))
    proposals = each_world.services().proposals
    assert [proposals.get(proposal_id).number for proposal_id in queued(each_world)] == list(range(1, 8))


@pytest.mark.parametrize("earlier", range(5))
def test_a_commit_that_arrives_late_goes_behind_what_was_stored_meanwhile(world, earlier):
    ids = [submit(world, number) for number in range(earlier)]
    store = world.platform.store = FaultyStore(world.platform.store)

    def overtaken(writes):
        del store.commit
        ids.append(submit(world, "quick"))
        store.commit(writes)

    store.commit = overtaken
    late = submit(world, "late")
    assert queued(world) == [*ids, late]


def test_the_head_is_found_when_its_page_goes_between_two_reads(world):
    ids = [submit(world, number) for number in range(5)]
    for proposal_id in ids[:3]:
        world.call("proposals_cancel", proposal_id=proposal_id)
    store = world.platform.store = FaultyStore(world.platform.store)
    get = store.get

    def get_after_a_cancel(partition, key):
        if "#" in key:
            store.get = get
            world.call("proposals_cancel", proposal_id=ids[3])
        return get(partition, key)

    store.get = get_after_a_cancel
    assert world.services().proposals.queues.head(QUEUE).proposal_id == ids[4]


def test_mail_dependents_and_expiry_reach_every_page(each_world):
    world = each_world
    ids = [submit(world, number, approved=False) for number in range(5)]
    submit(world, "dependent", approved=False, depends_on=ids[:1])
    world.work()
    assert world.tick() == []
    assert [mail["Subject"] for mail in world.mails()] == ["6 requests need your decision"]
    world.call("proposals_cancel", proposal_id=ids[0])
    assert queued(world) == ids[1:]
    world.tick(after=7 * DAY)
    assert queued(world) == []


def store_as_format_1(world, places):
    store = world.platform.store
    rows = store.query("queue", after=None, limit=100, descending=False)
    store.commit([Write("queue", row.key, row.stamp, None) for row in rows])
    body = {"format": 1, "key": QUEUE, "stamps": ["old"], "issued": len(places), "places": places}
    store.commit([Write("queue", QUEUE, None, Row(QUEUE, "old", json.dumps(body)))])


def test_a_full_queue_of_format_1_opens_without_a_write_and_goes_on_in_order(each_world):
    world = each_world
    ids = [submit(world, number, approved=number < 2) for number in range(4)]
    world.work()
    real = world.services().proposals.queues.entries(QUEUE)
    filler = [real[-1]._replace(proposal_id=f"prop_{number:023x}") for number in range(MAX_OPEN - len(real))]
    places = [*real[:3], *filler, real[3]]
    store_as_format_1(world, places)

    store = FaultyStore(world.platform.store)
    world.platform = replace(world.platform, store=store)
    assert world.services().proposals.queues.entries(QUEUE) == places
    assert len(world.call("proposals_list", status="approved")["proposals"]) == 2
    assert store.commits == 0
    assert world.tick() == []  # Nobody is mailed again.
    assert store.commits == 2  # The scheduler's agenda and its heartbeat.

    assert refusal_of(submit, world, "one too many").code == "queue_full"
    assert world.call("brevo_apply")["stopped"]["proposal_id"] == ids[2]
    assert texts_sent(world) == ["0", "1"]
    newer = [submit(world, "a"), submit(world, "b")]
    assert refusal_of(submit, world, "one too many").code == "queue_full"
    world.call("proposals_cancel", proposal_id=ids[3])
    assert queued(world) == [ids[2], *(entry.proposal_id for entry in filler), *newer]
