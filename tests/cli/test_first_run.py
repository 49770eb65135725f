"""From an export and a key to a working sync: init, check, preview, run and status."""

import csv
import io
import shutil
import socket
import tomllib

import jsonschema
import orjson
import pytest

from syncward.sandbox.brevo import BrevoSimulator


def started_afresh(shop, *options):
    shop.config.unlink()
    return shop.syncward("init", "exports/customers.csv", "--base-url", f"{shop.brevo_url}/v3", *options)


def failures(shop):
    return [
        check["message"] for check in shop.syncward("check", "--json").json["checks"] if check["outcome"] == "failed"
    ]


def test_init_check_preview_and_run_take_an_export_into_brevo_unedited(shop):
    assert "Default Address City -> CITY" in started_afresh(shop).out
    assert shop.syncward("check").code == 0
    preview = shop.syncward("preview", "customers", "--json")
    assert (preview.code, preview.json["counts"]["insert"], shop.brevo.writes) == (0, 34, [])
    assert shop.syncward("run", "customers", "--json").json["counts"] == preview.json["counts"]
    mira = shop.brevo.contact("mira.okafor@example.com").attributes
    assert (mira["FIRSTNAME"], mira["SMS"], mira["ZIP"], mira["COUNTRY"]) == ("Mira", "33612300000", "69001", "FR")


def test_init_finds_a_french_accounts_attributes_and_a_french_exports_columns(shop):
    shop.on_request = BrevoSimulator(language="fr").handle
    shop.export.write_bytes("Prénom;Nom;Adresse e-mail;Ville\nLéa;Moreau;lea@example.com;Nice\n".encode("cp1252"))
    assert "--encoding" in started_afresh(shop).err
    shop.config.touch()
    started_afresh(shop, "--encoding", "cp1252")
    sync = tomllib.loads(shop.config.read_text(encoding="utf-8"))["syncs"]["customers"]
    assert sync["fields"] == {"email": "Adresse e-mail", "PRENOM": "Prénom", "NOM": "Nom", "VILLE": "Ville"}
    assert (
        "consent: a contacts sync must state it" in shop.syncward("check").err
    )  # No column tells, so it is not guessed.


def test_init_maps_a_number_only_together_with_sms_consent(shop):
    started_afresh(shop)
    sync = tomllib.loads(shop.config.read_text(encoding="utf-8"))["syncs"]["customers"]
    assert sync["sms_consent"] == {"field": "Accepts SMS Marketing", "subscribed": ["yes"], "withdrawn": []}
    assert sync["fields"]["SMS"]["from"] == "Phone"
    shop.edit(shop.export, "Accepts SMS Marketing", "Other")
    assert "no number is mapped" in started_afresh(shop).out
    text = shop.config.read_text(encoding="utf-8")
    sync = tomllib.loads(text)["syncs"]["customers"]
    assert "sms_consent" not in sync and "SMS" not in sync["fields"]
    assert "# No column says who agreed to SMS" in text


def test_init_works_without_a_key_and_overwrites_nothing(shop, monkeypatch):
    assert "already exists" in shop.syncward("init").err
    monkeypatch.delenv("BREVO_API_KEY")
    shop.edit(shop.export, "Note", '"No""te\nurl = 1"')
    outcome = started_afresh(shop)
    assert (outcome.code, "BREVO_API_KEY is not set" in outcome.err, shop.brevo.requests) == (0, True, [])


def test_the_schema_for_editors_accepts_what_init_writes_and_refuses_a_misspelling(shop):
    started_afresh(shop, "--approver", "ops@shop.example")
    settings = tomllib.loads(shop.config.read_text(encoding="utf-8"))
    schema = orjson.loads((shop.folder / "syncward.schema.json").read_bytes())
    settings["syncs"]["customers"]["consent"] = "assume"
    jsonschema.validate(settings, schema)
    settings["syncs"]["customers"]["shedule"] = "* * * * *"
    with pytest.raises(jsonschema.ValidationError, match="shedule"):
        jsonschema.validate(settings, schema)


@pytest.mark.parametrize(
    ("spoil", "fix"),
    [
        (lambda shop: setattr(shop.brevo, "api_key", "other"), "Check the key at env:BREVO_API_KEY"),
        (lambda shop: setattr(shop.brevo, "block_address", True), "Authorised IPs"),
        (lambda shop: shop.edit(shop.config, "list_id = 2", "list_id = 9"), "Brevo has no list 9"),
        (lambda shop: shop.edit(shop.config, "CITY =", "CITTY ="), "Did you mean 'CITY'"),
        (lambda shop: shop.edit(shop.export, "Total Spent", "Total Spend"), "Did you mean 'Total Spend'"),
    ],
)
def test_check_names_each_fault_with_its_fix(shop, spoil, fix):
    spoil(shop)
    assert {fix in message for message in failures(shop)} == {True}
    assert (shop.syncward("check").code, shop.brevo.writes) == (1, [])


def test_check_tries_the_mail(shop):
    assert "A test mail went to ops@shop.example" in shop.syncward("check", "--send-mail").out
    assert len(list((shop.folder / ".syncward" / "outbox").iterdir())) == 1
    with socket.socket() as bound_but_deaf:
        bound_but_deaf.bind(("127.0.0.1", 0))
        mail = f'[mail]\nsmtp_host = "127.0.0.1"\nsmtp_port = {bound_but_deaf.getsockname()[1]}\n[connections.brevo]'
        shop.edit(shop.config, "[connections.brevo]", mail)
        assert ["`mail` settings" in message for message in failures(shop)] == [True]


def test_a_limited_run_exits_three_because_records_wait(shop):
    assert (shop.syncward("run", "customers", "--limit", "2").code, len(shop.brevo.contacts)) == (3, 2)


def test_status_shows_lag_failures_and_what_waits(shop):
    assert (shop.syncward("status").code, "never caught up" in shop.syncward("status").out) == (0, True)
    shop.edit(shop.export, "mira.okafor@example.com", "mira")
    shop.syncward("run", "customers")
    proposal = shop.call("brevo_propose", action="contacts.upsert", input={"email": "a@example.com"})
    outcome = shop.syncward("status")
    shown = ("customers: held, caught up", "33 inserted", "line 2, email", proposal["proposal_id"], "set-aside")
    assert (outcome.code, [text in outcome.out for text in shown]) == (3, [True] * 5)
    assert shop.syncward("status", "customers", "--json").json["syncs"][0]["failed"] == 1


def test_every_failure_exports_as_csv_that_a_spreadsheet_will_not_run(shop):
    shop.edit(shop.config, 'path = "customers.csv"', 'path = "/"')
    shop.export.with_name("=1+1.csv").write_bytes(shop.export.read_bytes().replace(b"@example.com", b"@"))
    shop.export.unlink()
    shop.syncward("run", "customers")
    rows = list(csv.DictReader(io.StringIO(shop.syncward("status", "--failures").out)))
    assert (len(rows), {(row["scope"], row["reason"]) for row in rows}) == (38, {("'=1+1.csv", "invalid_email")})


def test_the_shell_can_complete_commands_and_tools(shop, monkeypatch):
    monkeypatch.setenv("_SYNCWARD_COMPLETE", "complete_bash")
    for words, position, completed in (
        ("syncward pre", "1", "preview"),
        ("syncward call syncs_d", "2", "syncs_dryRun"),
    ):
        monkeypatch.setenv("COMP_WORDS", words)
        monkeypatch.setenv("COMP_CWORD", position)
        assert shop.syncward().out.split() == [completed]


def test_a_preview_lists_its_changes_as_csv_and_never_over_a_file(shop, tmp_path):
    listing = tmp_path / "changes.csv"
    assert shop.syncward("preview", "customers", "--csv", str(listing)).code == 0
    text = listing.read_text(encoding="utf-8-sig")
    assert '"insert","2","mira.okafor@example.com","SMS","","\'+33612300000"' in text
    assert "cannot create" in shop.syncward("preview", "customers", "--csv", str(listing)).err
    assert listing.read_text(encoding="utf-8-sig") == text


@pytest.mark.parametrize("cause", [KeyboardInterrupt, OSError])
def test_a_preview_that_is_cut_short_leaves_no_csv_to_pass_for_the_whole(shop, tmp_path, monkeypatch, cause):
    def cut_short(*arguments):
        raise cause

    monkeypatch.setattr("syncward.wiring.previews.preview_run", cut_short)
    listing = tmp_path / "changes.csv"
    assert shop.syncward("preview", "customers", "--csv", str(listing)).code != 0
    assert not listing.exists()


def test_a_batch_that_was_cut_off_is_not_reported_as_nothing(shop):
    shop.brevo.fail("POST", "/contacts", status=401, skip=3)
    run, status = shop.syncward("run", "customers"), shop.syncward("status")
    assert ["A batch of 34 was under way" in outcome.out for outcome in (run, status)] == [True, True]
    assert "nothing new" not in run.out + status.out


def test_status_gives_a_command_for_a_run_that_was_left_unfinished(shop):
    shop.syncward("run", "customers", "--limit", "2")
    status = shop.syncward("status")
    assert (status.code, "`syncward run customers`" in status.out) == (3, True)


def test_check_fails_when_every_record_would_and_when_the_ledger_is_damaged(shop):
    shop.syncward("run", "customers")
    shutil.rmtree(shop.folder / ".syncward" / "blobs" / "ledger")
    shop.edit(shop.config, 'TOTAL_SPENT = "Total Spent"', 'TOTAL_SPENT = "Email"')
    records, ledger = failures(shop)
    assert ("38 of the first 38" in records, "rebuild the ledger" in ledger) == (True, True)


def test_a_key_for_a_misspelt_sync_is_made_with_a_warning(shop):
    outcome = shop.syncward("keys", "create", "helper", "--sync", "custmers")
    assert (outcome.code, "Did you mean 'customers'" in outcome.err) == (0, True)
