"""The history behind the stored-state fixtures.

A released format's fixture is never written again. For a new format, run
`SYNCWARD_WRITE_FIXTURES=1 pytest tests/formats`, which adds its files beside the older ones.
Until that format is released, its files may be deleted and written again.
"""

import base64
import io
import json
import sqlite3
from contextlib import closing

from syncward.platform.aws.clients import client
from syncward.platform.aws.dynamodb import DynamoStore
from syncward.records.erasures import record_erasure
from syncward.records.hints import Arrival, Installed, hint
from syncward.records.monitoring import note_told
from syncward.records.parked import park
from syncward.web.keys import create_key
from syncward.wiring.state.export import export_state
from tests.formats.sign_in_story import leave_sign_in_records
from tests.support.chains import WIN_BACK, approved_chain
from tests.support.stored import stored_blobs
from tests.support.world import AGENT, SMS, customer, customers

ROWS = [*customers(8), customer(9, Email="broken"), customer(10, Consent="no")]


def set_up(world):
    world.sync.update(on_missing="delete", schedule="0 3 * * *")
    world.export(ROWS)


def live_through(world):
    """Leaves a record of every kind, and returns what their owners would remember."""
    world.config["connections"]["brevo"]["undo_days"] = 7
    export_state(world.services(), io.BytesIO(), "passphrase", "cli")
    world.export([*ROWS, *customers(3, start=11)])
    plan = world.plan()["plan_id"]
    result = world.call("syncs_apply", plan_id=plan)
    world.export(ROWS)
    world.run()
    applied = world.approved("sms.send", SMS, idempotency_key="first")
    approved_chain(world, WIN_BACK)
    found = world.call("brevo_query", object="contacts", filter=[{"field": "id", "value": 1}], select=True)
    world.approved("contacts.updateMany", {"selection_id": found["selection_id"], "attributes": {"TAGS": "first"}})
    park(world.table, b"a query's state", world.clock.now() + 3600)
    world.approved("lists.create", {"name": "In no folder", "folderId": 99})
    world.call("brevo_apply")
    pending = world.propose("sms.send", SMS | {"content": "Still to approve"}, reason="Asked for")
    world.control("define", sync="mine", definition=world.sync | {"schedule": None})
    record_erasure(world.table, world.services().digests.address("person20@example.com"))
    world.browser.post(f"/approvals/{pending}", data={"resend": "yes"})
    note_told(world.table, "customers", "webhook", "held")
    world.tick()
    ready_plan, token = world.plan()["plan_id"], world.token()
    leave_sign_in_records(world)
    hint(world.table, "mine", ["7"])
    world.table.save(Arrival(key="hint_1", connection="brevo", hints=[(None, "7")], at=world.clock.now()))
    world.table.save(Installed(key="brevo", url="https://syncward.example/hooks/brevo"))
    return {
        "now": world.clock.now(),
        "plan": plan,
        "plan_result": result,
        "ready_plan": ready_plan,
        "applied": applied,
        "pending": pending,
        "token": token,
        "key": create_key(world.platform, AGENT),
        "contacts": [[c.email, c.attributes] for c in world.brevo.contacts.values()],
    }


def dump(world, remembered):
    platform = world.platform
    if isinstance(platform.store, DynamoStore):
        records = client("dynamodb").scan(TableName="syncward")["Items"]
    else:
        with closing(sqlite3.connect(platform.folder / "state" / "records.db")) as database:
            records = list(database.iterdump())
    blobs = {name: base64.b64encode(content).decode() for name, content in stored_blobs(platform).items()}
    secret = platform.secrets.digest_secret()
    return json.dumps({"records": records, "blobs": blobs, "digest_secret": secret, "remembered": remembered}, indent=1)


def restore(world, text):
    stored, platform = json.loads(text), world.platform
    (platform.folder / "state" / "digest-secret").write_text(stored["digest_secret"])
    if isinstance(platform.store, DynamoStore):
        for item in stored["records"]:
            client("dynamodb").put_item(TableName="syncward", Item=item)
    else:
        with closing(sqlite3.connect(platform.folder / "state" / "records.db")) as database:
            database.executescript("\n".join(stored["records"]))
    for name, content in stored["blobs"].items():
        platform.blobs.put(name, base64.b64decode(content))
    world.clock.advance(stored["remembered"]["now"] - world.clock.now())
    for address, attributes in stored["remembered"]["contacts"]:
        world.brevo.add_contact(address, attributes, [2])
    return stored["remembered"]
