"""The demo's story. Every figure is read from the server or the simulator, and checked."""

import secrets
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from syncward.cli.console import say
from syncward.cli.demo.cast import PATIENCE_SECONDS, Agent, Approver, Server
from syncward.cli.reports import counts_line, print_sample, tally_line
from syncward.core.errors import Refusal
from syncward.sandbox.brevo import BrevoSimulator
from syncward.sandbox.sample import both_ways, write_sample
from syncward.sandbox.server import serve
from syncward.sandbox.shopify import ShopifySimulator, stock_sample

_WELCOME = {
    "sender": {"email": "shop@shop.example", "name": "The Shop"},
    "to": [{"email": "mira.okafor@example.com"}],
    "subject": "Welcome to Marseille",
    "htmlContent": "<p>Hello Mira, our Marseille shop is round the corner.</p>",
}


def tell_story() -> None:
    brevo, shopify = BrevoSimulator(), ShopifySimulator()
    brevo.ecommerce = True
    shopify.scopes.add("write_customers")
    stock_sample(shopify)
    with (
        tempfile.TemporaryDirectory() as temporary,
        serve(brevo.handle) as brevo_url,
        serve(shopify.handle) as shop_url,
        brevo.outbox.delivering(),
        shopify.webhooks.outbox.delivering(),
    ):
        folder = Path(temporary)
        write_sample(folder, brevo_url, shop_url)
        (folder / "syncward.toml").write_text(both_ways((folder / "syncward.toml").read_text()))
        keys = {"BREVO_API_KEY": brevo.api_key, "SHOPIFY_TOKEN": shopify.access_token}
        server = Server(folder, keys | {"BREVO_HOOK": secrets.token_hex(16), "SHOPIFY_HOOK": shopify.webhooks.secret})
        server.start()
        try:
            say(
                "Syncward demo: a made-up shop, a simulated Shopify and Brevo, and a real server and MCP client.",
                "bold",
            )
            story = _Story(server, brevo)
            story.sync_the_export()
            story.sync_an_edit()
            story.sync_the_live_shop()
            story.close_the_loop(shopify)
            story.approve_a_write()
        finally:
            server.kill()
    say("\nEvery step was a record in the store. To try it with your own agent: syncward serve --sandbox", "bold green")


class _Story:
    def __init__(self, server: Server, brevo: BrevoSimulator) -> None:
        self._server = server
        self._brevo = brevo
        self._agent = Agent(server.url, server.key)
        self._steps = 0

    def sync_the_export(self) -> None:
        self._step("The agent asks what a sync would do", "syncs_dryRun")
        plan = self._agent.call("syncs_dryRun", sync="customers")
        skipped = tally_line(plan["skipped_because"])
        say(f"  Plan {plan['plan_id']}: {counts_line(plan['counts'], done=False)} ({skipped})")
        print_sample(plan["samples"][0])
        _show("Writes to Brevo so far", len(self._brevo.writes), 0)

        self._step("It applies that plan", "syncs_apply")
        result = self._agent.call("syncs_apply", plan_id=plan["plan_id"])
        say(f"  {result['status'].capitalize()}: {counts_line(result['counts'])}")
        _show("Contacts in Brevo", len(self._brevo.contacts), plan["counts"]["insert"])

        self._step("It applies the same plan again, as if the reply had been lost", "syncs_apply")
        writes = len(self._brevo.writes)
        again = self._agent.call("syncs_apply", plan_id=plan["plan_id"])
        _show("The same result as before", again == result, True)
        _show("New writes to Brevo", len(self._brevo.writes) - writes, 0)

    def sync_an_edit(self) -> None:
        self._step("Mira moves from Lyon to Marseille in the export, and the agent runs the sync", "syncs_run")
        export, writes = self._server.folder / "exports" / "customers.csv", len(self._brevo.writes)
        export.write_bytes(export.read_bytes().replace(b",Lyon,", b",Marseille,", 1))
        self._agent.call("syncs_run", sync="customers")
        say(f"  {counts_line(self._agent.wait_for_run('customers')['counts'])}")
        _show(
            "Sent to Brevo",
            [write.body for write in self._brevo.writes[writes:]],
            [{"attributes": {"CITY": "Marseille"}}],
        )

    def sync_the_live_shop(self) -> None:
        self._step("It syncs a live Shopify shop, with ready-made mappings", "syncs_run")
        contacts, created = len(self._brevo.contacts), {}
        for kind in ("customers", "products", "orders"):
            self._agent.call("syncs_run", sync=f"shop-{kind}")
            counts = self._agent.wait_for_run(f"shop-{kind}")["counts"]
            created[kind] = counts["insert"]
            say(f"  {kind.capitalize()}: {counts_line(counts)}")
        _show("Orders in Brevo", len(self._brevo.orders), 4)  # The other two buyers have not subscribed.
        _show("Contacts that an order created", len(self._brevo.contacts) - contacts - created["customers"], 0)
        _show("Automations that the backfill started", len(self._brevo.automations_fired), 0)

    def close_the_loop(self, shopify: ShopifySimulator) -> None:
        self._step("Ada unsubscribes from a newsletter in Brevo", "syncward hooks install")
        self._agent.call("syncs_run", sync="shop-opt-outs")
        self._agent.wait_for_run("shop-opt-outs")
        self._server.command("hooks", "install")
        ada = next(one for one in shopify.records["customers"].values() if one["firstName"] == "Ada")
        self._brevo.unsubscribe("ada.brunel@example.org", self._brevo.mail_everyone())
        _wait_until(lambda: ada["defaultEmailAddress"]["marketingState"] != "SUBSCRIBED")
        _show("Her consent in Shopify", ada["defaultEmailAddress"]["marketingState"], "UNSUBSCRIBED")

        self._step("Basile places an order in Shopify, and nobody asks for a run", "a webhook")
        order = shopify.add_order("basile.costa@example.org", list(shopify.records["products"])[:1])
        _wait_until(lambda: bool(self._brevo.automations_fired))
        _show("The order is in Brevo", str(order) in self._brevo.orders, True)
        _show("Automations that it started", len(self._brevo.automations_fired), 1)

    def approve_a_write(self) -> None:
        self._step("The agent proposes an email to Mira, and tries to send it", "brevo_propose, brevo_apply")
        proposal = self._agent.call("brevo_propose", action="email.send", input=_WELCOME, reason="She has just moved.")
        proposal_id = proposal["proposal_id"]
        _show(f"Proposal {proposal_id}", proposal["status"], "pending")
        say(f"  {self._agent.call('brevo_apply')['stopped']['message']}")
        approver = Approver(self._server.folder / ".syncward" / "outbox")
        _show(
            "Approving at the agent's own address gives HTTP",
            approver.approve(proposal["approval_url"]).status_code,
            403,
        )
        _show("Emails sent", len(self._brevo.emails), 0)
        subject, link = approver.mail_about(proposal_id)

        self._step("The server is killed and started again", "kill -9")
        self._server.kill()
        self._server.start()
        _show("The proposal is still", self._agent.call("proposals_get", proposal_id=proposal_id)["status"], "pending")

        self._step("A person follows the mailed link, ticks the box and approves", "a browser")
        say(f'  Mail to ops@shop.example: "{subject}"')
        approver.approve(link)
        _show("The proposal is now", self._agent.call("proposals_get", proposal_id=proposal_id)["status"], "approved")

        self._step(
            "Another client, on the older protocol, finds it and applies it twice", "proposals_list, brevo_apply"
        )
        other = Agent(self._server.url, self._server.key, mode="legacy")
        found = other.call("proposals_list", status="approved")["proposals"][0]["proposal_id"]
        _show("Sent by the first call", len(other.call("brevo_apply", proposal_id=found)["applied"]), 1)
        _show("Sent by the second", len(other.call("brevo_apply", proposal_id=found)["applied"]), 0)
        _show("Emails sent", len(self._brevo.emails), 1)
        history = other.call("proposals_get", proposal_id=found)["history"]
        say("  History: " + ", ".join(f"{event['what']} ({event['by']})" for event in history))

    def _step(self, title: str, means: str) -> None:
        self._steps += 1
        say(f"\n{self._steps}. {title}  [{means}]", "bold cyan")


def _wait_until(has_happened: Callable[[], bool]) -> None:
    began = time.monotonic()
    while not has_happened() and time.monotonic() - began < PATIENCE_SECONDS:
        time.sleep(0.02)
    say(f"  After {time.monotonic() - began:.1f} s")


def _show(label: str, found: object, promised: object) -> None:
    say(f"  {label}: {'yes' if found is True else found}")
    if found != promised:
        raise Refusal("demo_failed", f"{label} should be {promised}.")
