"""`syncward serve`: the endpoint, the approval pages and the scheduler, on this machine only."""

import logging
import os
import socket
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlsplit

import orjson
import typer

from syncward.cli.console import log_to_standard_error, say, warn
from syncward.cli.options import ConfigFile, StateFolder
from syncward.cli.paths import DEFAULT_CONFIG, DEFAULT_STATE
from syncward.core.callers import AGENT_PERMISSIONS, Caller
from syncward.core.errors import invalid
from syncward.core.logs import log_crash

if TYPE_CHECKING:
    from starlette.applications import Starlette

    from syncward.connectors.connector import Connector
    from syncward.jobs.mail import ConfigurationWatch
    from syncward.wiring.local import LocalInstallation

HOST = "127.0.0.1"
SECONDS_TO_FINISH_CALLS = 25
WATCH_EVERY_SECONDS = 5


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 takes any free one.")] = 8787,
    sandbox: Annotated[bool, typer.Option("--sandbox", help="Simulate the providers, with a sample shop.")] = False,
    config: ConfigFile = DEFAULT_CONFIG,
    state: StateFolder = DEFAULT_STATE,
) -> None:
    """Serve MCP at /mcp, with the approval pages and the scheduler, on 127.0.0.1."""
    import uvicorn

    from syncward.cli.sandbox import running_sandbox
    from syncward.cli.sandbox_state import sandbox_marker
    from syncward.wiring.local import LocalInstallation

    log_to_standard_error(logging.INFO)
    if not sandbox and sandbox_marker(state).exists():
        raise invalid(f"{state} belongs to a sandbox. Add --sandbox; or, for real providers, delete it or use --state.")
    try:
        listener = socket.create_server((HOST, port), backlog=512)
    except OSError as error:
        raise invalid(f"--port: {port} cannot be used ({os.strerror(error.errno or 0)}). Choose another.") from None
    with (
        listener,
        running_sandbox(config, state) if sandbox else nullcontext(LocalInstallation(config, state)) as local,
    ):
        local.announce(f"http://{HOST}:{listener.getsockname()[1]}")
        standing_key = os.environ.get("SYNCWARD_API_KEY", "").strip() or None
        app = _app(local, standing_key)
        _greet(local, standing_key, sandbox)
        # No access log: a page's address holds the approver's token.
        settings = uvicorn.Config(
            app, access_log=False, log_level="critical", timeout_graceful_shutdown=SECONDS_TO_FINISH_CALLS
        )
        uvicorn.Server(settings).run([listener])


def _app(local: "LocalInstallation", standing_key: str | None) -> "Starlette":
    from mcp.server.transport_security import TransportSecuritySettings
    from starlette.applications import Starlette

    from syncward.cli.work import Background
    from syncward.jobs.mail import ConfigurationWatch
    from syncward.tools.dispatch import invoke
    from syncward.web.approvals import approval_routes
    from syncward.web.authorization.routes import authorization_routes
    from syncward.web.endpoint import Endpoint
    from syncward.web.gate import Gate
    from syncward.web.health import health_route
    from syncward.web.hooks import hook_route

    public = urlsplit(local.services().platform.url)
    security = TransportSecuritySettings(
        allowed_hosts=[f"{HOST}:*", "localhost:*", public.netloc],
        allowed_origins=[f"http://{HOST}:*", "http://localhost:*", f"{public.scheme}://{public.netloc}"],
    )
    endpoint = Endpoint(
        Gate(local.platform, local.read_config, standing_key), partial(invoke, local.services), security
    )

    watch = ConfigurationWatch(local.services)

    @asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        background = Background(local)
        background.start()
        stopping = threading.Event()
        threading.Thread(target=_keep_watching, args=(watch, stopping), daemon=True).start()
        yield
        stopping.set()
        background.stop()

    routes = [*endpoint.routes(), *approval_routes(local.services), health_route(local.services)]
    routes.append(hook_route(lambda: local.platform, local.read_config))
    routes += authorization_routes(local.services)
    return Starlette(routes=routes, lifespan=lifespan)


def _keep_watching(watch: "ConfigurationWatch", stopping: threading.Event) -> None:
    while not stopping.wait(WATCH_EVERY_SECONDS):
        try:
            watch.look()
        except Exception as error:
            log_crash(error, job="watch")


def _greet(local: "LocalInstallation", standing_key: str | None, sandbox: bool) -> None:
    from syncward.web import keys

    config, url = local.read_config(), f"{local.platform.url}/mcp"
    if standing_key:
        key = "$SYNCWARD_API_KEY"
    elif keys.list_keys(local.platform):
        key = "YOUR_KEY"
        say("Keys made earlier still work. For another: syncward keys create OWNER")
    else:
        key = keys.create_key(local.platform, Caller("agent", list(AGENT_PERMISSIONS)))
        say(f"Your key, shown only this once:  {key}", "bold")
    print_client_settings(url, key)
    if config.has_built_in_oauth:
        say(f"Or give an agent only {local.services().platform.url}/mcp, and an approver signs it in.")
    if not config.mail.smtp_host:
        say(f"Approval mail lands in {local.state / 'outbox'}")
        if not sandbox and any(map(_takes_real_writes, config.connections.values())):
            warn(
                "mail goes to the outbox folder, and a real account is connected. An agent that can read that "
                "folder can approve its own writes. Set `mail.smtp_host`, or run the agent as another user."
            )
    say(f"Syncward is serving MCP at {url}", "bold green")


def _takes_real_writes(connection: "Connector") -> bool:
    from syncward.connectors.connector import ConnectorWithActions
    from syncward.core.models import LOOPBACK_HOSTS

    is_local = any(urlsplit(str(value)).hostname in LOOPBACK_HOSTS for value in connection.location().values())
    return isinstance(connection, ConnectorWithActions) and not is_local


def print_client_settings(url: str, key: str) -> None:
    server = {
        "url": url,
        "headers": {"Authorization": f"Bearer {key.replace('$SYNCWARD_API_KEY', '${env:SYNCWARD_API_KEY}')}"},
    }
    for client, text in {
        "Claude Code": f'claude mcp add --transport http syncward {url} --header "Authorization: Bearer {key}"',
        "Cursor, in ~/.cursor/mcp.json": orjson.dumps({"mcpServers": {"syncward": server}}).decode(),
        "VS Code, in .vscode/mcp.json": orjson.dumps({"servers": {"syncward": {"type": "http"} | server}}).decode(),
    }.items():
        say(f"\n{client}:", "bold")
        say(f"  {text}")
    say()
