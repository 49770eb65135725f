"""What a long queue costs in the store. `pytest -s` shows the figures."""

from collections import Counter

from syncward.jobs.scheduler import tick
from syncward.proposals.decisions import Decision, decide
from tests.support.world import APPROVER


class MeteredStore:
    def __init__(self, store):
        self._store = store
        self.bytes_written = 0
        self.reads = Counter()

    def get(self, partition, key):
        self.reads[partition] += 1
        return self._store.get(partition, key)

    def query(self, partition, **bounds):
        self.reads[partition] += 1
        return self._store.query(partition, **bounds)

    def commit(self, writes):
        self._store.commit(writes)
        self.bytes_written += sum(len(write.row.body) for write in writes if write.row)


def propose_and_mail(world, count):
    ids = []
    for number in range(count):
        ids.append(world.propose(content={"email": f"p{number}@example.com"}))
        world.clock.advance(1)
        world.work()
    world.tick()
    return ids


def bytes_to_see_through(world, count):
    before = world.platform.store.bytes_written
    ids = propose_and_mail(world, count)
    services = world.services()
    for proposal in map(services.proposals.get, ids):
        decide(services.proposals, services.config, proposal.key, Decision(APPROVER, "approve", proposal.digest))
    applied = []
    while batch := world.call("brevo_apply")["applied"]:
        applied += [write["proposal_id"] for write in batch]
    assert applied == ids
    return world.platform.store.bytes_written - before


def test_the_bytes_written_grow_in_step_with_the_number_of_proposals(world):
    world.platform.store = MeteredStore(world.platform.store)
    few, many = bytes_to_see_through(world, 100), bytes_to_see_through(world, 400)
    print(f"Proposed, mailed, approved and applied: 100 wrote {few:,} bytes, and 400 wrote {many:,}.")
    assert many < 5 * few  # Rewriting the whole queue at each change would make it about 15.
    assert many < 5_000_000


def test_an_idle_tick_makes_no_more_reads_when_proposals_wait(world):
    store = world.platform.store = MeteredStore(world.platform.store)

    def reads_of_a_tick():
        store.reads.clear()
        assert tick(world.services()) == []
        return dict(store.reads)

    world.tick()  # The first makes the agenda.
    with_none = reads_of_a_tick()
    propose_and_mail(world, 60)
    assert reads_of_a_tick() == with_none
    assert with_none["queue"] == 1
