import base64
import csv
import hashlib
import logging
import re

import orjson
import pytest

from syncward.core.digests import Digests
from syncward.records.table import FORMAT
from syncward.sandbox.shop import write_export
from syncward.tools.dispatch import invoke
from tests.support.stored import everything_stored, stored_blobs, stored_rows, telling_values
from tests.support.world import AGENT


@pytest.fixture(params=[("Customer ID", 0), ("Email", 7), ("Phone", 0)], ids=str)
def used(each_world, request, caplog):
    """An installation after plans, runs, failures and a held removal, and all that it stored, mailed and logged."""
    world, export, jobs = each_world, each_world.exports / "customers.csv", []
    key, world.config["connections"]["brevo"]["undo_days"] = request.param
    caplog.set_level(logging.DEBUG, "syncward")
    send = world.platform.queue.send
    world.platform.queue.send = lambda job: (jobs.append(job), send(job))
    world.sync.update(key=key, consent="assume", on_missing="delete")
    world.sync["fields"] = {"email": "Email", "LASTNAME": "Last Name", "CITY": "Default Address City", "SMS": "Phone"}
    write_export(export)
    with export.open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    telling = telling_values(export)
    world.brevo.refused_addresses.add(rows[1]["Email"])

    def call(tool, **arguments):
        return invoke(world.services, tool, AGENT, arguments).get("result")

    call("syncs_apply", plan_id=call("syncs_dryRun", sync="customers")["plan_id"])
    call("syncs_explain", sync="customers", key=rows[0][key].lstrip("'"))
    call("brevo_read", action="contacts.get", input={"identifier": rows[0]["Email"]})
    call("brevo_read", action=rows[0]["Email"], input={"plan_id": rows[0]["Email"]})
    call("plans_get", plan_id=rows[0]["Email"])
    world.export([rows[0] | {"Phone": rows[0]["Last Name"]}, *rows[1:20]])
    call("syncs_run", sync="customers")
    world.tick()
    world.tick()
    assert world.status()["failed"] and world.status()["held_removals"] and len(world.brevo.contacts) > 20
    logged = [(record.getMessage(), record.__dict__.get("fields")) for record in caplog.records]
    assert len(logged) > 6
    mails = b"".join(mail.as_bytes() for mail in world.mails())
    packed = b"".join(
        map(base64.urlsafe_b64decode, re.findall(rb'"records":"([^"]{40,})"', everything_stored(world.platform)))
    )
    return rows, telling, everything_stored(world.platform) + packed + mails + repr((logged, jobs)).encode()


def test_nothing_stored_mailed_queued_or_logged_holds_a_value_or_a_credential(used):
    rows, telling, kept = used
    assert [value for value in (*telling, "sandbox-key") if value.encode() in kept] == []
    for row in filter(lambda row: row["Email"], rows):
        for unkeyed in (hashlib.sha256, hashlib.md5, lambda text: hashlib.blake2b(text, digest_size=8)):
            digest = unkeyed(row["Email"].encode())
            assert digest.digest()[:8] not in kept and digest.hexdigest()[:16].encode() not in kept


def test_two_installations_have_different_digests_of_one_address():
    assert Digests("one").address("mira@example.com") != Digests("other").address("mira@example.com")


def test_every_record_and_blob_carries_a_format_version(each_world):
    world = each_world
    world.export([{"id": 1, "Email": "mira@example.com", "Name": "Mira", "City": "Lyon", "Consent": "yes"}])
    world.call("syncs_apply", plan_id=world.plan()["plan_id"])
    world.approved(idempotency_key="one")
    world.call("brevo_apply")
    rows = stored_rows(world.platform)
    assert {"cursor", "lease", "plan", "proposal", "queue", "input", "link"} <= {kind for kind, _ in rows}
    assert {orjson.loads(body)["format"] for body in rows.values()} == {FORMAT}
    assert {blob[:6] for blob in stored_blobs(world.platform).values()} == {b"SWLG\x02\x00", b"SWPL\x02\x00"}
