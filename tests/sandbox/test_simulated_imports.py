MIRA, NOOR = "mira@example.com", "noor@example.com"


def row(email, **attributes):
    return {"email": email, "attributes": attributes}


def start(api, *rows, **options):
    return api.post("/contacts/import", json={"listIds": [2], "jsonBody": rows, **options})


def test_an_import_lands_at_the_first_request_after_its_delay(api, sim, clock):
    sim.import_seconds = 30
    start(api, row(MIRA))
    assert [api.get("/processes/1").json()["status"] for _ in range(3)] == ["queued", "in_process", "processing"]
    clock.advance(30)
    assert sim.contact(MIRA) is None
    assert api.get("/processes/1").json()["status"] == "completed"
    assert sim.contact(MIRA).list_ids == {2}


def test_an_import_needs_a_list_and_at_most_ten_megabytes(api):
    assert start(api, row(MIRA), listIds=[]).json()["code"] == "missing_parameter"
    assert start(api, row(MIRA, TAGS="x" * 10_000_000)).status_code == 400


def test_an_import_loses_booleans_and_keeps_an_opt_out(api, sim):
    contact = sim.add_contact(MIRA, {"VIP": True}, email_blacklisted=True)
    start(api, row(MIRA, CITY="Lyon", VIP=False), emailBlacklist=False)
    sim.settle()
    assert contact.attributes == {"VIP": True, "CITY": "Lyon"}
    assert contact.email_blacklisted


def test_rows_left_out_show_only_in_the_linked_reports(api, sim):
    sim.refused_addresses.add("refused@example.com")
    phone = "+33639980001"
    start(api, row(MIRA, SMS=phone), row(NOOR, SMS=phone), row(MIRA), row("nobody"), row("refused@example.com"))
    links = api.get("/processes/1").json()["info"]["import"]
    assert {name: api.get(link).text.split()[1:] for name, link in links.items() if link} == {
        "invalid_emails": ["nobody", "refused@example.com"],
        "duplicate_email_id": [MIRA],
        "duplicate_phone_id": [NOOR],
    }
    assert len(sim.contacts) == 1


def test_empty_values_erase_only_when_asked(api, sim):
    contact = sim.add_contact(MIRA, {"CITY": "Lyon", "ZIP": "69001", "COUNTRY": "FR"})
    rows = row(MIRA, CITY=""), row(NOOR, ZIP="06000")
    start(api, *rows)
    sim.settle()
    assert len(contact.attributes) == 3
    start(api, *rows, emptyContactsAttributes=True)
    sim.settle()
    assert contact.attributes == {"COUNTRY": "FR"}


def test_a_csv_body_is_typed_by_the_schema(api, sim):
    text = f"EMAIL;ZIP;TOTAL_SPENT;VIP;OTHER\n{MIRA};06000;12.50;true;x\n"
    api.post("/contacts/import", json={"fileBody": text, "newList": {"listName": "Shop", "folderId": 1}})
    sim.settle()
    assert (sim.contact(MIRA).attributes, sim.contact(MIRA).list_ids) == ({"ZIP": "06000", "TOTAL_SPENT": 12.5}, {4})


def test_a_failed_import_changes_nothing(api, sim):
    sim.fail_imports = 1
    start(api, row(MIRA))
    start(api, row(NOOR))
    assert [process["status"] for process in api.get("/processes?sort=asc").json()["processes"]] == [
        "failed",
        "completed",
    ]
    assert [contact.email for contact in sim.contacts.values()] == [NOOR]


def test_overlapping_imports_finish_out_of_order(api, sim):
    sim.import_seconds = 30
    start(api, row(MIRA, CITY="Lyon"))
    start(api, row(MIRA, CITY="Nice"))
    sim.settle()
    assert sim.contact(MIRA).attributes == {"CITY": "Lyon"}
