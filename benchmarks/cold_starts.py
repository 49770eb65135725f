"""CPU for importing a function and answering its first event, beside a bare handler on the same libraries."""

import compileall
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import Any

import httpx
import orjson

import syncward
from benchmarks.contenders import PROGRAMS
from benchmarks.figure import Figure
from syncward.sandbox.sample import CONFIGURATION
from syncward.sandbox.server import serve

ROOT = Path(__file__).parents[1]
CALLER = {"owner": "agent", "scopes": ["read", "propose", "apply"]}
TOOLS = {
    "proposals_list": {},
    "syncs_status": {"sync": "customers"},
    "brevo_read": {"action": "contacts.list"},
    "brevo_propose": {"action": "contacts.upsert", "input": {"email": "mira@example.com"}},
    "brevo_apply": {},
}


def empty_aws(request: httpx.Request) -> httpx.Response:
    """Answers at once, as a stack with nothing in its table would. Only the caller's CPU is measured."""
    path, target = request.url.path, request.headers.get("x-amz-target", "")
    if path.endswith("syncward.toml"):
        return httpx.Response(
            200, text=CONFIGURATION.format(base_url=f'base_url = "http://{request.url.netloc.decode()}/v3"\n')
        )
    if "/keys/" in path:
        return httpx.Response(200, json={"format": 1, "caller": CALLER, "created_at": ""})
    if path.endswith("/v3/contacts"):
        return httpx.Response(200, json={"contacts": [], "count": 0})
    answers = {"GetSecretValue": {"SecretString": "secret"}, "Query": {"Items": []}}
    return httpx.Response(
        200, json={"result": {}} if "invocations" in path else answers.get(target.partition(".")[2], {})
    )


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
    events: dict[str, Any] = {
        f"functions.{tool}.app": {"caller": CALLER, "arguments": arguments} for tool, arguments in TOOLS.items()
    }
    events |= {"bare_tool": {"arguments": {}}, "functions.mcp.app": api_event(), "bare_mcp": api_event()}
    samples = defaultdict(list)
    with serve(empty_aws) as url:
        for _ in range(2 * rounds + 1):
            for module, event in events.items():
                command = [sys.executable, str(PROGRAMS / "cold_start.py"), module, orjson.dumps(event).decode()]
                ran = subprocess.run(command, env=variables_for(url), capture_output=True, text=True)
                assert ran.returncode == 0, ran.stdout + ran.stderr
                samples[module.removeprefix("functions.").removesuffix(".app")].append(float(ran.stdout.split()[-1]))
    seconds = {name: median(found) for name, found in samples.items()}
    print("  cold starts:", "; ".join(f"{name} {1000 * found:.0f} ms" for name, found in seconds.items()))
    return [
        *(
            (f"Cold start of {tool}, times a bare handler's", seconds[tool] / seconds["bare_tool"], "<=", 1.3)
            for tool in TOOLS
        ),
        ("Cold start of mcp, times a bare handler's", seconds["mcp"] / seconds["bare_mcp"], "<=", 1.2),
    ]
