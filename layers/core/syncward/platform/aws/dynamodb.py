"""The store on DynamoDB: one table, consistent reads only, no index and no scan."""

from collections.abc import Sequence
from typing import Any

from botocore.exceptions import ClientError

from syncward.platform.aws.clients import client, error_code, store_errors
from syncward.platform.store import Conflict, Row, Write


class DynamoStore:
    def __init__(self, table: str) -> None:
        self._table = table

    def get(self, partition: str, key: str) -> Row | None:
        with store_errors("DynamoDB"):
            reply = client("dynamodb").get_item(TableName=self._table, Key=_key(partition, key), ConsistentRead=True)
        return _row(reply["Item"]) if "Item" in reply else None

    def query(self, partition: str, *, after: str | None, limit: int, descending: bool) -> list[Row]:
        rows: list[Row] = []
        start = {"ExclusiveStartKey": _key(partition, after)} if after else {}
        while len(rows) < limit:
            with store_errors("DynamoDB"):
                reply = client("dynamodb").query(
                    TableName=self._table,
                    KeyConditionExpression="pk = :partition",
                    ExpressionAttributeValues={":partition": {"S": partition}},
                    ScanIndexForward=not descending,
                    ConsistentRead=True,
                    Limit=limit - len(rows),
                    **start,
                )
            rows += map(_row, reply["Items"])
            if "LastEvaluatedKey" not in reply:
                break
            start = {"ExclusiveStartKey": reply["LastEvaluatedKey"]}
        return rows

    def commit(self, writes: Sequence[Write]) -> None:
        actions = [{"Put" if write.row else "Delete": self._request(write)} for write in writes]
        with store_errors("DynamoDB"):
            try:
                if len(actions) > 1:
                    client("dynamodb").transact_write_items(TransactItems=actions)
                elif not actions:
                    return
                elif "Put" in actions[0]:  # Half the price of a transaction.
                    client("dynamodb").put_item(**actions[0]["Put"])
                else:
                    client("dynamodb").delete_item(**actions[0]["Delete"])
            except ClientError as error:
                # Only a failed condition is a Conflict. A clash with another transaction counts as an outage, and is
                # tried again.
                reasons = {reason.get("Code") for reason in error.response.get("CancellationReasons", [])}
                if error_code(error) == "ConditionalCheckFailedException" or "ConditionalCheckFailed" in reasons:
                    raise Conflict from error
                raise

    def _request(self, write: Write) -> dict[str, Any]:
        request: dict[str, Any] = {"TableName": self._table, "ConditionExpression": "attribute_not_exists(pk)"}
        if write.expected is not None:
            request["ConditionExpression"] = "stamp = :expected"
            request["ExpressionAttributeValues"] = {":expected": {"S": write.expected}}
        key = _key(write.partition, write.key)
        if not (row := write.row):
            return request | {"Key": key}
        expiry = {"discard_after": {"N": str(row.discard_after)}} if row.discard_after else {}
        return request | {"Item": key | {"stamp": {"S": row.stamp}, "body": {"S": row.body}} | expiry}


def _key(partition: str, key: str) -> dict[str, dict[str, str]]:
    return {"pk": {"S": partition}, "sk": {"S": key}}


def _row(item: dict[str, Any]) -> Row:
    discard_after = int(item["discard_after"]["N"]) if "discard_after" in item else None
    return Row(item["sk"]["S"], item["stamp"]["S"], item["body"]["S"], discard_after)
