"""The least that a tool function on our libraries does: log, validate, read the table and call a provider."""

import os
from typing import Any

import boto3
import httpx
from aws_lambda_powertools import Logger, Metrics
from pydantic import BaseModel

logger, metrics = Logger(service="bare"), Metrics(namespace="Bare")


class Event(BaseModel):
    arguments: dict[str, Any]


def handler(event: dict[str, Any], context: object) -> dict[str, Any]:
    Event.model_validate(event)
    boto3.client("dynamodb").get_item(TableName="table", Key={"pk": {"S": "a"}})
    httpx.Client().get(os.environ["AWS_ENDPOINT_URL"] + "/v3/contacts")
    logger.info("called")
    return {}
