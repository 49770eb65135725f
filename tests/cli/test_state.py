"""All state moves as one encrypted file."""

import io
import shutil
from dataclasses import replace

import pytest

from syncward.core.clock import HOUR
from syncward.platform.local.folder import FolderBlobs, LocalSecrets
from syncward.platform.local.sqlite import SqliteStore
from syncward.records.lease import OwnedLease
from syncward.records.table import Record
from syncward.wiring.state import archive, restore
from syncward.wiring.state.contents import CARRIED, LEFT_BEHIND
from syncward.wiring.state.export import export_state
from tests.support.loop import Loop
from tests.support.shopify import add_people
from tests.support.stored import telling_values
from tests.support.world import SMS, Crash, crashing, customers, refusal_of

MIRA = "mira.okafor@example.com"


@pytest.fixture(autouse=True)
def passphrase(monkeypatch):
    monkeypatch.setenv("SYNCWARD_PASSPHRASE", "correct horse")
    scrypt = archive.Scrypt
    monkeypatch.setattr(archive, "Scrypt", lambda salt, **cost: scrypt(salt, **cost | {"n": 16}))


def exported(world):
    file = io.BytesIO()
    export_state(world.services(), file, "words", "cli")
    return file.getvalue()


def move_to_new_folder(world, name="new"):
    folder = world.platform.folder / name
    folder.mkdir()
    parts = {"blobs": FolderBlobs(folder / "blobs"), "secrets": LocalSecrets(folder / "secret")}
    world.platform = replace(world.platform, store=SqliteStore(folder / "records.db", world.clock), **parts)


def imported(world, content):
    about = restore.check_file(io.BytesIO(content), "words")
    return restore.import_state(world.services(), about, io.BytesIO(content), "words", "cli")


def test_in_a_new_folder_a_run_sends_nothing_the_erased_stay_erased_and_keys_and_history_go_on(shop):
    shop.syncward("run", "customers")
    erasure = shop.call("brevo_propose", action="privacy.erase", input={"email": MIRA})["proposal_id"]
    shop.approve(erasure)
    shop.call("brevo_apply")
    shop.syncward("keys", "create", "helper")
    assert shop.syncward("state", "export", "backup").code == 0
    content = (shop.folder / "backup").read_bytes()
    assert not [value for value in (*telling_values(shop.export), "customers", "helper") if value.encode() in content]
    assert "file_exists" in shop.syncward("state", "export", "backup").err
    shutil.rmtree(shop.folder / ".syncward")
    outcome, writes = shop.syncward("state", "import", "backup"), len(shop.brevo.writes)
    assert (outcome.code, "Repeat each erasure" in outcome.err) == (0, True)
    shop.edit(shop.export, "Okafor", "Okafor-Roy")
    assert (shop.syncward("run", "customers").code, len(shop.brevo.writes), shop.brevo.contact(MIRA)) == (
        0,
        writes,
        None,
    )
    assert "helper" in shop.syncward("keys", "list").out and erasure in shop.syncward("activity", "--json").out


@pytest.mark.parametrize(
    ("harm", "named"),
    [
        (lambda content: content[:-1], "cut short"),
        (lambda content: content[: -4 - 16 - 8], "cut short"),
        (lambda content: content[:-200] + bytes([content[-200] ^ 1]) + content[-199:], "altered"),
        (lambda content: content + b"\0", "added to"),
        (lambda content: content[:15] + b"\0\3" + content[17:], "Upgrade"),
        (lambda content: b"id,Email\n", "not a file that"),
        (None, "passphrase is wrong"),
    ],
)
def test_a_file_that_cannot_be_trusted_is_refused_and_the_target_is_not_even_made(shop, monkeypatch, harm, named):
    shop.syncward("run", "customers", "--limit", 2)
    shop.syncward("state", "export", "backup")
    if harm:
        (shop.folder / "backup").write_bytes(harm((shop.folder / "backup").read_bytes()))
    else:
        monkeypatch.setenv("SYNCWARD_PASSPHRASE", "wrong")
    outcome = shop.syncward("state", "import", "backup", "--state", "new")
    assert (outcome.code, named in outcome.err, (shop.folder / "new").exists()) == (1, True, False)


def test_a_target_that_is_in_use_is_refused_but_one_that_is_only_paused_is_not(world):
    world.export(customers(2))
    world.run()
    content = exported(world)
    assert refusal_of(imported, world, content).code == "in_use"
    move_to_new_folder(world)
    world.control("pause")
    world.tick()
    assert imported(world, content).records


def test_a_large_ledger_spans_frames(world, monkeypatch):
    monkeypatch.setattr("syncward.wiring.state.contents.FRAME_BYTES", 100)
    world.export(customers(20))
    world.run()
    content = exported(world)
    move_to_new_folder(world)
    imported(world, content)
    world.export(customers(21))
    assert world.counts() == {"insert": 1, "unchanged": 20}


def test_what_was_sent_after_the_export_is_not_sent_again(each_world, monkeypatch):
    world, loop = each_world, Loop(each_world, monkeypatch)
    [mira] = add_people(loop.shop, 1)
    loop.load()
    approved, waiting = world.approved("sms.send", SMS), world.propose("sms.send", SMS | {"content": "Later"})
    content = exported(world)
    world.decide(waiting)
    world.call("brevo_apply")
    loop.shop.add_order("person1@example.com", [loop.tea])
    loop.shop.add_checkout(mira, [loop.tea])
    world.clock.advance(HOUR)
    loop.load()
    assert (len(loop.brevo.sms), len(loop.brevo.automations_fired)) == (2, 2)

    move_to_new_folder(world)
    result = imported(world, content)
    assert (result.in_doubt, result.paused) == ([approved], ["carts", "customers", "opt_outs", "orders", "products"])
    assert world.call("brevo_apply")["stopped"]["reason"] == "unknown"
    world.decide(approved, "was_sent")
    assert "may have been approved and carried out since" in world.browser.get(world.link(waiting)).text
    for name in ("orders", "carts"):
        world.control("resume", name)
        world.counts(name)
    assert (len(loop.brevo.sms), len(loop.brevo.automations_fired)) == (2, 2)


def test_nothing_runs_or_is_sent_during_an_export_and_a_proposal_made_meanwhile_is_whole(world, monkeypatch):
    world.export(customers(2))
    world.run()
    world.approved("sms.send", SMS)
    names, late = world.platform.blobs.names, []

    def meanwhile(folder):
        if not late:
            assert refusal_of(world.run).code == world.call("brevo_apply")["stopped"]["reason"] == "lease_held"
            late.append(world.propose())
        return names(folder)

    monkeypatch.setattr(world.platform.blobs, "names", meanwhile)
    content = exported(world)
    assert world.brevo.sms == []
    assert (len(world.call("brevo_apply")["applied"]), world.run().outcome) == (1, "complete")
    move_to_new_folder(world)
    imported(world, content)
    assert world.proposal(late[0])["status"] == "pending"


def test_an_export_waits_for_a_run_and_then_says_which(world):
    OwnedLease(world.table, "customers", "worker", 900)
    assert "A run of customers" in refusal_of(exported, world).message
    world.clock.advance(900)
    assert exported(world)


def test_an_import_that_is_cut_short_lets_nothing_run_until_it_is_repeated(world, monkeypatch):
    def crash(*arguments):
        raise Crash

    world.export(customers(2))
    world.run()
    content = exported(world)
    move_to_new_folder(world)
    with monkeypatch.context() as patched:
        patched.setattr(restore, "_settle_syncs", crash)
        crashing(imported, world, content)
    world.clock.advance(HOUR)
    assert "repeat it" in refusal_of(world.run).message
    imported(world, content)
    assert world.counts() == {}


def test_a_process_that_still_has_the_earlier_secret_does_nothing(world):
    content = exported(world)
    move_to_new_folder(world)
    earlier = world.platform.secrets.digest_secret()
    imported(world, content)
    world.platform.secrets.replace_digest_secret(earlier)
    assert "five minutes" in refusal_of(world.run).message


def test_every_kind_of_record_is_either_carried_or_left_behind_on_purpose(world):
    kinds = {kind.partition for kind in Record.__subclasses__() if kind.__module__.startswith("syncward")}
    assert kinds <= {*CARRIED, *LEFT_BEHIND} and len(kinds) > 25
