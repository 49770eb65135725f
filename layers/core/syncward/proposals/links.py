"""Addresses of the approval pages, and the mailed tokens that are the only authority to decide."""

from syncward.config import Config
from syncward.core.clock import HOUR
from syncward.proposals.repository import Proposals
from syncward.records.proposal import ApprovalLink, LinkRequest

LINK_SECONDS = 48 * HOUR
FRESH_LINK_EVERY_SECONDS = 300


def page_url(base_url: str, proposal_id: str | None = None) -> str:
    return f"{base_url}/approvals/{proposal_id}" if proposal_id else f"{base_url}/approvals"


def issue_link(proposals: Proposals, person: str) -> str:
    token = proposals.table.platform.random_hex(32)
    expires_at = proposals.table.clock.now() + LINK_SECONDS
    proposals.table.save(ApprovalLink(key=proposals.digests.of("link", token), approver=person, expires_at=expires_at))
    return token


def person_with(proposals: Proposals, config: Config, token: str) -> str | None:
    """An approver, or an operator who may only look and pause."""
    if not token:
        return None
    link = proposals.table.get(ApprovalLink, proposals.digests.of("link", token))
    if not link or proposals.table.clock.now() >= link.expires_at:
        return None
    return link.approver if link.approver in config.people else None


def request_fresh_link(proposals: Proposals, proposal_id: str | None, page: str = "approvals") -> bool:
    """Ask for a new link to be mailed. Return False if one was asked for too recently.

    Anyone with a page's address may ask, so the whole installation shares one limit.
    """
    table = proposals.table

    def attempt() -> bool:
        request = table.get(LinkRequest, "latest") or LinkRequest(key="latest")
        if abs(table.clock.now() - request.requested_at) < FRESH_LINK_EVERY_SECONDS:
            return False
        request.proposal_id = proposal_id
        request.page = page
        request.requested_at = table.clock.now()
        request.mailed = False
        table.save(request)
        return True

    if granted := table.retrying(attempt):
        table.platform.queue.send({"kind": "mail", "name": "approvals"})
    return granted
