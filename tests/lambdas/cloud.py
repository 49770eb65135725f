"""The functions in functions/, in this process and on moto. Each is held to its role in template.yaml."""

import email
import email.policy
import io
import json
import os
import re
import runpy
import threading
from base64 import b64decode, b64encode
from types import SimpleNamespace
from unittest.mock import patch

import httpx
from botocore.exceptions import ClientError

from syncward.cli.demo.cast import Agent
from syncward.core.callers import AGENT_PERMISSIONS, Caller
from syncward.platform.aws.clients import client
from syncward.sandbox.sample import write_sample
from syncward.web.keys import create_key
from syncward.wiring.aws import CONFIG_BLOB, Stack
from tests.lambdas.template import ROOT, STACK, Template, arn
from tests.support.aws import BUCKET, TABLE

EXPORTS = "shop-exports"
SENDER = "syncward@shop.example"
AGENT = {"owner": "agent", "scopes": list(AGENT_PERMISSIONS)}


class Cloud:
    def __init__(self, folder, brevo):
        self.folder, self.brevo = folder, brevo
        self.denied, self.queued, self.mails, self.invoked = [], [], [], []
        self.failures = {}  # By operation, the error codes that its next calls get.
        self._running = []  # The function whose code runs now is last.
        self._one_request = threading.Lock()

    def create(self, brevo_url, url):
        self.url = url
        self.queues = {name: client("sqs").create_queue(QueueName=name)["QueueUrl"] for name in ("work", "mail")}
        secrets = client("secretsmanager")
        self._names = {
            "Table": TABLE,
            "Table.Arn": arn("dynamodb", f"table/{TABLE}"),
            "Bucket": BUCKET,
            "Bucket.Arn": f"arn:aws:s3:::{BUCKET}",
            "DigestSecret": secrets.create_secret(Name=f"{STACK}/digest/id", SecretString="pepper-of-the-shop")["ARN"],
            "Api.ApiEndpoint": url,
        }
        for name, queue in self.queues.items():
            self._names |= {f"{name.title()}Queue": queue, f"{name.title()}Queue.Arn": arn("sqs", name)}
        self.set_parameters()
        secrets.create_secret(Name=f"{STACK}/providers/BREVO_API_KEY", SecretString=self.brevo.api_key)
        client("ses").verify_email_identity(EmailAddress=SENDER)
        client("s3").create_bucket(Bucket=EXPORTS)
        write_sample(self.folder, brevo_url)
        self.upload("customers.csv", (self.folder / "exports/customers.csv").read_bytes())
        self.platform = Stack(self.template.variables("mcp")).platform
        self.config = (self.folder / "syncward.toml").read_text().replace('url = "exports"', f'url = "s3://{EXPORTS}"')
        self.configure(f'[mail]\nsender = "{SENDER}"')
        self.key = create_key(self.platform, Caller.from_json(AGENT))

    def set_parameters(self, **parameters):
        self.template = Template(self._names, SourceBuckets=f"other,{EXPORTS}", **parameters)

    def configure(self, more):
        self.config += f"\n{more}\n"
        self.platform.blobs.put(CONFIG_BLOB, self.config.encode())

    def serve_oauth(self, settings=""):
        """The handlers keep the address of the first stack that this process served, so `public_url` gives ours."""
        self.config = f'public_url = "{self.url}"\n{settings}\n{self.config}'
        self.configure("[oauth]\nbuilt_in = true")

    def take_webhooks(self, connection, secret):
        for folder in ("providers", "hooks"):
            client("secretsmanager").create_secret(Name=f"{STACK}/{folder}/HOOK", SecretString=secret)
        table = f"[connections.{connection}]"
        self.config = self.config.replace(table, f'{table}\nwebhook_secret = "env:HOOK"')
        self.configure("")

    def upload(self, name, content):
        client("s3").put_object(Bucket=EXPORTS, Key=name, Body=content)

    def agent(self, mode="2026-07-28", key=None):
        return Agent(f"{self.url}/mcp", key or self.key, mode)

    def invoke(self, function, event, seconds=900):
        context = SimpleNamespace(
            function_name=f"{STACK}-{function}",
            aws_request_id=f"request-{len(self.invoked)}",
            get_remaining_time_in_millis=lambda: seconds * 1000,
        )
        self.invoked.append(function)
        with patch.dict(os.environ, self.template.variables(function)):
            handler = runpy.run_path(str(ROOT / self.template.functions[function]["CodeUri"] / "app.py"))["handler"]
            self._running.append(function)
            try:
                return json.loads(json.dumps(handler(event, context)))
            finally:
                self._running.pop()

    def call(self, tool, **arguments):
        reply = self.invoke(tool, {"caller": AGENT, "arguments": arguments})
        assert "result" in reply, (reply, self.denied)
        return reply["result"]

    def deliver(self, queue, seconds=900):
        """Hand the queue's messages to its function, as Lambda would."""
        url, function = self.queues[queue], {"work": "worker", "mail": "notifier"}[queue]
        for message in client("sqs").receive_message(QueueUrl=url, MaxNumberOfMessages=10).get("Messages", []):
            event = {"Records": [{"messageId": message["MessageId"], "body": message["Body"]}]}
            assert self.invoke(function, event, seconds) == {"batchItemFailures": []}, self.denied
            client("sqs").delete_message(QueueUrl=url, ReceiptHandle=message["ReceiptHandle"])

    def settle(self):
        self.deliver("work")
        self.deliver("mail")

    def mailed_link(self, proposal_id):
        self.settle()
        texts = " ".join(mail.get_body(("plain",)).get_content() for mail in self.mails)
        return re.findall(rf"http\S+{proposal_id}\S+", texts)[-1]

    def gateway(self, request):
        """API Gateway, with the template's routes. What a request queues is done before it is answered."""
        path = request.url.path
        for route in self.template.of_type("AWS::ApiGatewayV2::Route").values():
            method, pattern = route["RouteKey"].split()
            if method in ("ANY", request.method) and re.fullmatch(re.sub(r"\{\w+}", "[^/]+", pattern), path):
                break
        else:
            return httpx.Response(404, json={"message": "Not Found"})
        event = {
            "version": "2.0",
            "routeKey": route["RouteKey"],
            "rawPath": path,
            "rawQueryString": request.url.query.decode(),
            "headers": {name: value for name, value in request.headers.items() if name != "cookie"},
            "cookies": request.headers["cookie"].split("; ") if "cookie" in request.headers else [],
            "requestContext": {"http": {"method": request.method, "path": path, "sourceIp": "127.0.0.1"}},
            "body": b64encode(request.content).decode(),
            "isBase64Encoded": True,
        }
        with self._one_request:
            queued = len(self.queued)
            reply = self.invoke(re.fullmatch(r"integrations/(\w+)Integration", route["Target"])[1].lower(), event)
            if len(self.queued) > queued:
                self.settle()
        body = b64decode(reply["body"]) if reply["isBase64Encoded"] else reply["body"].encode()
        headers = [*reply.get("headers", {}).items(), *(("set-cookie", cookie) for cookie in reply.get("cookies", ()))]
        return httpx.Response(reply["statusCode"], headers=headers, content=body)

    def on_aws_call(self, carry_out, service, operation, request):
        for needed in _rights_needed(service, operation, request) if self._running else ():
            if not self.template.allows(self._running[-1], *needed):
                self.denied.append((self._running[-1], *needed))
                raise ClientError({"Error": {"Code": "AccessDenied"}}, operation)
        if self.failures.get(operation):
            raise ClientError({"Error": {"Code": self.failures[operation].pop()}}, operation)
        if operation == "Invoke":
            function = request["FunctionName"].removeprefix(f"{STACK}-").partition(":")[0]
            try:
                reply = self.invoke(function, json.loads(request["Payload"]))
            except Exception:
                return {"FunctionError": "Unhandled"}
            return {"Payload": io.BytesIO(json.dumps(reply).encode())}
        if operation == "DescribeStacks" and request["StackName"] == STACK:
            outputs = [{"OutputKey": key, "OutputValue": value} for key, value in self.template.outputs.items()]
            parameters = [{"ParameterKey": "SourceBuckets", "ParameterValue": EXPORTS}]
            return {"Stacks": [{"Outputs": outputs, "Parameters": parameters}]}
        reply = carry_out()
        if operation == "SendMessage":
            self.queued.append(request["MessageBody"])
        if operation == "SendRawEmail":
            self.mails.append(email.message_from_bytes(request["RawMessage"]["Data"], policy=email.policy.default))
        return reply


def _rights_needed(service, operation, request):
    """Each as an action, a resource and, for the table, a partition. An operation that is not here is an error."""
    match service, operation:
        case "dynamodb", "TransactWriteItems":
            parts = [part for item in request["TransactItems"] for part in item.items()]
            each = [right for kind, part in parts for right in _rights_needed(service, f"{kind}Item", part)]
            # IAM may judge each action by its own key, or by all the keys of the transaction. Both must allow it.
            partitions = [partition for _, _, partition in each]
            return each + [(action, table, partitions) for action, table, _ in each]
        case "dynamodb", _:
            key = (
                request.get("Item") or request.get("Key") or {"pk": request["ExpressionAttributeValues"][":partition"]}
            )
            return [(f"dynamodb:{operation}", arn("dynamodb", f"table/{request['TableName']}"), key["pk"]["S"])]
        case "s3", "GetObject" | "HeadObject":
            bucket = f"arn:aws:s3:::{request['Bucket']}"  # Listing is what makes a missing key a plain 404.
            return [("s3:GetObject", f"{bucket}/{request['Key']}"), ("s3:ListBucket", bucket)]
        case "s3", "PutObject":
            return [("s3:PutObject", f"arn:aws:s3:::{request['Bucket']}/{request['Key']}")]
        case "s3", "DeleteObjects":
            keys = [entry["Key"] for entry in request["Delete"]["Objects"]]
            return [("s3:DeleteObject", f"arn:aws:s3:::{request['Bucket']}/{key}") for key in keys]
        case "s3", "DeleteObject" if "VersionId" in request:
            return [("s3:DeleteObjectVersion", f"arn:aws:s3:::{request['Bucket']}/{request['Key']}")]
        case "s3", "ListObjectVersions":
            return [("s3:ListBucketVersions", f"arn:aws:s3:::{request['Bucket']}")]
        case "s3", "ListObjectsV2":
            return [("s3:ListBucket", f"arn:aws:s3:::{request['Bucket']}")]
        case "secretsmanager", "GetSecretValue":
            name = request["SecretId"]
            return [("secretsmanager:GetSecretValue", name if ":" in name else arn(service, f"secret:{name}-AbCdEf"))]
        case "sqs", "SendMessage":
            return [("sqs:SendMessage", arn("sqs", request["QueueUrl"].rpartition("/")[2]))]
        case "ses", "SendRawEmail":
            return [("ses:SendRawEmail", arn("ses", f"identity/{SENDER}"))]
        case "lambda", "Invoke":
            return [("lambda:InvokeFunction", arn("lambda", f"function:{request['FunctionName']}"))]
    return [(f"{service}:{operation}", "an operation that these tests do not know")]
