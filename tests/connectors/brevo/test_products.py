import pytest

from tests.support.commerce import add_sync, product


@pytest.fixture(autouse=True)
def sync(world):
    return add_sync(world, "products", product(1))


def synced(world, rows):
    world.export(rows, "products.csv")
    return world.counts("products")


def test_a_catalogue_goes_in_batches_and_is_read_back_by_listing(world):
    assert synced(world, [product(number) for number in range(1, 1501)]) == {"insert": 1500}
    assert len(world.writes) == 15
    assert len(world.brevo.requests) <= 23


def test_fields_that_the_sync_does_not_map_are_kept(world, sync):
    synced(world, [product(1)])
    world.brevo.products["1"] |= {"brand": "Ours", "categories": ["tea"], "metaInfo": {"origin": "Uji"}}
    sync["fields"]["sku"] = {"from": "sku", "clear": True}
    assert synced(world, [product(1, price="", sku="", name="Sencha")]) == {"update": 1}
    stored = world.brevo.products["1"]
    assert (stored["brand"], stored["categories"], stored["metaInfo"]) == ("Ours", ["tea"], {"origin": "Uji"})
    assert (stored["name"], stored["price"], stored.get("sku")) == ("Sencha", 9.5, None)


@pytest.mark.parametrize("key", ["1", "a,b"])
def test_a_product_that_brevo_already_has_is_not_an_insert(world, key):
    world.brevo.products[key] = {"id": key, "name": "Old", "createdAt": "2026-01-01T00:00:00.000Z"}
    assert synced(world, [product(key)]) == {"update": 1}


def test_a_value_that_brevo_does_not_keep_fails_its_record(world):
    world.at_write(1, lambda: world.brevo.products["1"].pop("sku"))
    assert synced(world, [product(1), product(2)]) == {"insert": 1, "failed": 1}
    failure = world.status("products")["failures"][0]
    assert (failure["field"], failure["reason"]) == ("sku", "value_not_stored")
    assert world.counts("products") == {"update": 1}


def test_the_id_must_be_the_key(world, sync):
    sync["fields"]["id"] = "sku"
    assert "fields.id" in world.refusal("syncs_dryRun", sync="products").message
