"""Telling approvers what waits for them. The queues record who was told, so mail that fails is sent later."""

from collections.abc import Iterable
from functools import partial

from syncward.core.clock import HOUR, MINUTE
from syncward.core.config import Config
from syncward.core.errors import Refusal
from syncward.core.logs import log
from syncward.platform.ports import MailError
from syncward.proposals.book import Proposals
from syncward.proposals.links import LINK_SECONDS, issue_link, page_url
from syncward.records.lease import HeldLease
from syncward.records.proposal import NEEDS_A_PERSON, LinkRequest, Place, Proposal, ProposalQueue, Status

MOST_MAILS_A_MINUTE = 4
MOST_ITEMS = 10
_LEASE = "~approval-mail"
_LEASE_SECONDS = 2 * MINUTE


class Notifier:
    def __init__(self, proposals: Proposals, config: Config) -> None:
        self._proposals = proposals
        self._table = proposals.table
        self._config = config

    def has_mail(self, queues: Iterable[ProposalQueue]) -> bool:
        request = self._table.get(LinkRequest, "latest")
        return bool(request and not request.mailed) or bool(self._untold(list(queues)))

    def send_mail(self) -> None:
        # Looking again after the lease is released catches a proposal whose own job found it held.
        while self.has_mail(self._table.all(ProposalQueue)):
            try:
                lease = HeldLease(self._table, _LEASE, "notifier", _LEASE_SECONDS)
            except Refusal as refusal:
                if refusal.code == "lease_held":
                    return
                raise
            all_sent = self._send_round(lease)
            lease.release()
            if not all_sent:
                return

    def _untold(self, queues: list[ProposalQueue]) -> dict[str, list[tuple[str, Place]]]:
        waiting = [(queue.key, place) for queue in queues for place in queue.places if place.status in NEEDS_A_PERSON]
        a_minute_ago = self._table.clock.now() - MINUTE
        recent = {place.mailed_at for _, place in waiting if place.mailed_at and place.mailed_at > a_minute_ago}
        if not waiting or len(recent) >= MOST_MAILS_A_MINUTE:
            return {}
        untold = {
            approver: [(queue, place) for queue, place in waiting if tag not in place.mailed_to]
            for approver, tag in ((approver, self._tag(approver)) for approver in self._config.approvers)
        }
        return {approver: places for approver, places in untold.items() if places}

    def _send_round(self, lease: HeldLease) -> bool:
        all_sent = True
        queues = list(self._table.all(ProposalQueue))
        # Distinct for each round, even on a clock that stands still, since rounds are counted by it.
        now = max([self._table.clock.now(), *((p.mailed_at or 0) + 0.001 for queue in queues for p in queue.places)])
        for approver, places in self._untold(queues).items():
            lease.keep_alive()
            proposals = [self._proposals.get(place.id) for _, place in places[:MOST_ITEMS]]
            if self._send(approver, proposals, len(places)):
                for name in dict.fromkeys(queue for queue, _ in places):
                    told = {(place.id, place.status) for queue, place in places if queue == name}
                    self._table.retrying(partial(self._mark, name, told, self._tag(approver), now))
            else:
                all_sent = False
        request = self._table.get(LinkRequest, "latest")
        if request and not request.mailed:
            asked_for = [self._proposals.get(request.proposal_id)] if request.proposal_id else []
            sent = [self._send(approver, asked_for, len(asked_for)) for approver in self._config.approvers]
            if sent and not any(sent):
                return False
            request.mailed = True
            self._table.save(request)
        return all_sent

    def _mark(self, name: str, told: set[tuple[str, Status]], tag: str, now: float) -> None:
        queue = self._proposals.queue(name)
        queue.places = [
            place._replace(mailed_at=place.mailed_at or now, mailed_to=(*place.mailed_to, tag))
            if (place.id, place.status) in told
            else place
            for place in queue.places
        ]
        self._table.save(queue)

    def _send(self, approver: str, proposals: list[Proposal], count: int) -> bool:
        from syncward.proposals import mail  # The scheduler only asks whether there is any.

        base_url, query = self._table.platform.url, f"?token={issue_link(self._proposals, approver)}"
        items = [mail.Item(*_describe(proposal), page_url(base_url, proposal.key) + query) for proposal in proposals]
        subject = items[0].title if count == 1 else f"{count} writes need your decision" if count else "Your new link"
        more = f" The first {len(items)} are below." if count > len(items) else ""
        letter = mail.Letter(
            subject,
            [f"Nothing is sent until a person decides.{more}"],
            items,
            link=None if count == 1 else ("See all that waits", page_url(base_url) + query),
            footer=f"The links work for {LINK_SECONDS // HOUR} hours. Whoever has one can approve in your name, "
            "so do not forward this mail or give it to an agent.",
        )
        try:
            mail.send(self._table.platform, self._config, approver, letter)
        except MailError as error:
            log("mail_failed", cause=str(error))
            return False
        return True

    def _tag(self, approver: str) -> str:
        return self._proposals.digests.of("approver", approver)[:8]


def _describe(proposal: Proposal) -> tuple[str, str]:
    if proposal.status == "unknown":
        return f"Was {proposal.action} on {proposal.target} sent?", "Its answer was lost. Later writes wait for you."
    if proposal.action == "remove":
        return f"Approve removals by the sync {proposal.target}?", "More records left its source than is usual."
    return f"Approve {proposal.action} on {proposal.target}?", f"Asked for by {proposal.by}."
