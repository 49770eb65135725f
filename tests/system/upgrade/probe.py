"""A program that says what a version makes of each sync definition. It runs under the release and under this one.

It reaches no provider, so it also covers sources that the other tests do not read, such as PostgreSQL.
"""

import json
import sys
from pathlib import Path

from syncward.cli.options import operator
from syncward.core.clock import Budget
from syncward.core.errors import Refusal
from syncward.tools.dispatch import invoke
from syncward.wiring.local import LocalInstallation

try:
    from syncward.sync.open_sync import OpenSync
except ModuleNotFoundError:
    from syncward.sync.state import OpenSync


def format_1_digests(sync):
    """What the release stores in a cursor, and what this code expects to find in a cursor of the release."""
    try:
        from syncward.sync.identity import Identity
    except ModuleNotFoundError:
        sync.align(0)
        return sync.cursor.model_dump(include={"source", "destination", "mapping", "keyed_by"})
    identity = Identity(sync.sync, sync.runtime.digests)
    return {
        "source": identity.source_settings(),
        "destination": identity.format_1_destination(),
        "mapping": identity.mapping(),
        "keyed_by": identity.key_salt(sync.cursor, source=""),
    }


def as_operator(config, state):
    try:
        installation = LocalInstallation(config, state)
    except Refusal as refusal:
        return refusal.code
    services = installation.services()
    open_runtime = getattr(services, "runtime", None) or services.context
    sync = OpenSync(open_runtime(Budget(services.clock), read_only=True), services.syncs.get("probed"))
    return {
        "digests": format_1_digests(sync),
        "digest for plans": sync.definition_digest,
        "meaning": sync.definition.written(),
        "syncs_list": call(installation, "syncs_list")["result"]["syncs"],
        "syncs_status": call(installation, "syncs_status", sync="probed")["result"]["definition"],
    }


def as_agent(installation, definition):
    reply = call(installation, "syncs_propose", sync="mine", action="define", input={"definition": definition})
    if "error" in reply:
        return reply["error"]["code"]
    proposal = call(installation, "proposals_get", proposal_id=reply["result"]["proposal_id"])["result"]
    call(installation, "proposals_cancel", proposal_id=proposal["proposal_id"])
    return {"input": proposal["input"], "digest": proposal["digest"]}


def call(installation, tool, **arguments):
    return invoke(installation.services, tool, operator(), arguments)


if __name__ == "__main__":
    state = Path(".syncward")
    cases = json.loads(Path("cases.json").read_text())
    found = {f"operator: {name}": as_operator(Path(file), state) for name, file in cases["files"].items()}
    plain = LocalInstallation(Path("syncward.toml"), state)
    found |= {f"agent: {name}": as_agent(plain, definition) for name, definition in cases["definitions"].items()}
    json.dump(found, sys.stdout)
