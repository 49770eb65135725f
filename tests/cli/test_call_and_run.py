import signal
import threading

import pytest


def test_run_catches_up_and_exits_zero(shop):
    first, second = shop.syncward("run", "customers"), shop.syncward("run", "customers", "--json")
    assert (first.code, first.out.splitlines()[0]) == (0, "customers: 34 inserted, 6 skipped")
    assert (second.code, sum(second.json["counts"].values())) == (0, 0)
    assert len(shop.brevo.contacts) == 34


def test_run_exits_three_while_a_record_fails_and_names_its_line_field_and_fix(shop):
    shop.edit(shop.export, "mira.okafor@example.com", "mira.okafor@example")
    for _ in range(2):
        outcome = shop.syncward("run", "customers")
        assert outcome.code == 3
        assert "customers.csv, line 2, email: This is not an email address. Correct it in the source." in outcome.out


def test_call_prints_json_logs_to_standard_error_and_finishes_queued_work(shop):
    outcome = shop.syncward("call", "syncs.run", '{"sync": "customers"}')
    assert (outcome.code, outcome.json["status"], len(shop.brevo.contacts)) == (0, "queued", 34)
    assert '"event":"tool_call"' in outcome.err


def test_call_sends_the_approval_mail_itself(shop):
    proposal = shop.call("brevo_propose", action="contacts.upsert", input={"email": "mira@example.com"})
    [mail] = (shop.folder / ".syncward" / "outbox").glob("*.eml")
    assert proposal["approval_url"] + "?token=" in mail.read_text()


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (("syncs_status", '{"sync": "nope"}'), "not_found"),
        (("syncs_list", "{oops"), "invalid_input"),
        (("x",), "not_found"),
    ],
)
def test_call_prints_a_refusal_as_json_and_exits_one(shop, arguments, code):
    outcome = shop.syncward("call", *arguments)
    assert (outcome.code, outcome.json["error"]["code"]) == (1, code)


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        (
            'key = "Customer ID"',
            'kee = "Customer ID"',
            "syncs.customers: 'kee' is not allowed here. Did you mean 'key'?",
        ),
        ('key = "Customer ID"', 'key = "Customer ID', "not valid TOML"),
        ('"env:BREVO_API_KEY"', '"xkeysib-secret"', "connections.brevo.api_key: must name where the secret is kept"),
        ('connection = "exports"', 'connection = "export"', "syncs.customers.source.connection"),
        ("consent = ", "# consent = ", "syncs.customers.consent: a contacts sync must state it"),
        ('path = "customers.csv"', 'path = "../syncward.toml"', "source.path: must stay inside"),
        ('type = "brevo"', 'type = "brevo"\nauto_approve = ["contact.upsert"]', "Did you mean 'contacts.upsert'?"),
    ],
)
def test_a_wrong_configuration_names_the_field_and_the_fix_and_nothing_is_written(shop, old, new, named):
    shop.edit(shop.config, old, new)
    outcome = shop.syncward("run", "customers")
    assert (outcome.code, named in outcome.err, "xkeysib" in outcome.err) == (1, True, False), outcome.err
    assert not (shop.folder / ".syncward").exists() and shop.brevo.requests == []


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ('"env:BREVO_API_KEY"', '"env:UNSET_KEY"', "environment variable UNSET_KEY"),
        ('"customers.csv"', '"customer.csv"', "Did you mean 'customers.csv'?"),
        ('"First Name"', '"Frist Name"', "no column 'Frist Name'. Did you mean 'First Name'?"),
        (
            "FIRSTNAME =",
            "FIRST_NAME =",
            "fields.FIRST_NAME: the destination has no such field. Did you mean 'FIRSTNAME'?",
        ),
        ("list_id = 2", "list_id = 99", "destination.list_id: Brevo has no list 99"),
    ],
)
def test_a_configuration_that_does_not_fit_its_systems_says_so_before_any_write(shop, old, new, named):
    shop.edit(shop.config, old, new)
    outcome = shop.syncward("run", "customers")
    assert (outcome.code, named in outcome.err, shop.brevo.writes) == (1, True, []), outcome.err


def test_a_missing_configuration_or_digest_secret_is_named(shop):
    assert "nowhere.toml cannot be read" in shop.syncward("run", "customers", "--config", "nowhere.toml").err
    shop.syncward("run", "customers")
    (shop.folder / ".syncward" / "digest-secret").unlink()
    assert "digest-secret is missing" in shop.syncward("run", "customers").err


def test_escape_codes_in_a_file_reach_the_terminal_as_text(shop):
    shop.edit(shop.export, "Mira", "Mi\x1b[2J\x9b\u202era")
    outcome = shop.syncward("call", "syncs_dryRun", '{"sync": "customers"}')
    assert outcome.out.isascii() and "\x1b" not in outcome.out
    assert outcome.json["samples"][0]["fields"]["FIRSTNAME"]["to"] == "Mi\x1b[2J\x9b\u202era"


def test_ctrl_c_saves_and_releases_the_lease(shop):
    reached, signalled = threading.Event(), threading.Event()

    def stall_at_the_tenth(request):
        if len(shop.brevo.contacts) == 10:
            reached.set()
            signalled.wait()
        return shop.brevo.handle(request)

    shop.on_request = stall_at_the_tenth
    process = shop.start("run", "customers")
    reached.wait(60)
    process.send_signal(signal.SIGINT)
    signalled.set()
    assert (process.communicate()[0].count("Run it again to go on"), process.returncode) == (1, 130)
    assert shop.syncward("run", "customers").code == 0
    assert len(shop.brevo.writes) == len(shop.brevo.contacts) == 34
