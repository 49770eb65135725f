"""The wording of the mail that carries a person's link."""

from dataclasses import dataclass

from syncward.config import Config
from syncward.core.clock import HOUR
from syncward.proposals.gists import gist_of
from syncward.proposals.links import LINK_SECONDS, page_url
from syncward.proposals.mail import Item, Letter
from syncward.records.proposal import Proposal

_GUARD_QUESTIONS = {
    "remove": ("removals", "More records left its source than is usual."),
    "blocklist": (
        "blocklistings",
        "More people said no in its source than is usual. Until they are blocklisted, campaigns may still reach them.",
    ),
    "readdress": ("new email addresses", "More email addresses changed in its source than is usual."),
    "unlist": ("list exits", "More records stopped passing the filters of its lists than is usual."),
    "unsubscribe": (
        "unsubscriptions",
        "More people opted out in its source than is usual. Until this is approved, the shop may still mail them.",
    ),
}
_WHAT_WAITS = "Syncward needs a decision on what is below. The wait pauses no sync, and no campaign that is scheduled."
_IN_DOUBT = "A write may have gone out, and Syncward cannot tell. Its page shows what has been found of it."
_PAGES = {
    "approvals": "See all that waits",
    "syncs": "See the syncs",
    "activity": "See the activity log",
    "passkeys": "See your passkeys",
}


@dataclass(frozen=True)
class Letters:
    config: Config
    base_url: str
    person: str
    token: str

    def questions(self, proposals: list[Proposal], count: int) -> Letter:
        """`proposals` are the first of `count`."""
        items = [self._item(proposal, *self._question(proposal)) for proposal in proposals]
        statuses = {proposal.status for proposal in proposals}
        paragraphs = [text for status, text in (("unknown", _IN_DOUBT), ("pending", _WHAT_WAITS)) if status in statuses]
        if count == len(items) == 1:
            return self._letter(items[0].title, paragraphs, items, None)
        more = [f"The first {len(items)} are below."] if count > len(items) else []
        return self._letter(f"{count} requests need your decision", paragraphs + more, items, "approvals")

    def failures(self, proposals: list[Proposal], count: int) -> Letter:
        items = [self._item(one, f"Not done: {gist_of(self.config, one)}", _how_it_ended(one)) for one in proposals]
        subject = items[0].title if count == len(items) == 1 else f"{count} approved requests were not carried out"
        return self._letter(
            subject, ["Nothing tries again by itself."], items, None if count == len(items) == 1 else "activity"
        )

    def new_link(self, page: str) -> Letter:
        return self._letter("Your new link", ["It opens the inbox, the syncs and the activity log."], [], page)

    def _question(self, proposal: Proposal) -> tuple[str, str]:
        gist = gist_of(self.config, proposal)
        if proposal.status == "unknown":
            return f"Did it go out? Syncward tried to {gist}", "Its answer was lost. Later writes wait for you."
        if proposal.is_from_guard:
            changes, cause = _GUARD_QUESTIONS[proposal.action]
            return f"Approve {changes} by the sync {proposal.target}?", cause
        return f"May {proposal.by} {gist}?", "Its page says who is affected."

    def _item(self, proposal: Proposal, title: str, detail: str) -> Item:
        return Item(title, detail, f"{page_url(self.base_url, proposal.key)}?token={self.token}")

    def _letter(self, subject: str, paragraphs: list[str], items: list[Item], page: str | None) -> Letter:
        link_decides = self.person in self.config.approvers and not self.config.require_passkey
        power = "approve in your name" if link_decides else "see customers' data and pause syncs"
        footer = (
            f"The links work for {LINK_SECONDS // HOUR} hours. Whoever has one can {power}, "
            "so do not forward this mail or give it to an agent."
        )
        link = (_PAGES[page], f"{self.base_url}/{page}?token={self.token}") if page else None
        return Letter(subject, paragraphs, items, link, footer)


def _how_it_ended(proposal: Proposal) -> str:
    approval = proposal.last_event("approved")
    ending = "expired before it was applied" if proposal.status == "expired" else "failed. Its page says why"
    return f"It was approved by {approval.by if approval else 'a person'}, and then {ending}."
