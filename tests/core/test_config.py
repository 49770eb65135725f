import pytest

from syncward.config import parse_config
from syncward.core.definition import SyncDefinition
from syncward.core.errors import Refusal, unknown
from syncward.core.models import MAX_PROBLEMS_SHOWN, parse

SECRET = "xkeysib-0123456789"
BREVO = '[connections.crm]\ntype = "brevo"\n'
SYNC = '[syncs.shop]\nsource = { connection = "exports" }\ndestination = { connection = "crm" }\n'
FULL = f"""approvers = ["Ops@Example.com"]
{BREVO}api_key = "env:BREVO_API_KEY"
{SYNC}key = "Customer ID"
consent = "assume"
start = 2026-03-01T01:00:00+01:00
filter = [{{ field = "Joined", op = "gte", value = 2026-01-01 }}]
fields = {{ email = "Email", SMS = {{ from = "Phone", country = "FR" }} }}
"""


def refusal_of(text):
    with pytest.raises(Refusal) as refusal:
        parse_config(text if isinstance(text, bytes) else text.encode(), "syncward.toml")
    assert refusal.value.code == "invalid_config"
    assert refusal.value.message.startswith("syncward.toml: ")
    return refusal.value.message


def test_a_configuration_saved_on_windows_is_read_the_same():
    config = parse_config(FULL.replace("\n", "\r\n").encode("utf-8-sig"), "")
    assert config == parse_config(FULL.encode(), "")
    assert (config.approvers, config.syncs["shop"].start) == (["ops@example.com"], "2026-03-01T00:00:00+00:00")


def test_a_definition_is_written_back_in_a_form_that_reads_the_same():
    definition = parse_config(FULL.encode(), "").syncs["shop"]
    written = definition.written()
    assert (written["consent"], written["fields"]["email"]) == ("assume", "Email")
    assert parse(SyncDefinition, written) == definition


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("approvers = [", "it is not valid TOML"),
        ("# é".encode("cp1252"), "Save it as UTF-8"),
        ("aprovers = []", "'aprovers' is not allowed here. Did you mean 'approvers'?"),
        ('approvers = ["ops"]', "approvers.0: must be an email address"),
        ('mail = "x"', "mail: Input should be a table or object."),
        ('public_url = "http://shop.example"', "public_url: must be an https:// address"),
        (BREVO, "connections.crm.api_key: is required; add it."),
        ("[connections.crm]", "connections.crm: needs a `type`; add it."),
        (
            '[connections.crm]\ntype = "brvo"',
            "connections.crm: there is no connector of type 'brvo'. Did you mean 'brevo'?",
        ),
        ('[connections."my crm"]\ntype = "files"\nurl = "."', "connections.my crm: is not a valid name."),
        ('[connections.s]\ntype = "shopify"\nurl = "https://s.example"', "connections.s: needs either `access_token`"),
        (SYNC + 'schedule = "hourly"', 'syncs.shop.schedule: is not a cron schedule such as "*/15'),
        (SYNC + 'time_zone = "Paris"', 'syncs.shop.time_zone: is not a time zone such as "Europe/Paris"'),
        (SYNC + 'start = "yesterday"', 'syncs.shop.start: must be "beginning", "now" or a time'),
        (SYNC + 'consent = "yes"', 'syncs.shop.consent: must be "assume", or a table'),
        (SYNC + 'consent = { field = "c", subscribed = ["yes"], withdrawn = [true] }', "cannot be in both"),
        (SYNC + "drift_tolerance = nan", "syncs.shop.drift_tolerance: Input should be a finite number"),
        (SYNC + 'fields.a = { form = "A" }', "syncs.shop.fields.a: 'form' is not allowed here. Did you mean 'from'?"),
        (SYNC + "fields.a = { from = 3 }", "fields.a.from: Input should be a valid string, or a valid list."),
        (SYNC + 'fields.a = { from = "A", part = "first" }', "syncs.shop.fields.a: `part` needs `split`."),
    ],
)
def test_a_mistake_is_refused_with_its_place_and_the_fix(text, advice):
    assert advice in refusal_of(text)


@pytest.mark.parametrize(
    "text",
    [
        f'{BREVO}api_key = "{SECRET}"',
        f'{BREVO}api_key = ["{SECRET}"]',
        f"{BREVO}api_key = {SECRET}",
        f'{BREVO}apikey = "{SECRET}"',
        f'[connections]\ncrm = "{SECRET}"',
        f'[connections.db]\ntype = "postgres"\ndsn = "postgresql://me:{SECRET}@db.example/shop"',
        f'[connections.h]\ntype = "http"\nurl = "https://me:{SECRET}@h.example"',
        f'[connections.h]\ntype = "http"\nurl = "https://h.example"\nheaders.authorization = "Bearer {SECRET}"',
        f'[mail]\nsmtp_password = "{SECRET}"',
    ],
)
def test_a_secret_in_the_file_is_refused_and_never_repeated(text):
    assert SECRET not in refusal_of(text)


def test_only_the_first_few_mistakes_are_shown():
    assert refusal_of(f"approvers = {['x'] * 50}").count("must be an email") == MAX_PROBLEMS_SHOWN


def test_an_unknown_name_is_answered_with_the_nearest_or_else_the_known_ones():
    assert unknown("sync", "Custmers", ["customers", "orders"]).message.endswith("Did you mean 'customers'?")
    assert unknown("sync", "zzz", ["orders", "customers"]).message.endswith("Known: customers, orders.")
