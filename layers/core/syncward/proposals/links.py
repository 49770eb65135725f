"""Addresses of the approval pages, and the mailed tokens that are the only authority to decide."""

from syncward.core.clock import HOUR
from syncward.core.config import Config
from syncward.proposals.book import Proposals
from syncward.records.proposal import ApprovalLink, LinkRequest

LINK_SECONDS = 48 * HOUR
FRESH_LINK_EVERY_SECONDS = 300


def page_url(base_url: str, proposal_id: str | None = None) -> str:
    return f"{base_url}/approvals/{proposal_id}" if proposal_id else f"{base_url}/approvals"


def issue_link(proposals: Proposals, approver: str) -> str:
    token = proposals.table.platform.random_hex(32)
    expires_at = proposals.table.clock.now() + LINK_SECONDS
    proposals.table.save(
        ApprovalLink(key=proposals.digests.of("link", token), approver=approver, expires_at=expires_at)
    )
    return token


def approver_with(proposals: Proposals, config: Config, token: str) -> str | None:
    link = proposals.table.get(ApprovalLink, proposals.digests.of("link", token)) if token else None
    valid = link and proposals.table.clock.now() < link.expires_at and link.approver in config.approvers
    return link.approver if link and valid else None


def request_fresh_link(proposals: Proposals, proposal_id: str | None) -> bool:
    """Anyone with a page's address may ask, so the limit is one for the whole installation. False past it."""
    table = proposals.table

    def attempt() -> bool:
        request = table.get(LinkRequest, "latest") or LinkRequest(key="latest")
        if table.clock.now() - request.requested_at < FRESH_LINK_EVERY_SECONDS:
            return False
        request.proposal_id, request.requested_at, request.mailed = proposal_id, table.clock.now(), False
        table.save(request)
        return True

    if granted := table.retrying(attempt):
        table.platform.queue.send({"kind": "mail", "name": "approvals"})
    return granted
