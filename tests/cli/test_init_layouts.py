"""Each known export goes from `init` to the right people on the right list."""

import io
import sys
import tomllib

import openpyxl
import pytest

from tests.support.workbooks import ods, xlsx

LAYOUTS = {
    "Mailchimp": (
        "Emailadresse,Vorname,Last Name,Phone Number,Birthday,MEMBER_RATING,OPTIN_TIME,LEID,EUID,TAGS\n"
        'ann@example.com,Ann,Lee,,03/15,2,2024-01-01 10:00:00,101,a1,"""tea"",""coffee"""\n'
    ),
    "Klaviyo": (
        "Email,Klaviyo ID,First Name,Last Name,Phone Number,City,Country,Email Suppressions,Email Marketing Consent\n"
        "ann@example.com,01H1,Ann,Lee,+33612300001,Lyon,France,[],SUBSCRIBED\n"
        "bo@example.com,01H2,Bo,Ek,,,,,UNSUBSCRIBED\n"
        "cy@example.com,01H3,Cy,Ek,,,,,NEVER_SUBSCRIBED\n"
        'di@example.com,01H4,Di,Ek,,,,"[{""reason"": ""SPAM_COMPLAINT""}]",SUBSCRIBED\n'
    ),
    "Brevo": (
        "EMAIL;LASTNAME;FIRSTNAME;SMS;EXT_ID;ADDED_TIME;_SUBSCRIBED;_BLOCKLISTED\n"
        "ann@example.com;Lee;Ann;4915112345678;;01-02-2024;['email_marketing', 'sms_marketing'];\n"
        "bo@example.com;Ek;Bo;;;01-02-2024;;['email_marketing']\n"
        "cy@example.com;Ek;Cy;;;01-02-2024;['sms_marketing'];\n"
    ),
    "PrestaShop": (
        "ID;Email *;Password *;Birthday (yyyy-mm-dd);Last Name *;First Name *;Newsletter (0/1);Opt-in (0/1)\n"
        "1;ann@example.com;hunter2;0000-00-00;Lee;Ann;1;0\n"
        "2;bo@example.com;hunter2;1970-01-15;Ek;Bo;0;1\n"
    ),
    "PrestaShop's table": (
        "id_customer;firstname;lastname;email;passwd;optin;newsletter\n"
        "1;Ann;Lee;ann@example.com;hunter2;0.0;1.0\n"
        "2;Bo;Ek;bo@example.com;hunter2;1.0;0.0\n"
    ),
    "WooCommerce": (
        "Name,Username,Email,Orders,Total spend,Country / Region,City,Postal code\n"
        "Ann Lee,ann,ann@example.com,2,41.5,FR,Lyon,69001\n"
    ),
    "WordPress": "ID,user_pass,user_email,first_name,last_name\n1,hunter2,ann@example.com,Ann,Lee\n",
    "German": (
        "Kundennummer;Vorname;Name;Elektronische Post;Geburtsdatum;Newsletter\n"
        "1;Ann;Lee;ann@example.com;14.07.57;WAHR\n"
        "2;Bo;Ek;bo@example.com;01.02.03;FALSCH\n"
        "Summe;;;;;2\n"
    ),
    "a header over two rows": (
        "Customer,First,Last,,Accepts Email\nID,Name,Name,Email,Marketing\n"
        "1,Ann,Lee,ann@example.com,Ja\n2,Bo,Ek,bo@example.com,Nein\n"
    ),
    "groups over the header": (
        "Person,,,Contact,\nID,First Name,Last Name,Email,Newsletter\n"
        "1,Ann,Lee,ann@example.com,yes\n2,Bo,Ek,bo@example.com,no\n"
    ),
}
WITHOUT_CONSENT = ("Mailchimp", "WooCommerce", "WordPress")
MORE = {
    "Mailchimp": {"TAGS": "tea, coffee"},
    "Brevo": {"SMS": "4915112345678"},
    "German": {"BIRTHDAY": "1957-07-14"},
    "WooCommerce": {"TOTAL_SPENT": 41.5, "TOTAL_ORDERS": 2, "ZIP": "69001", "COUNTRY": "FR", "CITY": "Lyon"},
    "Klaviyo": {"CITY": "Lyon", "COUNTRY": "France"},
}


def init(shop, content, *options, name="export.csv"):
    shop.config.unlink(missing_ok=True)
    (shop.folder / "exports" / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return shop.syncward("init", f"exports/{name}", "--base-url", f"{shop.brevo_url}/v3", *options)


def sync_of(shop):
    return tomllib.loads(shop.config.read_text(encoding="utf-8"))["syncs"]["customers"]


def mailable(shop):
    return [contact.email for contact in shop.brevo.contacts.values() if 2 in contact.list_ids]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_known_layout_needs_no_edit_but_consent_where_it_has_none(shop, layout):
    assert init(shop, LAYOUTS[layout]).code == 0
    assert ("consent" in sync_of(shop)) == (layout not in WITHOUT_CONSENT)
    if layout in WITHOUT_CONSENT:
        shop.edit(shop.config, '# consent = "assume"', 'consent = "assume"')
    assert (shop.syncward("check").code, shop.syncward("run", "customers").code) == (0, 0)
    assert mailable(shop) == ["ann@example.com"]
    expected = {"FIRSTNAME": "Ann", "LASTNAME": "Lee"} | MORE.get(layout, {})
    assert shop.brevo.contact("ann@example.com").attributes == expected
    assert "pass" not in shop.config.read_text(encoding="utf-8").lower().replace("smtp_password", "")


@pytest.mark.parametrize("save", [xlsx, ods])
def test_a_workbook_gives_what_its_csv_would(shop, save):
    rows = [["Customers"], [], ["ID", "Email", "First Name", "Zip", "Newsletter"]]
    rows += [[1, "ann@example.com", "Ann", 69001, True], [2, "bo@example.com", "Bo", 1000, False]]
    assert init(shop, save({"Customers": rows}), name=f"export.{save.__name__}").code == 0
    assert shop.syncward("run", "customers").code == 0
    assert mailable(shop) == ["ann@example.com"]
    assert shop.brevo.contact("ann@example.com").attributes == {"FIRSTNAME": "Ann", "ZIP": "69001"}


def test_of_several_sheets_none_is_chosen(shop):
    content = xlsx({"Old": [["Email"], ["bo@example.com"]], "New": [["Email"], ["ann@example.com"]]})
    assert "'Old', 'New'. Name one in --sheet" in init(shop, content, name="a.xlsx").err
    init(shop, content, "--sheet", "New", name="a.xlsx")
    assert sync_of(shop)["source"]["sheet"] == "New"


def test_a_sheet_with_one_cell_far_out_is_refused_before_it_is_loaded(shop):
    workbook, content = openpyxl.Workbook(), io.BytesIO()
    workbook.active["A1"] = workbook.active["XFD1048576"] = "Email"
    workbook.save(content)
    assert "too large" in init(shop, content.getvalue(), name="a.xlsx").err


@pytest.mark.parametrize(
    "content",
    [
        "Email Address,First Name,LEID,UNSUB_TIME\nann@example.com,Ann,1,2024-01-01 10:00:00\n",
        "Email,Klaviyo ID,Email Marketing Consent\nann@example.com,1,UNSUBSCRIBED\n",
    ],
)
def test_a_file_of_unsubscribed_people_becomes_a_sync_that_suppresses_them(shop, content):
    init(shop, content)
    assert sync_of(shop)["consent"]["suppress"]
    assert (shop.syncward("check").code, shop.syncward("run", "customers").code) == (0, 0)
    ann = shop.brevo.contact("ann@example.com")
    assert (ann.email_blacklisted, ann.list_ids, ann.attributes) == (True, set(), {})


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("Email,Newsletter,Consent\nann@example.com,yes,no\n", "Several columns could tell"),
        ("Email,Newsletter\nann@example.com,x\n", "has 'x'"),
        ("id_customer,email,optin\n1,ann@example.com,1\n", "No column tells"),
    ],
)
def test_consent_is_never_guessed(shop, content, said):
    assert said in init(shop, content).out
    assert "consent" not in sync_of(shop)


def test_dates_with_two_readings_are_not_mapped_until_someone_says_which(shop):
    assert '"%d/%m/%Y" or "%m/%d/%Y"' in init(shop, "Email,Birthday\nann@example.com,03/04/1990\n").out
    assert "BIRTHDAY" not in sync_of(shop)["fields"]


@pytest.fixture
def terminal(monkeypatch):
    class Always:
        stdin = stdout = type("Terminal", (), {"isatty": lambda self: True})()

    monkeypatch.setattr("syncward.cli.missing_fields.sys", Always)
    monkeypatch.setattr(sys, "stdin", io.StringIO("y\n"))


WITH_A_COMPANY = "Email,Company,Since,Points,Newsletter\nann@example.com,Acme,2020-01-31,12.5,yes\n"


def test_init_names_the_attributes_that_are_missing_and_creates_none_unasked(shop):
    assert "no attribute for: COMPANY (text)" in init(shop, WITH_A_COMPANY).out
    assert shop.brevo.writes == []


def test_on_a_terminal_init_creates_and_maps_them(shop, terminal):
    init(shop, WITH_A_COMPANY)
    assert (sync_of(shop)["fields"]["COMPANY"], shop.brevo.attributes["COMPANY"].type) == ("Company", "text")


def test_check_lists_every_missing_attribute_with_its_type_and_creates_them_on_a_terminal(shop, request):
    init(shop, WITH_A_COMPANY)
    shop.edit(shop.config, 'email = "Email"', 'email = "Email"\nSINCE = "Since"\nPOINTS = "Points"')
    assert "SINCE (date), POINTS (number)" in shop.syncward("check").out
    assert shop.brevo.writes == []
    request.getfixturevalue("terminal")
    shop.syncward("check")
    checked = shop.syncward("check")
    assert (checked.code, f"join list 2, {shop.brevo.lists[2]['name']!r}" in checked.out) == (0, True)


def test_init_starts_from_a_shop(shop, monkeypatch):
    from syncward.sandbox.server import serve
    from syncward.sandbox.shopify import ShopifySimulator

    shopify = ShopifySimulator()
    shopify.add_customer("ann@example.com", firstName="Ann", age=86_400)
    shopify.add_customer("bo@example.com", "NOT_SUBSCRIBED", age=86_400)
    monkeypatch.setenv("SHOPIFY_ACCESS_TOKEN", shopify.access_token)
    shop.config.unlink()
    with serve(shopify.handle) as url:
        assert shop.syncward("init", "--shopify", url, "--base-url", f"{shop.brevo_url}/v3").code == 0
        assert shop.syncward("run", "customers").code == 0
    assert mailable(shop) == ["ann@example.com"]
