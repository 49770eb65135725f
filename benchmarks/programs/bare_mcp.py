"""The least that a front function on the official SDK does: speak the protocol and invoke another function."""

from typing import Any

import boto3
from mangum import Mangum
from mcp import types
from mcp.server import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager


async def call_tool(context: Any, params: Any) -> types.CallToolResult:
    text = boto3.client("lambda").invoke(FunctionName="tool", Payload=b"{}")["Payload"].read().decode()
    return types.CallToolResult(content=[types.TextContent(type="text", text=text)])


async def app(scope: Any, receive: Any, send: Any) -> None:
    manager = StreamableHTTPSessionManager(Server("bare", on_call_tool=call_tool), json_response=True, stateless=True)
    async with manager.run():
        await manager.handle_request(scope, receive, send)


handler = Mangum(app, lifespan="off")
