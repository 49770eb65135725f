"""Telling approvers what waits for them. The queues record who was told, so mail that fails is sent later."""

from contextlib import suppress

from syncward.config import Config
from syncward.core.clock import HOUR, MINUTE, is_ahead
from syncward.core.errors import Refusal
from syncward.core.logs import log
from syncward.platform.ports import MailError
from syncward.platform.store import Conflict
from syncward.proposals.links import LINK_SECONDS, issue_link, page_url
from syncward.proposals.repository import Proposals
from syncward.records.lease import OwnedLease
from syncward.records.proposal import NEEDS_A_PERSON, LinkRequest, Proposal, QueueEntry

MAX_MAILS_A_MINUTE = 4
MAX_ITEMS = 10
_LEASE = "~approval-mail"
_LEASE_SECONDS = 2 * MINUTE

_GUARD_QUESTIONS = {
    "remove": ("removals", "More records left its source than is usual."),
    "blocklist": (
        "blocklistings",
        "More people said no in its source than is usual. Until they are blocklisted, campaigns may still reach them.",
    ),
    "readdress": ("new email addresses", "More email addresses changed in its source than is usual."),
}
# Each is followed by "the sync NAME".
_SYNC_CHANGES = {
    "define": "defining",
    "delete": "deleting",
    "pause": "pausing",
    "resume": "resuming",
    "rewind": "reading the source again for",
    "resync": "checking every record of",
    "set_aside": "setting aside failed records of",
    "allow_again": "adding back someone who said no, or was deleted, through",
    "release_lease": "ending the lease on",
}
_WHAT_WAITS = "Syncward needs a decision on what is below. The wait pauses no sync, and no campaign that is scheduled."

EntriesByQueue = dict[str, list[QueueEntry]]


class Notifier:
    def __init__(self, proposals: Proposals, config: Config) -> None:
        self._proposals = proposals
        self._table = proposals.table
        self._config = config

    def has_mail(self, queues: EntriesByQueue) -> bool:
        return bool(self._link_request() or self._untold(queues))

    def send_mail(self) -> None:
        # A job that finds the lease taken gives up, so the holder looks again after releasing it.
        while self.has_mail(self._proposals.queues.all()):
            try:
                lease = OwnedLease(self._table, _LEASE, "notifier", _LEASE_SECONDS)
            except Refusal as refusal:
                if refusal.code == "lease_held":
                    return
                raise
            all_told = self._tell_approvers(lease)
            link_sent = self._send_requested_link()
            lease.release()
            if not (all_told and link_sent):
                return

    def _link_request(self) -> LinkRequest | None:
        request = self._table.get(LinkRequest, "latest")
        return request if request and not request.mailed else None

    def _untold(self, queues: EntriesByQueue) -> dict[str, EntriesByQueue]:
        """For each approver, what waits for a person and was not yet mailed to them."""
        if self._recent_rounds(queues) >= MAX_MAILS_A_MINUTE:
            return {}
        untold: dict[str, EntriesByQueue] = {}
        for name, entries in queues.items():
            waiting = [entry for entry in entries if entry.status in NEEDS_A_PERSON]
            if not waiting:
                continue  # Skipping the tags here lets an idle tick run without reading the digest secret.
            for approver in self._config.approvers:
                tag = self._tag(approver)
                if news := [entry for entry in waiting if tag not in entry.mailed_to]:
                    untold.setdefault(approver, {})[name] = news
        return untold

    def _recent_rounds(self, queues: EntriesByQueue) -> int:
        a_minute_ago = self._table.clock.now() - MINUTE
        return sum(1 for mailed_at in self._mailing_times(queues) if mailed_at > a_minute_ago)

    def _tell_approvers(self, lease: OwnedLease) -> bool:
        """Send one round of mail, and return whether all of it went out."""
        queues = self._proposals.queues.all()
        # Rounds are counted by their times, so each needs a time of its own even if the clock has not moved.
        latest_round = max(self._mailing_times(queues), default=0)
        now = max(self._table.clock.now(), latest_round + 0.001)
        all_sent = True
        for approver, untold in self._untold(queues).items():
            lease.keep_alive()
            ids = [entry.proposal_id for entries in untold.values() for entry in entries]
            named = self._still_waiting(ids[:MAX_ITEMS])  # Another approver may have decided since this round began.
            count = len(named) + len(ids[MAX_ITEMS:])
            if count and not self._send(approver, named, count):
                all_sent = False
                continue
            for name, entries in untold.items():
                self._mark_mailed(name, entries, self._tag(approver), now)
        return all_sent

    def _mark_mailed(self, name: str, entries: list[QueueEntry], tag: str, now: float) -> None:
        # An entry whose status has changed since it was read needs a mail of its own.
        told = {(entry.proposal_id, entry.status) for entry in entries}

        def mark(entry: QueueEntry) -> QueueEntry:
            if (entry.proposal_id, entry.status) not in told or tag in entry.mailed_to:
                return entry
            return entry._replace(mailed_at=entry.mailed_at or now, mailed_to=(*entry.mailed_to, tag))

        self._proposals.queues.edit_entries(name, mark)

    def _send_requested_link(self) -> bool:
        """Return False if a link was asked for and reached nobody, so that it is tried again later."""
        request = self._link_request()
        if not request:
            return True
        named = self._still_waiting([request.proposal_id] if request.proposal_id else [])
        sent = [self._send(approver, named, len(named)) for approver in self._config.approvers]
        if sent and not any(sent):
            return False
        request.mailed = True
        with suppress(Conflict):  # A link was asked for again meanwhile. The next round mails that one.
            self._table.save(request)
        return True

    def _send(self, approver: str, proposals: list[Proposal], count: int) -> bool:
        from syncward.proposals import mail  # Imported late: the scheduler uses this class, and needs no Jinja.

        base_url = self._table.platform.url
        query = f"?token={issue_link(self._proposals, approver)}"
        items = [mail.Item(*_describe(proposal), page_url(base_url, proposal.key) + query) for proposal in proposals]
        if count == 0:
            subject = "Your new link"
        elif count == 1:
            subject = items[0].title
        else:
            subject = f"{count} writes need your decision"
        more = f" The first {len(items)} are below." if count > len(items) else ""
        letter = mail.Letter(
            subject,
            [_WHAT_WAITS + more if count else "It opens whatever needs your decision."],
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

    def _mailing_times(self, queues: EntriesByQueue) -> set[float]:
        """One time for each round of mail whose proposals still wait. A decision clears an entry's time."""
        now = self._table.clock.now()
        times = {entry.mailed_at for entries in queues.values() for entry in entries if entry.mailed_at}
        return {moment for moment in times if not is_ahead(moment, now)}

    def _still_waiting(self, ids: list[str]) -> list[Proposal]:
        now = self._table.clock.now()
        return [proposal for proposal in map(self._proposals.get, ids) if proposal.status_at(now) in NEEDS_A_PERSON]

    def _tag(self, approver: str) -> str:
        return self._proposals.digests.of("approver", approver)[:8]


def _describe(proposal: Proposal) -> tuple[str, str]:
    if proposal.status == "unknown":
        return f"Was {proposal.action} on {proposal.target} sent?", "Its answer was lost. Later writes wait for you."
    if proposal.is_from_guard:
        changes, cause = _GUARD_QUESTIONS[proposal.action]
        return f"Approve {changes} by the sync {proposal.target}?", cause
    if proposal.kind == "sync" and (change := _SYNC_CHANGES.get(proposal.action)):
        return f"Approve {change} the sync {proposal.target}?", f"Asked for by {proposal.by}."
    return f"Approve {proposal.action} on {proposal.target}?", f"Asked for by {proposal.by}."
