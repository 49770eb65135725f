MIRA = "mira@example.com"
TEA = {"id": "tea", "name": "Green tea", "price": 8.5}
ORDER = {
    "id": "1001",
    "createdAt": "2027-01-10T08:00:00Z",
    "updatedAt": "2027-01-11T08:00:00Z",
    "status": "paid",
    "amount": 17,
    "products": [{"productId": "tea", "price": 8.5, "quantity": 2}],
    "identifiers": {"email_id": MIRA},
}


def test_a_product_update_needs_its_flag_and_loses_omitted_fields(api, sim):
    assert [api.post("/products", json=TEA).status_code for _ in range(2)] == [201, 400]
    assert api.post("/products", json={"id": "tea", "sku": "T1", "updateEnabled": True}).status_code == 204
    assert (sim.products["tea"]["name"], sim.products["tea"].get("price")) == ("Green tea", None)


def test_a_repeated_id_or_a_101st_product_sinks_a_batch(api, sim):
    for products in ([TEA, TEA], [TEA | {"id": str(number)} for number in range(101)]):
        assert api.post("/products/batch", json={"products": products, "updateEnabled": True}).status_code == 400
    assert sim.products == {}


def test_a_single_order_creates_an_unsubscribed_contact_and_fires_automations(api, sim):
    assert api.post("/orders/status", json=ORDER).status_code == 204
    assert sim.contact(MIRA).email_blacklisted
    assert len(sim.automations_fired) == 1


def test_an_order_batch_lands_later_and_is_historical_by_default(api, sim):
    assert api.post("/orders/status/batch", json={"orders": [ORDER]}).status_code == 202
    assert sim.orders == {}
    assert api.get("/orders").json()["orders"][0]["email"] == MIRA
    assert sim.automations_fired == []


def test_an_older_order_overwrites_a_newer_one(api, sim):
    api.post("/orders/status", json=ORDER)
    api.post("/orders/status", json=ORDER | {"status": "pending", "updatedAt": ORDER["createdAt"]})
    assert sim.orders["1001"]["status"] == "pending"


def test_companies_page_by_number_and_deals_by_offset(api):
    def count(path, query):
        return len(api.get(f"{path}?limit=2&{query}").json()["items"])

    for path, status in (("/companies", 200), ("/crm/deals", 201)):
        assert {api.post(path, json={"name": "Same"}).status_code for _ in range(3)} == {status}
    assert (count("/companies", "page=2"), count("/companies", "offset=2")) == (1, 2)
    assert (count("/crm/deals", "page=2"), count("/crm/deals", "offset=2")) == (2, 1)


def test_a_patch_replaces_links_and_link_unlink_edits_them(api, sim):
    for number in range(3):
        sim.add_contact(f"c{number}@example.com")
    company = api.post("/companies", json={"name": "Café", "linkedContactsIds": [1]}).json()["id"]
    deal = api.post("/crm/deals", json={"name": "Tea", "linkedCompaniesIds": [company]}).json()["id"]
    assert api.patch(f"/companies/{company}", json={"linkedContactsIds": [2]}).json()["linkedDealsIds"] == [deal]
    api.patch(f"/companies/link-unlink/{company}", json={"linkContactIds": [3], "unlinkDealsIds": [deal]})
    assert (sim.companies[company]["linkedContactsIds"], sim.deals[deal]["linkedCompaniesIds"]) == ([2, 3], [])


def test_ecommerce_must_be_activated_and_an_order_must_name_someone(api, sim):
    sim.ecommerce = False
    assert [api.get(path).status_code for path in ("/orders", "/products", "/categories")] == [403] * 3
    api.post("/ecommerce/activate")
    assert api.post("/orders/status", json=ORDER | {"identifiers": {}}).status_code == 400
    sim.takes_anonymous_orders = True
    assert api.post("/orders/status", json=ORDER | {"identifiers": {}}).status_code == 204
