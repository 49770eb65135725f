"""Proposing a change from the command line, waiting for its approval, and carrying it out."""

import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import typer

from syncward.cli.console import Exit, print_json, say
from syncward.cli.options import open_local, open_stack, operator
from syncward.cli.reports import in_commands
from syncward.cli.work import finish_queued_work, stopping_gently
from syncward.core.clock import Budget
from syncward.core.errors import Refusal
from syncward.core.outcomes import counts_in_words
from syncward.records.proposal import Proposal
from syncward.tools.dispatch import invoke
from syncward.wiring.local import LocalInstallation

POLL_SECONDS = 1
WORKER_START_SECONDS = 10  # The worker has time for steps that are too long for a call.
_GOES_ON = ("out_of_time", "claimed", "lease_held", "in_doubt", "rate_limited")


class Asker:
    def __init__(self, config: Path, state: Path, stack: str | None) -> None:
        self._installation = open_stack(stack) if stack else open_local(config, state)
        self._local = self._installation if isinstance(self._installation, LocalInstallation) else None
        self.services = self._installation.services()
        self._budget = Budget(self.services.clock)

    def call(self, tool: str, **arguments: Any) -> dict[str, Any]:
        if isinstance(self._installation, LocalInstallation):
            reply = invoke(self._installation.services, tool, operator(), arguments)
        else:
            reply = self._installation.call_tool(tool, operator(), arguments)
        if "error" in reply:
            raise Refusal(**reply["error"])
        return dict(reply["result"])

    def ask(self, tools: str, arguments: dict[str, Any], *, as_json: bool, then: str) -> None:
        """`tools` begins the names of the two tools. Asking for the same again finds the same open proposal."""
        waits = sys.stdin.isatty()
        with stopping_gently(self._budget, "the proposal stays open") as stopped:
            proposal_id = self.call(f"{tools}_propose", **arguments)["proposal_id"]
            is_pending = self._get(proposal_id).status == "pending"
            with _serving_pages(self._local) if self._local and waits and is_pending else nullcontext():
                self._do_queued_work()
                if is_pending and not as_json:
                    self._say_who_decides(proposal_id, waits=waits)
                while waits and self._get(proposal_id).status == "pending" and not stopped.wait(POLL_SECONDS):
                    self._do_queued_work()
                obstacle = self._apply(tools, proposal_id, stopped)
        self._report(self._get(proposal_id), obstacle, as_json, then)

    def _get(self, proposal_id: str) -> Proposal:
        proposal = self.services.proposals.get(proposal_id)
        return proposal.model_copy(update={"status": proposal.status_at(self.services.clock.now())})

    def _do_queued_work(self) -> None:
        if self._local:
            finish_queued_work(self._local, self._budget)

    def _say_who_decides(self, proposal_id: str, *, waits: bool) -> None:
        config = self.services.config
        say(f"Proposed as {proposal_id}. A link goes to {', '.join(config.approvers)}.")
        if self._local and not config.mail.smtp_host:
            say(f"That mail is in {self._local.state / 'outbox'}")
        if waits:
            say("Waiting for the decision. Ctrl-C stops waiting.")

    def _apply(self, tools: str, proposal_id: str, stopped: threading.Event) -> str | None:
        """Returns why it could not be finished."""
        while self._get(proposal_id).status in ("approved", "applying") and not stopped.is_set():
            stop = self.call(f"{tools}_apply", proposal_id=proposal_id).get("stopped")
            self._do_queued_work()
            is_own = stop and stop["proposal_id"] == proposal_id
            if stop and not (is_own and stop["reason"] in _GOES_ON and self._get(proposal_id).send_unasked):
                return str(stop["message"] if is_own else f"It waits behind {stop['proposal_id']}. {stop['message']}")
            if stop and not self._local and stop["reason"] in ("out_of_time", "in_doubt"):
                self.services.platform.queue.send({"kind": "apply", "name": self._get(proposal_id).queue})
                stopped.wait(WORKER_START_SECONDS)
            elif stop:
                stopped.wait(POLL_SECONDS)
        return None

    def _report(self, proposal: Proposal, obstacle: str | None, as_json: bool, then: str) -> None:
        applied = proposal.last_event("applied")
        counts = (applied.counts if applied else None) or {}
        if as_json:
            print_json({"proposal_id": proposal.key, "status": proposal.status, "counts": counts, "obstacle": obstacle})
        elif proposal.status == "applied":
            say(f"Done{f': {counts_in_words(counts)}' if any(counts.values()) else ''}. {then}".rstrip(), "green")
        elif obstacle:
            say(in_commands(obstacle, proposal.target), "yellow")
        elif proposal.status in ("pending", "approved", "applying"):
            say("It has not been carried out yet. Once it is approved, repeat this command.", "yellow")
        else:
            say(f"It is {proposal.status}, so it is not carried out.", "red")
        if proposal.status == "applied":
            raise typer.Exit(Exit.WAITING if counts.get("failed") else Exit.OK)
        raise typer.Exit(Exit.WAITING if proposal.status in ("pending", "approved", "applying") else Exit.REFUSED)


@contextmanager
def _serving_pages(local: LocalInstallation) -> Iterator[None]:
    """At the address that mail links to. If that port is taken, `syncward serve` has it."""
    import uvicorn
    from starlette.applications import Starlette

    from syncward.web.approvals import approval_routes

    try:
        listener = socket.create_server(("127.0.0.1", urlsplit(local.platform.url).port or 0))
    except OSError:
        yield
        return
    # No access log: a page's address holds the approver's token.
    settings = uvicorn.Config(Starlette(routes=approval_routes(local.services)), access_log=False, log_level="critical")
    server = uvicorn.Server(settings)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    with listener:
        thread.start()
        try:
            yield
        finally:
            server.should_exit = True
            thread.join()
