"""Which of a sync's proposals give way to which. What stops or frees a sync must not wait for what it would free."""

from syncward.proposals.repository import SYSTEM, Proposals, sync_queue
from syncward.records.proposal import OPEN, Proposal


def open_in(proposals: Proposals, queue: str) -> list[Proposal]:
    now = proposals.table.clock.now()
    found = (proposals.get(entry.proposal_id) for entry in proposals.queues.entries(queue))
    return [proposal for proposal in found if proposal.status_at(now) in OPEN]


def what_a_resume_awaits(proposals: Proposals, sync: str) -> list[str]:
    """Or the sync would run with the definition that is being replaced, or against its own undo."""
    return [one.key for one in open_in(proposals, sync_queue(sync, "define")) if one.action in ("define", "undo")]


def make_way(proposals: Proposals, due: list[Proposal]) -> None:
    """Cancel what would hold up an approved pause or delete among `due`, and is pointless once that is carried out."""
    for index, later in enumerate(due):
        if later.status != "approved" or later.action not in ("pause", "delete"):
            continue
        for earlier in due[:index]:
            is_held_up = earlier.status == "pending" or bool(proposals.awaited_by(earlier))
            if later.action == "pause" and earlier.action == "resume" and is_held_up:
                proposals.cancel(earlier.key, SYSTEM, "paused_again")
            elif later.action == "delete" and earlier.is_from_guard:
                proposals.cancel(earlier.key, SYSTEM, "sync_deleted")
