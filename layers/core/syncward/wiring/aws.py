"""Syncward as a deployed stack, seen from one of its functions or from the command line."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any, Self

import orjson
from botocore.exceptions import BotoCoreError, ClientError

from syncward.core.callers import Caller
from syncward.core.errors import Refusal
from syncward.core.logs import log
from syncward.platform.aws.clients import client, error_code, patient_lambda_client
from syncward.platform.aws.dynamodb import DynamoStore
from syncward.platform.aws.messaging import SesMailer, SqsQueue
from syncward.platform.aws.s3 import S3Blobs
from syncward.platform.aws.secrets import AwsSecrets, SecretFolder
from syncward.platform.ports import Platform
from syncward.tools import names

if TYPE_CHECKING:
    from syncward.config import Config
    from syncward.services import Services

CONFIG_BLOB = "config/syncward.toml"
PUSHED_BLOB = "config/pushed.toml"  # The last that passed its checks, for when the other has been broken since.

# The template gives each to its functions as a variable, and to the command line as an output.
_SETTINGS = {
    "SYNCWARD_TABLE": "TableName",
    "SYNCWARD_BUCKET": "BucketName",
    "SYNCWARD_WORK_QUEUE": "WorkQueueUrl",
    "SYNCWARD_MAIL_QUEUE": "MailQueueUrl",
    "SYNCWARD_DIGEST_SECRET": "DigestSecretArn",
    "SYNCWARD_URL": "BaseUrl",
    "SYNCWARD_ENABLE_CODE_RUNNER": "CodeRunner",
    "SYNCWARD_ACCEPT_CODE_RUNNER_RISK": "CodeRunner",
}
_CODE_RUNNER_FLAGS = ("SYNCWARD_ENABLE_CODE_RUNNER", "SYNCWARD_ACCEPT_CODE_RUNNER_RISK")

# Lambda has not run the function, because its network or its snapshot is not ready. Asking is what gets it ready.
_WAKING = (
    "ResourceNotReadyException",
    "ResourceConflictException",
    "ENINotReadyException",
    "SnapStartNotReadyException",
)
_AGENTS_WAITS_SECONDS = (0.5, 1.5)  # The tool may still need 25 of the API's 30 seconds.
_OPERATORS_WAITS_SECONDS = (5,) * 36


class Stack:
    def __init__(self, variables: Mapping[str, str]) -> None:
        self.name = variables["SYNCWARD_STACK"]
        self._variables = variables

    @classmethod
    def named(cls, name: str) -> Self:
        try:
            described = client("cloudformation").describe_stacks(StackName=name)["Stacks"][0]
            outputs = {output["OutputKey"]: output["OutputValue"] for output in described.get("Outputs", [])}
            return cls({"SYNCWARD_STACK": name} | {variable: outputs[key] for variable, key in _SETTINGS.items()})
        except (BotoCoreError, ClientError, KeyError) as error:
            cause = "it is not a deployed Syncward" if isinstance(error, KeyError) else error_code(error)
            advice = "Check its name, and your AWS credentials and region."
            raise Refusal("not_found", f"The stack {name!r} cannot be used ({cause}). {advice}") from None

    @cached_property
    def platform(self) -> Platform:
        variables = self._variables
        return Platform(
            store=DynamoStore(variables["SYNCWARD_TABLE"]),
            blobs=S3Blobs(variables["SYNCWARD_BUCKET"]),
            queue=SqsQueue(variables["SYNCWARD_WORK_QUEUE"], variables["SYNCWARD_MAIL_QUEUE"]),
            mailer=SesMailer(),
            secrets=AwsSecrets(self.name, variables["SYNCWARD_DIGEST_SECRET"]),
            url=variables["SYNCWARD_URL"].rstrip("/"),
        )

    def read_config(self) -> "Config":
        """Read for every call, so that a removed approver is removed at once. It was checked when it was pushed."""
        return _parsed(self.platform.blobs.get(CONFIG_BLOB) or b"")

    def services(self) -> "Services":
        from syncward.services import Services

        return Services(self.platform, self.read_config())

    def mail_services(self) -> "Services":
        """For the notifier, whose secret references name the mail password and never a provider's key."""
        from syncward.services import Services

        return Services(self._with_secrets("mail"), self.read_config())

    def alert_services(self) -> "Services":
        """Enough to tell the operators that the configuration does not load."""
        from syncward.config import alert_settings
        from syncward.services import Services

        content = self.platform.blobs.get(PUSHED_BLOB) or self.platform.blobs.get(CONFIG_BLOB) or b""
        return Services(self._with_secrets("mail"), alert_settings(content))

    @cached_property
    def hooks_platform(self) -> Platform:
        """For the function that takes webhooks, whose secret references name only what proves one genuine."""
        return self._with_secrets("hooks")

    def _with_secrets(self, folder: SecretFolder) -> Platform:
        secrets = AwsSecrets(self.name, self._variables["SYNCWARD_DIGEST_SECRET"], folder)
        return replace(self.platform, secrets=secrets)

    def call_tool(self, name: str, caller: Caller, arguments: object) -> dict[str, Any]:
        """Invoke the tool's own function. Only the `mcp` function and the operator have the right to."""
        if name == "admin_runCode" and not all(self._variables.get(flag) == "1" for flag in _CODE_RUNNER_FLAGS):
            message = "The code runner is off. It needs both EnableCodeRunner and AcceptCodeRunnerRisk on the stack."
            return {"error": {"code": "forbidden", "message": message}}
        try:
            payload = orjson.dumps({"caller": caller.to_json(), "tool": name, "arguments": arguments})
        except TypeError:
            message = "The arguments are nested too deep, or hold broken Unicode or a number of over 64 bits."
            return {"error": {"code": "invalid_input", "message": message}}
        try:
            function = self._function(names.function_of(name))
            reply = self._invoke(client("lambda"), function, payload, _AGENTS_WAITS_SECONDS)
            if not (cause := reply.get("FunctionError")):
                return dict(orjson.loads(reply["Payload"].read()))
        except (BotoCoreError, ClientError) as error:
            cause = error_code(error)
        log("tool_not_reached", tool=name, cause=cause)
        message = f"The tool's function did not answer ({cause}). Every call is safe to repeat."
        if cause in _WAKING:
            message = "AWS is waking the tool's function, and nothing was done. Repeat the call in a minute."
        return {"error": {"code": "unavailable", "message": message}}

    def invoke_and_wait(self, function: str, event: dict[str, Any]) -> dict[str, Any]:
        """For the operator's commands."""
        name = f"{self.name}-{function}"
        try:
            reply = self._invoke(patient_lambda_client(), name, orjson.dumps(event), _OPERATORS_WAITS_SECONDS)
            if not reply.get("FunctionError"):
                return dict(orjson.loads(reply["Payload"].read()))
        except (BotoCoreError, ClientError) as error:
            advice = "Check that your AWS credentials may invoke it, then repeat the command."
            raise Refusal(
                "unavailable", f"The function {name} did not answer ({error_code(error)}). {advice}"
            ) from None
        raise Refusal(
            "unavailable", f"The {function} failed. The log group /syncward/{self.name}/functions says where."
        )

    def _invoke(self, lambdas: Any, function: str, payload: bytes, waits: Sequence[float]) -> Any:
        for seconds in waits:
            try:
                return lambdas.invoke(FunctionName=function, Payload=payload)
            except ClientError as error:
                if error_code(error) not in _WAKING:
                    raise
            self.platform.clock.sleep(seconds)
        return lambdas.invoke(FunctionName=function, Payload=payload)

    def _function(self, tool: str) -> str:
        # Only a published version starts from a snapshot. The code runner has none.
        alias = self._variables.get("SYNCWARD_ALIAS") if tool in names.LISTED else None
        return f"{self.name}-{tool}:{alias}" if alias else f"{self.name}-{tool}"


@lru_cache(maxsize=2)
def _parsed(content: bytes) -> "Config":
    from syncward.config import parse_config

    return parse_config(content, "The stack's configuration")
