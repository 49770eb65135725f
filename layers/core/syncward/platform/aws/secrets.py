"""Secrets Manager. Provider keys and the mail password are in different folders, so that roles can tell them apart."""

from typing import Literal

from aws_lambda_powertools.utilities.parameters import GetParameterError, SecretsProvider

from syncward.core.errors import Refusal, StoreUnavailable
from syncward.platform.aws.clients import client

CACHE_SECONDS = 300


SecretFolder = Literal["providers", "mail"]


def secret_name(stack: str, folder: SecretFolder, reference: str) -> str:
    """Both kinds of reference name a secret here, so one configuration serves a laptop and a stack."""
    return f"{stack}/{folder}/{reference.partition(':')[2]}"


class AwsSecrets:
    def __init__(self, stack: str, digest_secret_id: str, folder: SecretFolder = "providers") -> None:
        self._folder = folder
        self._stack = stack
        self._digest_secret_id = digest_secret_id
        self._provider = SecretsProvider(boto3_client=client("secretsmanager"))

    def resolve(self, reference: str) -> str:
        name = secret_name(self._stack, self._folder, reference)
        try:
            return str(self._provider.get(name, max_age=CACHE_SECONDS)).strip()
        except GetParameterError as error:
            message = f"The secret {name} cannot be read. Store it in Secrets Manager under that name."
            raise Refusal("invalid_config", message) from error

    def digest_secret(self) -> str:
        try:
            return str(self._provider.get(self._digest_secret_id, max_age=CACHE_SECONDS))
        except GetParameterError as error:
            raise StoreUnavailable("Secrets Manager: the digest secret cannot be read") from error
