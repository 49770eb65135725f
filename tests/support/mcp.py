"""The MCP endpoint of a World, called over HTTP by hand."""

from functools import partial

import orjson
from mcp.server.transport_security import TransportSecuritySettings
from starlette.applications import Starlette
from starlette.testclient import TestClient

from syncward.tools.dispatch import invoke
from syncward.web.endpoint import Endpoint
from syncward.web.gate import Gate
from syncward.web.keys import create_key
from tests.support.world import AGENT

MODERN, LEGACY = "2026-07-28", "2025-11-25"


class RawClient:
    def __init__(self, world, caller=AGENT, call_tool=None):
        security = TransportSecuritySettings(allowed_hosts=["testserver"], allowed_origins=["http://testserver"])
        gate = Gate(world.platform, lambda: world.services().config)
        endpoint = Endpoint(gate, call_tool or partial(invoke, world.services), security)
        self.http = TestClient(Starlette(routes=endpoint.routes()))
        self.key = create_key(world.platform, caller)

    def post(self, method, params=None, revision=MODERN, **extra_headers):
        params = dict(params or {})
        headers = {
            "authorization": f"Bearer {self.key}",
            "accept": "application/json, text/event-stream",
            "mcp-protocol-version": revision,
        }
        if revision == MODERN:
            meta = {"protocolVersion": revision, "clientCapabilities": {}}
            params["_meta"] = {f"io.modelcontextprotocol/{name}": value for name, value in meta.items()}
            headers |= {"mcp-method": method} | ({"mcp-name": params["name"]} if "name" in params else {})
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        return self.http.post("/mcp", json=body, headers=headers | extra_headers)

    def call(self, tool, revision=MODERN, /, **arguments):
        """Whether it is an error, and the JSON in its text."""
        result = self.post("tools/call", {"name": tool, "arguments": arguments}, revision).json()["result"]
        return result.get("isError", False), orjson.loads(result["content"][0]["text"])
