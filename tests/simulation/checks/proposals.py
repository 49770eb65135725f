"""A proposed write goes out once, in order, as it was approved. Each carries a marker that tells it from the others."""

import re

import orjson

from tests.simulation import internals
from tests.simulation.promises import Promise, require

ENDED = ("applied", "failed", "rejected", "cancelled", "expired")
SENDS = ("sms.send", "email.send")
# Seven days, and the longest that a write which began in time can be under way.
LAST_SEND_SECONDS = 7 * 86_400 + 3600


def marker_in(content):
    found = re.search(r"msg-\d+", str(content))
    return found[0] if found else None


class ProposalChecks:
    def __init__(self, sim):
        self._sim = sim
        self.stored = {}  # By id.
        self.inputs = {}  # By marker, as the agent proposed them.
        self.approved = set()  # Markers.
        self.sent_again = set()  # Those that a person asked to have sent again, which gives them more time.
        self._created_at = {}

    def sent_markers(self):
        brevo = self._sim.brevo
        return [sms["content"] for sms in brevo.sms] + [email["subject"] for email in brevo.emails]

    def on_proposal(self, proposal):
        if before := self.stored.get(proposal.id):
            require(proposal.history[: len(before.history)] == before.history, Promise.HISTORY_GROWS, "it was edited")
            # An erasure may still add a line to the history of one that has ended.
            stays = before.status not in ENDED or before.status == proposal.status
            require(stays, Promise.HISTORY_GROWS, f"{before.status} became {proposal.status}")
        self.stored[proposal.id] = proposal
        self._created_at.setdefault(proposal.id, self._sim.loop.time)

    def before_write(self, request):
        marker, body = marker_in(request.content), orjson.loads(request.content)
        is_as_proposed = all(body.get(name) == value for name, value in self.inputs[marker].items())
        require(is_as_proposed, Promise.INPUT_AS_APPROVED, f"{marker} went out as {body}")
        require(marker in self.approved, Promise.WRITE_APPROVED, f"nobody approved {marker}")
        owners = [proposal for proposal in self.stored.values() if self._marker_of(proposal) == marker]
        require(len(owners) == 1, Promise.SENT_ONCE, f"{marker} has {len(owners)} proposals")
        [own] = owners
        require(own.status not in ("rejected", "cancelled", "expired"), Promise.WRITE_APPROVED, f"it is {own.status}")
        if marker not in self.sent_again:
            age = self._sim.loop.time - self._created_at[own.id]
            require(age < LAST_SEND_SECONDS, Promise.WRITE_APPROVED, f"{marker} has expired")
        for other in self.stored.values():
            if other.target == own.target and other.number < own.number:
                require(other.status in ENDED, Promise.WRITES_IN_ORDER, f"{marker} overtook one that is {other.status}")
            if other.id in own.depends_on:
                require(other.status == "applied", Promise.WRITES_IN_ORDER, f"{marker} needs one that {other.status}")

    def after_write(self):
        sent = self.sent_markers()
        require(len(sent) == len(set(sent)), Promise.SENT_ONCE, f"Brevo sent {sorted(sent)}")

    def require_ended(self):
        sent = self.sent_markers()
        for proposal in self.stored.values():
            detail = f"{proposal.action} is {proposal.status}"
            require(proposal.status in ENDED, Promise.PROPOSAL_ENDS, detail)
            if proposal.action in SENDS:
                went_out = self._marker_of(proposal) in sent
                require(went_out == (proposal.status == "applied"), Promise.PROPOSAL_ENDS, detail)

    def _marker_of(self, proposal):
        return marker_in(internals.input_of(self._sim.store, proposal.id))
