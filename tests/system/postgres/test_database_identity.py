"""Which database a DSN leads to, and which rows are one person."""

from contextlib import closing

import pytest

from syncward.core.clock import Budget
from syncward.sync.open_sync import OpenSync
from tests.support.postgres import postgres_server

pytestmark = pytest.mark.system


def opened(world):
    services = world.services()
    return closing(OpenSync(services.runtime(Budget(world.clock)), services.syncs.get("customers")).source)


@pytest.fixture
def identity(world, db, monkeypatch):
    def identity_at(dsn):
        monkeypatch.setenv("SHOP_DSN", dsn)
        with opened(world) as source:
            return source.identity()

    db.sql("DROP ROLE IF EXISTS plain; CREATE ROLE plain LOGIN; GRANT USAGE ON SCHEMA public TO PUBLIC")
    return identity_at


def test_identity_follows_the_database_and_not_the_way_to_it(db, dsn, identity):
    first = identity(dsn)
    assert identity(dsn.replace("postgres@127.0.0.1", "plain:secret@localhost")) == first
    assert identity(f"{dsn}?dbname=template1") != first
    db.sql("CREATE SCHEMA tenant; CREATE TABLE tenant.people (id int)")
    assert identity(f"{dsn}?options=-csearch_path%3Dtenant") != first
    db.sql("DROP SCHEMA tenant CASCADE")
    with postgres_server() as elsewhere:
        assert identity(elsewhere) != first


def test_identity_falls_back_on_the_address_where_the_server_hides_its_own(db, dsn, identity):
    db.sql("REVOKE EXECUTE ON FUNCTION pg_control_system FROM PUBLIC")
    try:
        assert "127.0.0.1" in identity(dsn.replace("postgres@", "plain@"))
    finally:
        db.sql("GRANT EXECUTE ON FUNCTION pg_control_system TO PUBLIC")


def test_addresses_that_differ_in_case_or_padding_share_a_key_despite_a_unique_index(world, db):
    def reasons(pages):
        return {page.locators[row]: problem.reason for page in pages for row, problem in page.problems.items()}

    db.sql("ALTER TABLE people ADD UNIQUE (name)")
    for number, address in enumerate(["bo@x.fr", "Bo@x.fr", "bo@x.fr\t", "Al@x.fr", "", " "], 1):
        db.sql("INSERT INTO people VALUES (%s, %s)", [number, address])
    db.sync["key"] = "name"
    shared = dict.fromkeys(["bo@x.fr", "Bo@x.fr", "bo@x.fr\t"], "shared_key")
    with opened(world) as source:
        assert reasons(source.everything("people")) == {}
        source.keys_are_addresses = True
        assert reasons(source.read("people", source.begin("people", None, None), 1)) == shared
        assert reasons(source.everything("people")) == reasons(source.fetch("people", ["Bo@x.fr"])) == shared
        db.sql("DELETE FROM people WHERE id IN (2, 3)")
        (page,) = source.fetch("people", ["Bo@x.fr"])
        assert (page.locators, page.problems) == (["bo@x.fr"], {})
