import hashlib
import math
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from syncward.core.clock import DAY, HOUR
from syncward.core.digests import Digests
from syncward.core.errors import Refusal, StoreUnavailable
from syncward.platform.ports import Platform
from syncward.records.cursor import Cursor, Segment
from syncward.records.entries import NO_ADDRESS, UNKNOWN_NUMBER, Entry, IllegalTransition, Presence, State, Transition
from syncward.records.ledger import Ledger
from syncward.records.packed import PackedRows
from syncward.records.segments import Undelivered
from tests.support.clock import VirtualClock

DIGESTS = Digests("secret")


class MemoryBlobs(dict):
    def put(self, name, *parts):
        self[name] = b"".join(parts)


def digest(name):
    return hashlib.blake2b(str(name).encode(), digest_size=8).digest()


def entry(number, address=None, destination_id=None):
    return Entry(digest(number), b"values..", address or NO_ADDRESS, destination_id, b"file", state=State.DELIVERED)


def put(ledger, delivered):
    ledger.move(Transition.MATCH, [delivered])
    if delivered.presence is Presence.MISSING:
        ledger.move(Transition.GO_MISSING, [delivered])


def in_memory():
    return Platform(None, MemoryBlobs(), None, None, None, "", clock=VirtualClock())


def new_cursor(name="shop"):
    return Cursor(key=name, started_at=0)


def deliver(platform, cursor, *numbers):
    ledger = Ledger(platform, DIGESTS, cursor)
    for number in numbers:
        put(ledger, entry(number))
    ledger.flush()
    return ledger


KEYS, ADDRESSES = list(map(digest, range(8))), list(map(digest, "abc"))
IDS = ["1", "256", "9" * 19, "9" * 20, "0", "007", "gid://shop/Person/é"]
keys, eight_bytes = st.sampled_from(KEYS), st.binary(min_size=8, max_size=8)
entries = st.builds(
    Entry,
    keys,
    eight_bytes,
    st.sampled_from([NO_ADDRESS, *ADDRESSES]),
    st.sampled_from([None, *IDS]),
    st.binary(min_size=4, max_size=4),
    st.booleans(),
    st.booleans(),
    st.booleans(),
    st.binary(min_size=4, max_size=4),
    st.just(State.DELIVERED),
    st.sampled_from([Presence.PRESENT, Presence.MISSING]),
)
notes = st.builds(
    Undelivered,
    st.just("failed"),
    st.text(),
    st.text(),
    st.none() | st.text(),
    st.text(),
    st.text(),
    st.integers(0, 99),
    st.floats(0, 2e9),
    st.integers(-1, 99),
)
steps = st.one_of(
    st.tuples(st.just("put"), entries),
    st.tuples(st.just("forget"), keys),
    st.tuples(st.just("note"), st.tuples(keys, st.none() | notes)),
    st.tuples(st.sampled_from(["flush", "flush", "reload", "check"]), st.none()),
)


def owner(candidates):
    ranked = sorted(candidates, key=lambda found: (found.presence, not found.destination_id, found.key))
    return ranked[0] if ranked else None


def assert_matches(ledger, rows, noted):
    assert sorted(ledger) == sorted(rows.values())
    assert [ledger.get(key) for key in KEYS] == [rows.get(key) for key in KEYS]
    assert ledger.undelivered == {key: note for key, note in noted.items() if note}
    for address in ADDRESSES:
        assert ledger.owner_of_address(address) == owner(row for row in rows.values() if row.address == address)
    for number in IDS:
        assert ledger.owner_of_id(number) == owner(row for row in rows.values() if row.destination_id == number)
    assert ledger.owner_of_address(NO_ADDRESS) is None


@settings(max_examples=30)
@given(st.lists(steps, min_size=25, max_size=40), st.sampled_from([0, 60]))
def test_the_ledger_is_a_dictionary_that_keeps_exactly_what_was_flushed(steps, older):
    platform, cursor = in_memory(), new_cursor()
    ledger = deliver(platform, cursor, *range(older))  # With many older rows, changes stay in segments of their own.
    rows, noted = {digest(number): entry(number) for number in range(older)}, {}
    flushed = dict(rows), {}
    for step, argument in steps:
        if step == "put":
            put(ledger, argument)
            rows[argument.key] = argument
        elif step == "forget":
            ledger.forget([argument])
            rows.pop(argument, None)
        elif step == "note":
            ledger.set_undelivered(*argument)
            noted.update([argument])
        elif step == "flush":
            ledger.flush()
            flushed = dict(rows), dict(noted)
        elif step == "reload":
            ledger, (rows, noted) = Ledger(platform, DIGESTS, cursor), map(dict, flushed)
        else:
            assert_matches(ledger, rows, noted)
    assert_matches(ledger, rows, noted)
    assert_matches(Ledger(platform, DIGESTS, cursor), *flushed)


@settings(max_examples=20)
@given(st.lists(st.integers(0, 30), min_size=30, max_size=60))
def test_the_number_of_segments_stays_logarithmic(batches):
    platform, cursor, total = in_memory(), new_cursor(), 0
    ledger = Ledger(platform, DIGESTS, cursor)
    for size in batches:
        for number in range(total, total := total + size):
            put(ledger, entry(number))
        ledger.flush()
        assert len(cursor.segments) <= math.log2(total + 1) + 1
    assert len(list(Ledger(platform, DIGESTS, cursor))) == total


def test_a_large_load_keeps_few_segments_too():
    platform, cursor = in_memory(), new_cursor()
    ledger = Ledger(platform, DIGESTS, cursor)
    for batch in range(1, 41):
        ledger.move(Transition.MATCH, map(entry, range(batch * 1000, batch * 1000 + 1000)))
        ledger.flush()
        assert len(cursor.segments) <= math.log2(batch * 1000)
    assert len(list(Ledger(platform, DIGESTS, cursor))) == 40_000


@given(st.lists(st.lists(st.sampled_from(b"\0\1"), min_size=12, max_size=12).map(bytes), max_size=30))
def test_a_key_is_never_found_astride_two_rows(rows):
    packed, expected = PackedRows(12), {row[:8]: row for row in rows}
    for row in rows:
        packed.put(row)
    assert sorted(packed) == sorted(expected.values())
    for key in (packed.packed()[at : at + 8] for at in range(len(expected) * 12 - 7)):
        assert packed.get(key) == expected.get(key)


def test_rewriting_the_same_records_does_not_grow_the_ledger():
    platform, cursor = in_memory(), new_cursor()
    ledger = deliver(platform, cursor, *range(100))
    size = cursor.segments[0].size
    for number in range(300):
        put(ledger, entry(number % 3))
        ledger.flush()
        assert sum(segment.size for segment in cursor.segments) < 2 * size


def test_a_forgotten_record_stays_forgotten_and_compaction_drops_every_trace():
    platform, cursor = in_memory(), new_cursor()
    ledger = deliver(platform, cursor, *range(10))
    ledger.forget([digest(0)])
    ledger.flush()
    assert (len(cursor.segments), Ledger(platform, DIGESTS, cursor).get(digest(0))) == (2, None)
    deliver(platform, cursor, *range(10, 30))
    (segment,) = cursor.segments
    assert digest(0) not in platform.blobs[f"ledger/shop/{segment.name}"]


def test_an_address_goes_back_to_its_first_owner_when_a_second_gives_it_up():
    ledger, first = Ledger(in_memory(), DIGESTS, new_cursor()), entry(1, b"address.", "7")
    put(ledger, first)
    assert ledger.owner_of_address(b"address.") == first
    put(ledger, entry(2, b"address.", "7"))
    ledger.forget([digest(2)])
    assert ledger.owner_of_address(b"address.") == ledger.owner_of_id("7") == first


def stored_as(blob):
    platform, cursor = in_memory(), new_cursor()
    platform.blobs.put("ledger/shop/seg_1", blob)
    cursor.segments = [Segment(name="seg_1", size=len(blob), checksum=hashlib.sha256(blob).hexdigest())]
    return Ledger(platform, DIGESTS, cursor)


def test_a_segment_has_the_layout_of_its_format():
    platform, cursor = in_memory(), new_cursor()
    ledger = Ledger(platform, DIGESTS, cursor)
    put(ledger, Entry(b"key.....", b"values..", b"address.", "258", b"file", created=True, listed=True))
    ledger.set_undelivered(b"key.....", Undelivered("failed", "a.csv", "2", None, "refused", "ff"))
    ledger.flush()
    assert list(platform.blobs.values()) == [
        b"SWLG\2\0\1\0\0\0key.....values..address.\2\1\0\0\0\0\0\0file\6\0\0\0\0\0\3"
        b'{"undelivered":{"6b65792e2e2e2e2e":["failed","a.csv","2",null,"refused","ff",0,0,-1]},'
        b'"sealed_ids":{},"guarded":{}}'
    ]


@pytest.mark.parametrize(
    ("flags", "state", "presence", "facts"),
    [
        (0, State.DELIVERED, Presence.PRESENT, (False, False)),
        (2 | 8, State.DELIVERED, Presence.PRESENT, (True, True)),
        (1 | 4, State.CREATING, Presence.PRESENT, (False, False)),
        (1 | 8, State.UNVERIFIED, Presence.PRESENT, (False, True)),
        (16, State.ABSENT, Presence.PRESENT, (False, False)),
        (32 | 128, State.DELETED, Presence.MISSING, (False, False)),
        (1 | 32, State.DELETED, Presence.PRESENT, (False, False)),
        (64, State.BASELINE, Presence.PRESENT, (False, False)),
        (2 | 128 | 256, State.DELIVERED, Presence.HELD, (True, False)),
        (128 | 512, State.DELIVERED, Presence.KEPT, (False, False)),
        (1 | 2 | 256 | 1024, State.REMOVING, Presence.MISSING, (True, False)),
        (4096, State.PARTIAL, Presence.PRESENT, (False, False)),
    ],
)
def test_the_flags_of_format_1_are_read_as_named_states(flags, state, presence, facts):
    ledger = stored_as(
        b"SWLG\1\0\2\0\0\0key.....values..address.\2\1\0\0\0\0\0\0file"
        + struct.pack("<H8s8s8sQ4sH", flags, b"gone....", b"", b"", 0, b"", 2048)
        + b'{"6b65792e2e2e2e2e":["failed","a.csv","2",null,"refused","ff"]}'
    )
    values = bytes(8) if flags & 1 else b"values.."
    later_facts = all(facts), UNKNOWN_NUMBER  # Only a contact that the sync created counts as put on the list by it.
    expected = Entry(b"key.....", values, b"address.", "258", b"file", *facts, *later_facts, state, presence)
    assert list(ledger) == [expected]
    assert ledger.undelivered == {b"key.....": Undelivered("failed", "a.csv", "2", None, "refused", "ff")}


def test_a_segment_of_a_newer_format_is_refused():
    with pytest.raises(Refusal, match="ledger has format 3"):
        stored_as(struct.pack("<4sHI", b"SWLG", 3, 5)).get(digest(1))


def test_an_id_that_is_text_is_stored_sealed_and_leaves_with_its_record():
    platform, cursor = in_memory(), new_cursor()
    ledger = Ledger(platform, DIGESTS, cursor)
    put(ledger, entry(1, destination_id="mira@example.com"))
    ledger.flush()
    assert Ledger(platform, DIGESTS, cursor).get(digest(1)).destination_id == "mira@example.com"
    assert b"mira" not in b"".join(platform.blobs.values())
    ledger.forget([digest(1)])
    ledger.flush()
    assert b"sealed:" not in platform.blobs[f"ledger/shop/{cursor.segments[-1].name}"]


def test_a_write_cannot_be_confirmed_unless_it_was_first_stored_as_in_doubt():
    ledger = Ledger(in_memory(), DIGESTS, new_cursor())
    with pytest.raises(IllegalTransition, match="CONFIRM from NEW"):
        ledger.move(Transition.CONFIRM, [entry(1)])
    ledger.move(Transition.BEGIN_CREATE, [entry(1)])
    assert ledger.differing([digest(1)], [b"values.."], b"file")[0].state is State.CREATING
    ledger.move(Transition.CONFIRM, [entry(1)])
    assert ledger.differing([digest(1)], [b"values.."], b"file") == {}


@pytest.mark.parametrize("damage", ["missing", "cut off", "one bit"])
def test_a_damaged_or_missing_segment_is_reported_and_never_read_as_empty(platform, damage):
    deliver(platform, cursor := new_cursor(), 1, 2)
    (name,) = platform.blobs.names("ledger/shop")
    blob = platform.blobs.get(name)
    platform.blobs.delete([name])
    if damage != "missing":
        platform.blobs.put(name, blob[:-40] if damage == "cut off" else blob[:12] + bytes([blob[12] ^ 1]) + blob[13:])
    ledger = Ledger(platform, DIGESTS, cursor)
    reads = [
        lambda: ledger.get(digest(1)),
        lambda: list(ledger),
        lambda: ledger.undelivered,
        lambda: ledger.owner_of_id("1"),
    ]
    for read in reads * 2:  # A failed read must not leave an empty ledger behind for the next.
        with pytest.raises(Refusal, match=f"{name} is {'missing' if damage == 'missing' else 'damaged'}"):
            read()


def test_a_flush_that_fails_leaves_the_cursor_alone_and_can_be_repeated():
    def unreachable(name, *parts):
        raise StoreUnavailable("unreachable")

    platform, cursor = in_memory(), new_cursor()
    ledger, before = deliver(platform, cursor, 1), list(cursor.segments)
    put(ledger, entry(2))
    platform.blobs.put = unreachable
    with pytest.raises(StoreUnavailable):
        ledger.flush()
    assert (cursor.segments, bool(ledger.unflushed)) == (before, True)
    del platform.blobs.put
    ledger.flush()
    assert set(Ledger(platform, DIGESTS, cursor)) == {entry(1), entry(2)}


def test_a_flush_whose_cursor_was_never_saved_counts_for_nothing(platform):
    deliver(platform, saved := new_cursor(), 1)
    deliver(platform, saved.model_copy(), 2, 3)
    assert list(Ledger(platform, DIGESTS, saved)) == [entry(1)]


def test_a_sweep_deletes_only_segments_that_have_been_out_of_use_for_a_day(platform, clock):
    cursor, last_used = new_cursor(), {}
    deliver(platform, neighbour := new_cursor("shop2"), 1)
    for step in range(14):
        last_used |= {segment.name: clock.now() for segment in cursor.segments}
        if step < 7:
            deliver(platform, crashed := cursor.model_copy(), 100)
            deliver(platform, cursor, step)
            last_used |= {segment.name: clock.now() for segment in (*cursor.segments, *crashed.segments)}
        Ledger(platform, DIGESTS, cursor).sweep()
        stored = {name.rpartition("/")[2] for name in platform.blobs.names("ledger/shop")}
        assert {name for name, moment in last_used.items() if clock.now() - moment < DAY} <= stored
        clock.advance(9 * HOUR)
    assert stored == {segment.name for segment in cursor.segments}
    assert list(Ledger(platform, DIGESTS, neighbour)) == [entry(1)]


def test_rows_are_still_found_once_their_table_has_grown(monkeypatch):
    monkeypatch.setattr("syncward.records.packed.FIRST_BITS", 1)
    packed, rows = PackedRows(9), [key + b"1" for key in DIGESTS.short("key", (b"%d" % n for n in range(2000)))]
    for row in rows:
        packed.put(row)
    assert packed.get_all(row[:8] for row in rows) == rows
    assert max(map(len, packed.buckets())) < 9 * 100
