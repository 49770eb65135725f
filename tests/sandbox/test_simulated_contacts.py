import pytest

from syncward.sandbox.brevo import BrevoSimulator

MIRA, NOOR = "mira@example.com", "noor@example.com"


def upsert(api, email, **attributes):
    return api.post("/contacts", json={"email": email, "attributes": attributes, "updateEnabled": True})


def put(api, email, **attributes):
    return api.put(f"/contacts/{email}", json={"attributes": attributes})


def test_a_second_create_is_a_duplicate_and_an_upsert_has_no_body(api):
    assert api.post("/contacts", json={"email": "Mira@Example.com"}).json() == {"id": 1}
    assert api.post("/contacts", json={"email": MIRA}).json()["code"] == "duplicate_parameter"
    updated = upsert(api, MIRA)
    assert (updated.status_code, updated.content) == (204, b"")


def test_a_contact_reads_back_in_brevos_forms(api):
    upsert(api, "Mira@Example.com", SMS="+33639980001", TIER=2)
    contact = api.get("/contacts/mira%40example.com").json()
    assert (contact["email"], contact["createdAt"]) == (MIRA, "2027-01-15T10:00:00.000+02:00")
    assert contact["attributes"] == {"SMS": "33639980001", "TIER": "Silver"}
    assert api.get("/contacts").json()["contacts"][0]["attributes"]["TIER"] == 2
    assert api.get(f"/contacts/{NOOR}").json()["code"] == "document_not_found"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("FNAME", "Mira"),
        ("firstname", "Mira"),
        ("ZIP", 69001),
        ("VIP", "true"),
        ("TOTAL_SPENT", "12.5"),
        ("TOTAL_SPENT", True),
        ("BIRTHDAY", "11/02/1989"),
        ("BIRTHDAY", "1989-02-30"),
        ("TIER", "Gold"),
        ("TIER", 4),
        ("INTERESTS", "tea"),
        ("INTERESTS", ["tea", "gin"]),
    ],
)
def test_an_unusable_value_is_dropped_without_an_error(api, sim, name, value):
    assert upsert(api, MIRA, **{name: value}).status_code == 201
    assert sim.contact(MIRA).attributes == {}


def test_only_an_empty_string_in_a_put_clears(api, sim):
    contact = sim.add_contact(MIRA, {"CITY": "Lyon", "SMS": "+33639980001"})
    put(api, MIRA, CITY=None)
    upsert(api, MIRA, CITY="")
    assert contact.attributes["CITY"] == "Lyon"
    put(api, MIRA, CITY="", SMS="")
    assert contact.attributes == {"SMS": "33639980001"}


def test_a_multiple_choice_only_grows(api, sim):
    upsert(api, MIRA, INTERESTS=["tea"])
    put(api, MIRA, INTERESTS=["cocoa"])
    assert sim.contact(MIRA).attributes["INTERESTS"] == ["tea", "cocoa"]


def test_a_shared_or_bad_phone_fails_the_whole_write(api, sim):
    upsert(api, MIRA, SMS="+33639980001")
    clash = upsert(api, NOOR, SMS="0033639980001").json()
    assert (clash["code"], clash["metadata"]) == ("duplicate_parameter", {"duplicate_identifiers": ["SMS"]})
    assert upsert(api, NOOR, SMS="06 39 98 00 02").json()["code"] == "invalid_parameter"
    assert sim.contact(NOOR) is None


def test_a_replaced_phone_is_free_again(api):
    upsert(api, MIRA, SMS="+33639980001")
    put(api, MIRA, SMS="+33639980002")
    assert upsert(api, NOOR, SMS="+33639980001").status_code == 201


def test_a_taken_email_is_an_invalid_parameter(api, sim):
    sim.add_contact(MIRA)
    sim.add_contact(NOOR)
    clash = put(api, MIRA, EMAIL=NOOR).json()
    assert (clash["code"], clash["metadata"]) == ("invalid_parameter", {"duplicate_identifiers": ["email"]})


def test_an_ext_id_finds_a_contact_only_when_its_type_is_given(api):
    api.post("/contacts", json={"email": MIRA, "ext_id": "shop/7001"})
    assert api.get("/contacts/shop%2F7001").status_code == 404
    assert api.get("/contacts/shop%2F7001?identifierType=ext_id").json()["email"] == MIRA


def test_a_deleted_list_leaves_its_contacts_and_its_id_is_not_used_again(api, sim):
    contact = sim.add_contact(MIRA, list_ids=[2, 3])
    assert [api.delete("/contacts/lists/3").status_code for _ in range(2)] == [204, 404]
    assert contact.list_ids == {2}
    assert api.post("/contacts/lists", json={"name": "New", "folderId": 1}).json()["id"] == 4


@pytest.mark.parametrize(
    "undo",
    [
        lambda api: api.put("/contacts/1", json={"emailBlacklisted": False}),
        lambda api: api.put("/contacts/1", json={"attributes": {"EMAIL": NOOR}, "emailBlacklisted": True}),
        lambda api: upsert(api, NOOR, EXT_ID="7001"),
        lambda api: (api.delete("/contacts/1"), upsert(api, MIRA)),
    ],
    ids=["flag", "new address", "new address by ext_id", "delete and create"],
)
def test_an_opt_out_can_be_undone_by_accident(api, sim, undo):
    sim.add_contact(MIRA, {"EXT_ID": "7001"}, email_blacklisted=True)
    undo(api)
    assert sim.resubscribed == [MIRA]
    assert [contact.email_blacklisted for contact in sim.contacts.values()] == [False]


def test_an_ordinary_update_keeps_an_opt_out(api, sim):
    sim.add_contact(MIRA)
    sim.unsubscribe(MIRA)
    upsert(api, MIRA, CITY="Lyon", EMAIL=MIRA)
    assert sim.contact(MIRA).email_blacklisted
    assert sim.resubscribed == []


def test_a_refused_address_fails_single_calls(api, sim):
    sim.refused_addresses.add(NOOR)
    codes = {response.json()["code"] for response in (upsert(api, NOOR), put(api, NOOR, CITY="Nice"))}
    assert codes == {"invalid_parameter"}


def test_paging_is_newest_first_and_a_deletion_hides_a_row(api, sim):
    for number in range(4):
        sim.add_contact(f"c{number}@example.com")

    def ids(query):
        return [contact["id"] for contact in api.get(f"/contacts?limit=2&{query}").json()["contacts"]]

    assert (ids("offset=0"), ids("offset=3"), ids("offset=9"), ids("sort=asc")) == ([4, 3], [1], [], [1, 2])
    sim.remove_contact("c0@example.com")
    assert ids("sort=asc&offset=2") == [4]
    assert api.get("/contacts?limit=1001").json()["code"] == "out_of_range"


@pytest.mark.parametrize(
    "query",
    [
        {"modifiedSince": "2027-01-15T08:01:00.000Z"},
        {"filter": 'equals(CITY,"Lyon")'},
        {"listIds": [2, 3]},
        {"ids": [1, 9]},
        {"segmentId": 1},
    ],
)
def test_a_search_narrows_the_contacts(api, sim, clock, query):
    sim.add_contact(MIRA, list_ids=[2])
    sim.add_contact(NOOR)
    clock.advance(60)
    sim.edit_contact(MIRA, CITY="Lyon", VIP=True)
    assert [contact["email"] for contact in api.get("/contacts", params=query).json()["contacts"]] == [MIRA]


def test_adding_to_a_list_neither_creates_nor_repeats(api, sim):
    def add(*emails):
        return api.post("/contacts/lists/2/contacts/add", json={"emails": emails})

    absent = add(MIRA)
    sim.add_contact(MIRA)
    assert add(MIRA, NOOR).json() == {"contacts": {"success": [MIRA], "failure": [NOOR]}}
    assert (absent.status_code, absent.json()) == (400, add(MIRA).json())
    assert add(*[MIRA] * 151).json()["code"] == "out_of_range"


def test_emptying_a_list_is_a_background_process(api, sim):
    contact = sim.add_contact(MIRA, list_ids=[2, 3])
    api.post("/contacts/lists/2/contacts/remove", json={"all": True})
    assert contact.list_ids == {2, 3}
    sim.settle()
    assert contact.list_ids == {3}


def test_a_french_account_has_french_attribute_names():
    names = BrevoSimulator(language="fr").attributes.keys()
    assert {"PRENOM", "NOM", "VILLE"} <= names
    assert names.isdisjoint({"FIRSTNAME", "LASTNAME", "CITY"})
