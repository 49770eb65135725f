"""The part of the fixtures' history that is about passkeys and the built-in OAuth server."""

from syncward.proposals.links import issue_link
from tests.support.passkeys import enrolled
from tests.support.sign_in import Flow
from tests.support.world import APPROVER


def leave_sign_in_records(world):
    """Leaves one record of each kind, and returns the client's id and tokens.

    Call it last: it works off the queued jobs, and any later mail job would deliver and delete the passkey's notice.
    """
    before = dict(world.config)
    flow = Flow(world)
    tokens = flow.tokens()
    address = f"/passkeys?token={issue_link(world.services().proposals, APPROVER)}"
    enrolled(world, APPROVER).submit(world.browser, address, {}).raise_for_status()
    world.config.clear()
    world.config.update(before)
    return {"client_id": flow.client_id, **tokens}
