"""AWS in this process: moto behind one lock, with the stack's table and bucket."""

import threading
from contextlib import contextmanager
from unittest.mock import patch

import boto3
from moto.core.base_backend import BackendDict
from moto.core.model_instances import reset_model_data
from moto.core.models import botocore_stubber

from syncward.platform.aws.clients import client, patient_lambda_client

TABLE = "syncward"
BUCKET = "syncward-state"

# Only a session made after moto was imported sends its requests there. It is then kept, as making one is slow.
boto3.DEFAULT_SESSION = None


@contextmanager
def mocked_aws():
    """Does what `mock_aws` does for botocore, without its slow set-up for other HTTP libraries."""
    lock, process_request = threading.RLock(), botocore_stubber.process_request

    def one_at_a_time(request):
        # Bare moto lets two racing conditional writes both win.
        with lock:
            return process_request(request)

    patient_lambda_client.cache_clear()
    client.cache_clear()  # New clients, so that one test's event hooks never reach the next.
    try:
        with patch.multiple(botocore_stubber, enabled=True, process_request=one_at_a_time):
            client("dynamodb").create_table(
                TableName=TABLE,
                KeySchema=[{"AttributeName": "pk", "KeyType": "HASH"}, {"AttributeName": "sk", "KeyType": "RANGE"}],
                AttributeDefinitions=[{"AttributeName": name, "AttributeType": "S"} for name in ("pk", "sk")],
                BillingMode="PAY_PER_REQUEST",
            )
            client("s3").create_bucket(Bucket=BUCKET)
            yield
    finally:
        client.cache_clear()
        BackendDict.reset()
        reset_model_data()
