"""What an operator does to a stack from outside: its configuration, its secrets and a test mail."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from syncward.config import Config
from syncward.connectors.registry import BUILT_IN, ENTRY_POINT_GROUP
from syncward.core.errors import Refusal
from syncward.platform.aws.clients import client, error_code
from syncward.platform.aws.secrets import secret_name
from syncward.wiring.aws import Stack
from syncward.wiring.configuration import checked_config


def deployable_config(content: bytes, origin: str) -> Config:
    config = checked_config(content, origin)
    for name, connection in config.connections.items():
        url = connection.storage_url()
        if url is not None and not re.match(r"s3://[a-z0-9.-]+(/|$)", url):
            advice = 'Upload the files to S3, and write url = "s3://bucket/prefix".'
            raise Refusal("invalid_config", f"{origin}: connections.{name}.url: a stack has no folders. {advice}")
    return config


def require_connectors_in_layer(config: Config, packages: Path) -> None:
    """One that is installed here and not in the layer would stop every function from loading the configuration."""
    built = distributions(path=[str(packages)])
    shipped = {point.name for package in built for point in package.entry_points.select(group=ENTRY_POINT_GROUP)}
    for name, connection in config.connections.items():
        if connection.type not in BUILT_IN and connection.type not in shipped:
            raise Refusal(
                "invalid_config",
                f"connections.{name}.type: the layer has no connector {connection.type!r}. Name its package in "
                "SYNCWARD_CONNECTORS, as docs/adding-a-connector.md shows, and deploy again. Nothing was deployed.",
            )


def region() -> str:
    with _aws_errors("CloudFormation"):
        return str(client("cloudformation").meta.region_name)


def source_buckets(config: Config) -> list[str]:
    urls = [connection.storage_url() for connection in config.connections.values()]
    return sorted({url.split("/")[2] for url in urls if url})


def readable_buckets(stack: Stack) -> list[str]:
    with _aws_errors("CloudFormation"):
        described = client("cloudformation").describe_stacks(StackName=stack.name)["Stacks"][0]
    parameters = {entry["ParameterKey"]: entry["ParameterValue"] for entry in described.get("Parameters", [])}
    return [name.strip() for name in parameters.get("SourceBuckets", "").split(",")]


def secrets_named(stack: str, config: Config) -> dict[str, str]:
    """Each secret's name in Secrets Manager, and the environment variable of the same short name."""
    references = [found for connection in config.connections.values() for found in connection.secret_references()]
    named = {secret_name(stack, "providers", reference): reference for reference in references}
    for reference in filter(None, (config.mail.smtp_password, config.alert_webhook)):
        named[secret_name(stack, "mail", reference)] = reference
    for reference in (found for connection in config.connections.values() for found in connection.hook_secrets()):
        named[secret_name(stack, "hooks", reference)] = reference
    return {name: reference.partition(":")[2] for name, reference in named.items()}


def has_secret(name: str) -> bool:
    with _aws_errors("Secrets Manager"):
        try:
            return "DeletedDate" not in client("secretsmanager").describe_secret(SecretId=name)
        except ClientError as error:
            if error_code(error) == "ResourceNotFoundException":
                return False
            raise


def store_secret(name: str, value: str) -> None:
    with _aws_errors("Secrets Manager"):
        if not has_secret(name):
            client("secretsmanager").create_secret(Name=name, SecretString=value)
        elif client("secretsmanager").get_secret_value(SecretId=name)["SecretString"] != value:
            client("secretsmanager").put_secret_value(SecretId=name, SecretString=value)


def send_test_mail(stack: Stack) -> dict[str, Any]:
    """Through the notifier, so that its role and its secret are what is tested. Gives `sent` and `failed`."""
    return stack.invoke_and_wait("notifier", {"test_mail": True})


@contextmanager
def _aws_errors(service: str) -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, ClientError) as error:
        advice = "Check your AWS credentials, their rights and the region, then repeat the command."
        raise Refusal("unavailable", f"{service} cannot be used ({error_code(error)}). {advice}") from None
