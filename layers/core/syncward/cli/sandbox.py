"""Starting the simulated providers for `serve --sandbox`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import orjson

from syncward.cli.console import say
from syncward.cli.sandbox_state import SANDBOX_KEY, open_sandbox, sample_folder, sandbox_marker, uses_sample
from syncward.core.errors import Refusal
from syncward.sandbox.brevo import BrevoSimulator
from syncward.sandbox.journal import journalled
from syncward.sandbox.sample import write_sample
from syncward.sandbox.server import serve
from syncward.sandbox.shopify import ShopifySimulator, stock_sample
from syncward.wiring.local import LocalInstallation


@contextmanager
def running_sandbox(config: Path, state: Path) -> Iterator[LocalInstallation]:
    if (state / "records.db").exists() and not sandbox_marker(state).exists():
        raise Refusal("invalid_input", f"{state} holds real records. Give the sandbox another folder with --state.")
    folder = sample_folder(state)
    folder.mkdir(parents=True, exist_ok=True)
    journal = folder / "brevo-journal.jsonl"
    if not sandbox_marker(state).exists():
        journal.unlink(missing_ok=True)  # A new state folder starts with an empty account.
    shopify = ShopifySimulator(SANDBOX_KEY)
    shopify.scopes.add("write_customers")
    stock_sample(shopify)
    brevo = BrevoSimulator(SANDBOX_KEY)
    brevo.ecommerce = True
    brevo.takes_anonymous_orders = True  # An earlier sandbox's journal may hold some.
    with ExitStack() as servers:
        urls = {
            "brevo": servers.enter_context(serve(journalled(brevo, journal))),
            "shopify": servers.enter_context(serve(shopify.handle)),
            "http": servers.enter_context(serve(lambda request: httpx.Response(204))),
        }
        if uses_sample(config):
            write_sample(folder, shopify_url="https://the-shop.example")
            say(f"Sample shop:  {folder}")
        installation = open_sandbox(config, state, urls)
        sandbox_marker(state).write_bytes(orjson.dumps({"format": 1, "urls": urls}))
        say(f"Simulated Brevo:  {urls['brevo']}/v3  (api-key: {SANDBOX_KEY})")
        say(f"Simulated Shopify:  {urls['shopify']}  (X-Shopify-Access-Token: {SANDBOX_KEY})")
        yield installation
