"""CPU for importing a function and answering its first event, beside a bare handler on the same libraries."""

import compileall
import os
import subprocess
import sys
from collections import defaultdict
from email.utils import formatdate
from pathlib import Path
from statistics import median
from typing import Any

import httpx
import orjson

import syncward
from benchmarks.contenders import PROGRAMS
from benchmarks.figure import Figure
from benchmarks.file_to_brevo import HEADER
from syncward.sandbox.brevo import BrevoSimulator
from syncward.sandbox.sample import CONFIGURATION
from syncward.sandbox.server import serve

ROOT = Path(__file__).parents[1]
CALLER = {"owner": "agent", "scopes": ["read", "propose", "apply"]}
ON_THE_MCP_SDK = ("mcp", "oauth")
EXPORT = f"{','.join(HEADER)}\n7001,Mira,Roy,mira@example.com,yes,Lyon,FR,+33639980001,yes,12.50,1\n"

_brevo = BrevoSimulator(api_key="secret", rate_limits=False)


def empty_aws(request: httpx.Request) -> httpx.Response:
    """Answers at once, as a stack with nothing in its table would. Only the caller's CPU is measured."""
    path, target = request.url.path, request.headers.get("x-amz-target", "")
    if path.endswith("syncward.toml"):
        return httpx.Response(200, text=_configuration(f"http://{request.url.netloc.decode()}"))
    if "/keys/" in path:
        return httpx.Response(200, json={"format": 1, "caller": CALLER, "created_at": ""})
    if path.startswith("/v3/"):
        return _brevo.handle(request)
    if path.endswith("customers.csv"):
        return httpx.Response(200, text=EXPORT, headers={"etag": "1", "last-modified": formatdate(0, usegmt=True)})
    if "list-type" in request.url.params:
        key = "<Contents><Key>customers.csv</Key></Contents>" if path.startswith("/exports") else ""
        return httpx.Response(200, text=f"<ListBucketResult>{key}</ListBucketResult>")
    answers = {"GetSecretValue": {"SecretString": "secret"}, "Query": {"Items": []}}
    return httpx.Response(
        200, json={"result": {}} if "invocations" in path else answers.get(target.partition(".")[2], {})
    )


def _configuration(url: str) -> str:
    text = CONFIGURATION.format(base_url=f'base_url = "{url}/v3"\n')
    text = text.replace('url = "exports"', 'url = "s3://exports"\nwebhook_secret = "env:HOOK"')
    return f'public_url = "https://abc123.execute-api.us-east-1.amazonaws.com"\n{text}\n[oauth]\nbuilt_in = true\n'


def sample_events() -> dict[str, Any]:
    """By function. The code runner is left out: it is off by default, and starts an interpreter for each call."""
    paths = [path for path in sorted((ROOT / "events").glob("*.json")) if path.stem != "admin_runCode"]
    events = {path.stem: orjson.loads(path.read_text().replace("WEBHOOK_SECRET", "secret")) for path in paths}
    return events | {"mcp": api_event()}


def api_event() -> dict[str, Any]:
    meta = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "syncs_list", "_meta": meta}}
    headers = {
        "authorization": "Bearer sw_key",
        "accept": "application/json, text/event-stream",
        "content-type": "application/json",
        "mcp-protocol-version": "2026-07-28",
        "mcp-method": "tools/call",
        "mcp-name": "syncs_list",
    }
    context = {"http": {"method": "POST", "path": "/mcp", "sourceIp": "127.0.0.1"}}
    return {
        "version": "2.0",
        "routeKey": "$default",
        "headers": headers,
        "requestContext": context,
        "body": orjson.dumps(message).decode(),
    }


def variables_for(url: str) -> dict[str, str]:
    settings = {"STACK": "bench", "TABLE": "table", "BUCKET": "bucket", "DIGEST_SECRET": "digest"}
    settings |= dict.fromkeys(("WORK_QUEUE", "MAIL_QUEUE", "URL"), url)
    return {f"SYNCWARD_{name}": value for name, value in settings.items()} | {
        "PYTHONPATH": os.pathsep.join((str(ROOT), str(PROGRAMS))),
        "AWS_ENDPOINT_URL": url,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_EC2_METADATA_DISABLED": "true",
    }


def report(rounds: int) -> list[Figure]:
    compileall.compile_dir(Path(syncward.__file__).parent, quiet=1)
    functions = sample_events()
    events = {f"functions.{name}.app": event for name, event in functions.items()}
    events |= {"bare_tool": {"arguments": {}}, "bare_mcp": api_event()}
    samples = defaultdict(list)
    with serve(empty_aws) as url:
        for _ in range(2 * rounds + 1):
            for module, event in events.items():
                command = [sys.executable, str(PROGRAMS / "cold_start.py"), module, orjson.dumps(event).decode()]
                ran = subprocess.run(command, env=variables_for(url), capture_output=True, text=True)
                assert ran.returncode == 0, f"{module}: {ran.stdout} {ran.stderr}"
                samples[module.removeprefix("functions.").removesuffix(".app")].append(float(ran.stdout.split()[-1]))
    seconds = {name: median(found) for name, found in samples.items()}
    print("  cold starts:", "; ".join(f"{name} {1000 * found:.0f} ms" for name, found in seconds.items()))
    figures: list[Figure] = []
    for name in functions:
        bare, target = ("bare_mcp", 1.2) if name in ON_THE_MCP_SDK else ("bare_tool", 1.3)
        figures.append((f"Cold start of {name}, times a bare handler's", seconds[name] / seconds[bare], "<=", target))
    return figures
