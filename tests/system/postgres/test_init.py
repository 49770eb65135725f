"""`syncward init` starts from a table too."""

import tomllib


def test_a_table_goes_from_init_to_the_right_people_on_the_list(db, dsn, shop, monkeypatch):
    db.sql("CREATE TABLE users (id int, mail text, passwd text, newsletter bool, deleted bool, updated_at timestamptz)")
    db.sql(
        "INSERT INTO users VALUES (1, 'ann@example.com', 'a', true, false, '2020-01-01'), "
        "(2, 'bo@example.com', 'b', false, false, '2020-01-01'), (3, 'cy@example.com', 'c', true, true, NULL)"
    )
    monkeypatch.setenv("DATABASE_URL", dsn)
    shop.config.unlink()
    assert shop.syncward("init", "--table", "users", "--base-url", f"{shop.brevo_url}/v3").code == 0
    source = tomllib.loads(shop.config.read_text(encoding="utf-8"))["syncs"]["customers"]["source"]
    assert (source["cursor"], source["deleted"]) == ("updated_at", "deleted")
    assert shop.syncward("run", "customers").code == 0
    assert [contact.email for contact in shop.brevo.contacts.values()] == ["ann@example.com"]
