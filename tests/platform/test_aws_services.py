"""SQS and Secrets Manager."""

import json

import pytest
from botocore.exceptions import ClientError, EndpointConnectionError

from syncward.core.errors import Refusal, StoreUnavailable
from syncward.platform.aws.clients import client
from syncward.platform.aws.messaging import SqsQueue
from syncward.platform.aws.secrets import AwsSecrets

pytestmark = pytest.mark.usefixtures("aws")


def received(url):
    messages = client("sqs").receive_message(QueueUrl=url, MaxNumberOfMessages=10)["Messages"]
    return sorted(json.loads(message["Body"])["kind"] for message in messages)


def test_mail_jobs_have_a_queue_of_their_own():
    work, mail = (client("sqs").create_queue(QueueName=name)["QueueUrl"] for name in ("work", "mail"))
    for kind in ("sync", "mail", "apply"):
        SqsQueue(work, mail).send({"kind": kind, "name": "shop"})
    assert (received(work), received(mail)) == (["apply", "sync"], ["mail"])


def test_a_job_that_cannot_be_queued_is_logged_and_does_not_fail_the_call(monkeypatch):
    logged = []
    monkeypatch.setattr("syncward.platform.aws.messaging.log", lambda event, **fields: logged.append(event))
    url = client("sqs").create_queue(QueueName="work")["QueueUrl"]
    client("sqs").delete_queue(QueueUrl=url)
    SqsQueue(url, url).send({"kind": "sync", "name": "shop"})
    assert logged == ["job_not_queued"]


def test_both_kinds_of_reference_name_a_secret_of_the_stack():
    client("secretsmanager").create_secret(Name="prod/providers/BREVO", SecretString="key\n")
    client("secretsmanager").create_secret(Name="prod/digest", SecretString="pepper")
    secrets = AwsSecrets("prod", "prod/digest")
    assert (secrets.resolve("env:BREVO"), secrets.resolve("secret:BREVO")) == ("key", "key")
    assert secrets.digest_secret() == "pepper"


def test_a_missing_secret_is_refused_with_the_name_to_store_it_under():
    secrets = AwsSecrets("prod", "prod/digest")
    with pytest.raises(Refusal, match="prod/providers/BREVO"):
        secrets.resolve("env:BREVO")
    with pytest.raises(StoreUnavailable, match="digest secret"):
        secrets.digest_secret()


def fail_with(monkeypatch, error):
    def fail(**request):
        raise ClientError({"Error": {"Code": error}}, "GetSecretValue") if isinstance(error, str) else error

    monkeypatch.setattr(client("secretsmanager"), "get_secret_value", fail)


@pytest.mark.parametrize(
    ("error", "code"),
    [
        ("ThrottlingException", "unavailable"),
        ("InternalServiceError", "unavailable"),
        (EndpointConnectionError(endpoint_url="https://127.0.0.1"), "unavailable"),
        ("AccessDeniedException", "invalid_config"),
        ("DecryptionFailure", "invalid_config"),
        ("InvalidRequestException", "invalid_config"),
    ],
)
def test_only_a_failure_that_will_not_pass_is_blamed_on_the_configuration(monkeypatch, error, code):
    fail_with(monkeypatch, error)
    with pytest.raises(Refusal) as refusal:
        AwsSecrets("prod", "prod/digest").resolve("env:BREVO")
    assert refusal.value.code == code


def test_the_last_value_serves_through_an_outage_and_not_once_the_secret_is_gone(monkeypatch):
    monkeypatch.setattr("syncward.platform.aws.secrets.CACHE_SECONDS", 0)
    client("secretsmanager").create_secret(Name="prod/providers/BREVO", SecretString="key")
    secrets = AwsSecrets("prod", "prod/digest")
    secrets.resolve("env:BREVO")
    fail_with(monkeypatch, "InternalServiceError")
    assert secrets.resolve("env:BREVO") == "key"
    for error in ("ResourceNotFoundException", "InternalServiceError"):
        fail_with(monkeypatch, error)
        with pytest.raises(Refusal, match=error):
            secrets.resolve("env:BREVO")
