"""The adapter under what DynamoDB does and emulators never do."""

import json

import pytest
from botocore.exceptions import ReadTimeoutError
from moto.core.models import botocore_stubber

from syncward.core.errors import StoreUnavailable
from syncward.platform.aws.clients import client
from syncward.platform.aws.dynamodb import DynamoStore
from syncward.platform.store import Conflict, Row, Write
from syncward.records.lease import Lease, OwnedLease
from syncward.records.table import Record, Table


class Tally(Record):
    partition = "tally"

    count: int = 0


class Wire:
    """Stands between boto3's retries and moto. Each queued fault takes one request."""

    def __init__(self, deliver):
        self.deliver = deliver
        self.faults = []
        self.requests = []

    def __call__(self, request):
        self.requests.append(json.loads(request.body))
        return (self.faults.pop(0) if self.faults else self.deliver)(request)

    def lose_reply(self, request):
        self.deliver(request)
        raise ReadTimeoutError(endpoint_url=request.url)


def error(code, *reasons):
    body = {"__type": f"com.amazonaws.dynamodb.v20120810#{code}", "message": "about mira@example.com"}
    body["CancellationReasons"] = [{"Code": reason} for reason in reasons]
    return lambda request: (400, {}, json.dumps(body))


def put(key, discard_after=None):
    return Write("p", key, None, Row(key, "s1", "{}", discard_after))


def tallies(count):
    return [Tally(key=str(number)) for number in range(count)]


@pytest.fixture
def wire(aws):
    wire = Wire(botocore_stubber.process_request)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(botocore_stubber, "process_request", wire)
        patch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda self, context: 0)
        yield wire


@pytest.fixture
def table(aws_platform):
    return Table(aws_platform)


@pytest.mark.parametrize("count", [1, 2], ids=["put", "transaction"])
def test_a_writer_that_loses_to_its_own_retried_request_has_won(table, wire, count):
    records = tallies(count)
    wire.faults = [wire.lose_reply]
    table.save(*records)
    assert wire.requests[0] == wire.requests[1]  # The second is boto3's own.
    assert list(table.all(Tally)) == records


def test_a_lease_is_won_once_though_its_reply_was_lost(table, wire):
    wire.faults = [wire.deliver, wire.lose_reply]
    owned = OwnedLease(table, "shop", "mira", 900)
    assert table.get(Lease, "shop") == owned.record
    assert owned.record.generation == 1


@pytest.mark.parametrize(
    ("count", "fault"),
    [
        (1, error("TransactionConflictException")),
        (2, error("TransactionCanceledException", "None", "TransactionConflict")),
        (2, error("TransactionCanceledException", "ThrottlingError", "None")),
        (2, error("TransactionInProgressException")),
        (1, error("ProvisionedThroughputExceededException")),
        (1, error("ThrottlingException")),
    ],
)
def test_overlap_and_throttling_are_tried_again_and_never_read_as_losing(table, wire, count, fault):
    wire.faults = [fault] * 3
    table.save(*tallies(count))
    assert len(list(table.all(Tally))) == count

    wire.faults = [fault] * 100
    with pytest.raises(StoreUnavailable) as outage:
        table.save(*tallies(count))
    assert "mira" not in outage.value.message
    assert len(wire.faults) >= 88


def test_a_lease_is_kept_through_a_transaction_conflict(table, wire):
    owned = OwnedLease(table, "shop", "mira", 900)
    wire.faults = [error("TransactionCanceledException", "TransactionConflict", "None")]
    owned.save(Tally(key="a", count=1))
    assert table.get(Tally, "a").count == 1


def test_a_failed_condition_beside_an_overlap_is_a_loss(aws_platform, wire):
    wire.faults = [error("TransactionCanceledException", "TransactionConflict", "ConditionalCheckFailed")]
    with pytest.raises(Conflict):
        aws_platform.store.commit([put("a"), put("b")])


def test_a_throttled_read_is_never_taken_for_a_missing_row(table, wire):
    table.save(Tally(key="a"))
    wire.faults = [error("ThrottlingException")] * 2
    assert table.get(Tally, "a")
    wire.faults = [error("ThrottlingException")] * 3
    with pytest.raises(StoreUnavailable, match="ThrottlingException"):
        table.get(Tally, "a")


def test_a_query_goes_on_past_short_and_empty_pages(aws_platform, wire):
    def short_page(request):
        request.body = json.dumps(json.loads(request.body) | {"Limit": 2}).encode()
        return wire.deliver(request)

    def empty_page(request):
        return 200, {}, json.dumps({"Items": [], "LastEvaluatedKey": json.loads(request.body)["ExclusiveStartKey"]})

    aws_platform.store.commit([put(key) for key in "abcdefg"])
    wire.faults = [short_page, empty_page, short_page]
    rows = aws_platform.store.query("p", after=None, limit=5, descending=False)
    assert [row.key for row in rows] == list("abcde")


def test_every_read_is_consistent(aws_platform, wire):
    aws_platform.store.get("p", "a")
    aws_platform.store.query("p", after=None, limit=5, descending=False)
    assert [request["ConsistentRead"] for request in wire.requests] == [True, True]


def test_a_row_past_its_time_to_live_is_still_a_row(aws_platform, clock):
    store, write = aws_platform.store, put("a", discard_after=int(clock.now()) - 3600)
    store.commit([write])
    item = client("dynamodb").get_item(TableName="syncward", Key={"pk": {"S": "p"}, "sk": {"S": "a"}})["Item"]
    assert item["discard_after"] == {"N": str(write.row.discard_after)}
    assert store.get("p", "a") == write.row
    with pytest.raises(Conflict):
        store.commit([put("a")])


def test_a_missing_table_is_an_outage(aws):
    with pytest.raises(StoreUnavailable, match="ResourceNotFoundException"):
        DynamoStore("elsewhere").get("p", "a")
