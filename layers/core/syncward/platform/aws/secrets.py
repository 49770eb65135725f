"""Secrets Manager. Provider keys, the mail password and webhooks' secrets have a folder each, for roles to name."""

from typing import Literal

from aws_lambda_powertools.utilities.parameters import GetParameterError, SecretsProvider

from syncward.core.errors import Fault, ProviderError, Refusal, StoreUnavailable
from syncward.platform.aws.clients import client, error_code, store_errors

CACHE_SECONDS = 300

_STORE_IT = "Store it in Secrets Manager under that name, as text."
_GRANT_IT = "Check that its policy, and that of its KMS key, let the stack's roles read it."
# What only the operator can mend. Any other failure is taken to pass.
_REMEDIES = {
    "ResourceNotFoundException": _STORE_IT,
    "InvalidParameterException": _STORE_IT,
    "ValidationException": _STORE_IT,
    "InvalidRequestException": "If it is scheduled for deletion, restore it.",
    "AccessDenied": _GRANT_IT,
    "AccessDeniedException": _GRANT_IT,
    "DecryptionFailure": _GRANT_IT,
}


SecretFolder = Literal["providers", "mail", "hooks"]


def secret_name(stack: str, folder: SecretFolder, reference: str) -> str:
    """Both kinds of reference name a secret here, so one configuration serves a laptop and a stack."""
    return f"{stack}/{folder}/{reference.partition(':')[2]}"


class SecretsUnavailable(ProviderError):
    """Treated as a provider that cannot be reached: nothing was sent, approvals are kept and the work stays due."""

    def __init__(self, name: str, cause: str) -> None:
        message = f"Secrets Manager did not give {name} just now ({cause}). Nothing needs mending; try again shortly."
        super().__init__(Fault.CONNECTION, message, reason="unreachable")
        self.code = "unavailable"


class AwsSecrets:
    def __init__(self, stack: str, digest_secret_id: str, folder: SecretFolder = "providers") -> None:
        self._folder = folder
        self._stack = stack
        self._digest_secret_id = digest_secret_id
        self._provider = SecretsProvider(boto3_client=client("secretsmanager"))
        self._last_read: dict[str, str] = {}

    def resolve(self, reference: str) -> str:
        name = secret_name(self._stack, self._folder, reference)
        try:
            return self._read(name).strip()
        except GetParameterError as error:
            cause = _cause_of(error)
            if remedy := _REMEDIES.get(cause):
                raise Refusal("invalid_config", f"The secret {name} cannot be read ({cause}). {remedy}") from error
            raise SecretsUnavailable(name, cause) from error

    def digest_secret(self) -> str:
        try:
            return self._read(self._digest_secret_id)
        except GetParameterError as error:
            raise StoreUnavailable("Secrets Manager: the digest secret cannot be read") from error

    def replace_digest_secret(self, secret: str) -> None:
        with store_errors("Secrets Manager"):
            client("secretsmanager").put_secret_value(SecretId=self._digest_secret_id, SecretString=secret)
        self._provider = SecretsProvider(boto3_client=client("secretsmanager"))  # With nothing cached.

    def _read(self, name: str) -> str:
        """During an outage, the value that was read last serves."""
        try:
            self._last_read[name] = str(self._provider.get(name, max_age=CACHE_SECONDS))
        except GetParameterError as error:
            if _cause_of(error) in _REMEDIES:
                self._last_read.pop(name, None)
            if name not in self._last_read:
                raise
        return self._last_read[name]


def _cause_of(error: GetParameterError) -> str:
    """Powertools wraps every failure in one class."""
    original = error.__context__
    return error_code(original if isinstance(original, Exception) else error)
