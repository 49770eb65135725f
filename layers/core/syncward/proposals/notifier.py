"""Telling people what waits for them, and what failed. What was told is on record, so mail that fails goes later."""

from collections.abc import Callable
from contextlib import suppress
from operator import methodcaller
from typing import TYPE_CHECKING

from syncward.config import Config
from syncward.core.clock import HOUR, MINUTE, is_ahead
from syncward.core.errors import Refusal
from syncward.platform.store import Conflict
from syncward.proposals.links import issue_link
from syncward.proposals.repository import STOP_QUEUES, Proposals
from syncward.proposals.sign_in_mail import SignInMail
from syncward.records.lease import OwnedLease
from syncward.records.monitoring import FailedWrites, failed_writes
from syncward.records.proposal import NEEDS_A_PERSON, LinkRequest, Proposal, QueueEntry

if TYPE_CHECKING:
    from syncward.proposals.letters import Letters
    from syncward.proposals.mail import Letter

# Before the next mail, by how many of the last hour's are unanswered. Five minutes of proposals make five at most.
GAPS_SECONDS = (0, 0, 0, 2 * MINUTE, 5 * MINUTE)
MAX_ITEMS = 10
_LEASE = "~approval-mail"
_LEASE_SECONDS = 2 * MINUTE

EntriesByQueue = dict[str, list[QueueEntry]]


class Notifier:
    def __init__(self, proposals: Proposals, config: Config) -> None:
        self._proposals = proposals
        self._table = proposals.table
        self._config = config
        self._sign_in_mail = SignInMail(proposals.table, proposals.digests, config)

    def has_mail(self, queues: EntriesByQueue) -> bool:
        return bool(self._link_request() or self._untold(queues) or self._due_failures() or self._sign_in_mail.is_due())

    def send_mail(self) -> None:
        # A job that finds the lease taken gives up, so the holder looks again after releasing it.
        while self.has_mail(self._proposals.queues.all()):
            try:
                lease = OwnedLease(self._table, _LEASE, "notifier", _LEASE_SECONDS)
            except Refusal as refusal:
                if refusal.code == "lease_held":
                    return
                raise
            sign_ins_sent = self._sign_in_mail.send(lease)
            all_told = self._tell_approvers(lease)
            link_sent = self._send_requested_link()
            failures_told = self._tell_of_failures()
            lease.release()
            if not (sign_ins_sent and all_told and link_sent and failures_told):
                return

    def _link_request(self) -> LinkRequest | None:
        request = self._table.get(LinkRequest, "latest")
        return request if request and not request.mailed else None

    def _untold(self, queues: EntriesByQueue) -> dict[str, EntriesByQueue]:
        """For each approver, what waits for a person and was not yet mailed to them."""
        if self._is_gathering(queues):  # A request to stop something cannot wait.
            queues = {name: entries for name, entries in queues.items() if name.startswith(STOP_QUEUES)}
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

    def _is_gathering(self, queues: EntriesByQueue) -> bool:
        """The more mails still wait for an answer, the longer the next one waits for company."""
        now = self._table.clock.now()
        rounds = [mailed_at for mailed_at in self._mailing_times(queues) if mailed_at > now - HOUR]
        gap = GAPS_SECONDS[min(len(rounds), len(GAPS_SECONDS) - 1)]
        return gap > 0 and now < max(rounds) + gap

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
            if count and not self._send(approver, methodcaller("questions", named, count)):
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
        if named := self._still_waiting([request.proposal_id] if request.proposal_id else []):
            sent = [self._send(approver, lambda mail: mail.questions(named, 1)) for approver in self._config.approvers]
        else:
            sent = [self._send(person, lambda mail: mail.new_link(request.page)) for person in self._config.people]
        if sent and not any(sent):
            return False
        request.mailed = True
        with suppress(Conflict):  # A link was asked for again meanwhile. The next round mails that one.
            self._table.save(request)
        return True

    def _due_failures(self) -> FailedWrites | None:
        untold = failed_writes(self._table)
        has_waited = abs(self._table.clock.now() - untold.mailed_at) >= GAPS_SECONDS[-1]
        return untold if untold.count and has_waited and self._config.people else None

    def _tell_of_failures(self) -> bool:
        """Return False if the news reached nobody."""
        if not (told := self._due_failures()):
            return True
        failed = list(map(self._proposals.get, told.proposal_ids))
        sent = [self._send(person, lambda mail: mail.failures(failed, told.count)) for person in self._config.people]
        if not any(sent):
            return False

        def mark() -> None:
            untold = failed_writes(self._table)
            untold.count = max(0, untold.count - told.count)
            untold.proposal_ids = [one for one in untold.proposal_ids if one not in told.proposal_ids]
            untold.mailed_at = self._table.clock.now()
            self._table.save(untold)

        self._table.retrying(mark)
        return True

    def _send(self, person: str, compose: Callable[["Letters"], "Letter"]) -> bool:
        # Imported late: the scheduler uses this class, and needs no Jinja.
        from syncward.proposals import mail
        from syncward.proposals.letters import Letters

        letters = Letters(self._config, self._table.platform.url, person, issue_link(self._proposals, person))
        return mail.try_to_send(self._table.platform, self._config, person, compose(letters))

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
