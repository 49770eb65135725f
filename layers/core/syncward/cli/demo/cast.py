"""The demo's players: a real server process, agents on the official MCP client, and an approver with a browser."""

import asyncio
import email
import email.policy
import os
import re
import secrets
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx
import httpx2
import orjson
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import TextContent

from syncward.core.errors import Refusal

PATIENCE_SECONDS = 60


class Server:
    """`syncward serve`, on the folder's configuration. It keeps its port when it is started again."""

    def __init__(self, folder: Path, variables: dict[str, str]) -> None:
        self.folder = folder
        self.key = secrets.token_hex(16)
        self.url = ""
        self._variables = variables

    def start(self) -> None:
        port = self.url.rpartition(":")[2].removesuffix("/mcp") or "0"
        with (self.folder / "server.log").open("ab") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-m", "syncward", "serve", "--port", port],
                cwd=self.folder,
                env=os.environ | self._variables | {"SYNCWARD_API_KEY": self.key, "NO_PROXY": "127.0.0.1"},
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        for line in self._process.stdout or ():
            if serving := re.search(r"serving MCP at (\S+)", line):
                self.url = serving[1]
                return
        raise Refusal("demo_failed", f"The server did not start: {(self.folder / 'server.log').read_text()}")

    def command(self, *arguments: str) -> str:
        """Another `syncward` command, beside the server."""
        environment = os.environ | self._variables | {"NO_PROXY": "127.0.0.1"}
        command = [sys.executable, "-m", "syncward", *arguments]
        done = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise Refusal("demo_failed", f"`syncward {' '.join(arguments)}` failed: {done.stdout}{done.stderr}")
        return done.stdout

    def kill(self) -> None:
        self._process.kill()
        self._process.communicate()


@dataclass
class Agent:
    """Connects anew for every call, and so remembers nothing."""

    url: str
    key: str
    mode: str = "2026-07-28"

    def call(self, tool: str, **arguments: Any) -> dict[str, Any]:
        result = asyncio.run(self._call(tool, arguments))
        if "error" in result:
            raise Refusal(**result["error"])
        return result

    async def _call(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        headers = {"Authorization": f"Bearer {self.key}"}
        async with (
            httpx2.AsyncClient(headers=headers, timeout=PATIENCE_SECONDS, trust_env=False) as http,
            Client(streamable_http_client(self.url, http_client=http), mode=self.mode) as client,
        ):
            text = (await client.call_tool(tool, arguments)).content[0]
        assert isinstance(text, TextContent)
        return dict(orjson.loads(text.text))

    def wait_for_run(self, sync: str) -> dict[str, Any]:
        for _ in range(PATIENCE_SECONDS * 10):
            status = self.call("syncs_status", sync=sync)
            if not (status["queued"] or status["lease"]["held"]):
                return dict(status["runs"][0])
            time.sleep(0.1)
        raise Refusal("demo_failed", "The run did not end.")


@dataclass
class Approver:
    outbox: Path
    browser: httpx.Client = field(default_factory=lambda: httpx.Client(trust_env=False, timeout=PATIENCE_SECONDS))

    def mail_about(self, proposal_id: str) -> tuple[str, str]:
        """Its subject and its link."""
        for _ in range(PATIENCE_SECONDS * 10):
            for path in self.outbox.glob("*.eml"):
                message = email.message_from_bytes(path.read_bytes(), policy=email.policy.default)
                text = message.get_body(("plain",))
                if text and (link := re.search(rf"http\S+{proposal_id}\S+", text.get_content())):
                    return message["Subject"], link[0]
            time.sleep(0.1)
        raise Refusal("demo_failed", "No approval mail arrived.")

    def approve(self, link: str) -> httpx.Response:
        hidden = re.findall(r'type="hidden" name="(\w+)" value="(\w*)"', self.browser.get(link).text)
        return self.browser.post(link, data=dict(hidden) | {"confirm": "yes", "decision": "approve"})
