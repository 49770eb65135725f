"""What is read, how, and by whom."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

import psycopg
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tests.support.postgres import postgres_server

pytestmark = pytest.mark.system


def test_values_keep_their_meaning(db, world):
    columns = {
        "12345678901234567890.10::numeric": Decimal("12345678901234567890.10"),
        "0.1::real": Decimal("0.1"),
        "'2026-03-01'::date": "2026-03-01",
        "'infinity'::date": None,
        "ARRAY['a', 'b']": ["a", "b"],
        """'{"n": 123456789012345678901234567890}'::jsonb""": {"n": 123456789012345678901234567890},
        "'00000000-0000-0000-0000-000000000001'::uuid": "00000000-0000-0000-0000-000000000001",
        "'gold'::tier": "gold",
        "'ab'::char(5)": "ab",
        "'\\x01'::bytea": "\\x01",
        "'1 day'::interval": "1 day",
        "false": False,
    }
    db.sql("CREATE TYPE tier AS ENUM ('gold')")
    selected = ", ".join(f"{column} AS c{number}" for number, column in enumerate(columns))
    db.sync["source"] = {"connection": "db", "query": f"SELECT 1 AS id, {selected} WHERE 'a%s' LIKE 'a%';"}
    db.sync["fields"] = {"id": "id"} | {f"c{number}": f"c{number}" for number in range(len(columns))}
    world.counts()
    assert [db.endpoint.records["1"].get(f"c{number}") for number in range(len(columns))] == list(columns.values())


def test_names_stay_names(db, world):
    db.add(1)
    db.sql('CREATE VIEW "Odd"" $1 %s; --" AS SELECT id AS "I""d", name AS "select", updated_at AS "a b" FROM people')
    db.source |= {"table": 'public.Odd" $1 %s; --', "cursor": "a b"}
    db.sync |= {"key": 'I"d', "fields": {"id": 'I"d', "name": "select"}}
    assert world.counts() == {"insert": 1}
    assert world.counts() == {"unchanged": 1}


@pytest.mark.parametrize(
    ("source", "field", "said"),
    [
        ({"table": "People"}, "name", "no table or view"),
        ({"table": "people"}, "nmae", "Did you mean 'name'"),
        ({"table": "people"}, "row_to_json", "no column"),
        ({"table": "people", "cursor": "name"}, "name", "must be a timestamp"),
        ({"query": "SELECT id, name::int FROM people"}, "name", "does not fit"),
        ({"query": "SELECT id, nextval('counter') AS name FROM people"}, "name", "only reads"),
        ({"query": "SELECT 1) AS s; DELETE FROM people; SELECT * FROM (SELECT 1"}, "name", "not valid SQL"),
    ],
)
def test_a_source_that_cannot_be_read_is_refused_with_the_fix_and_no_value(db, source, field, said):
    db.add(1)
    db.sql("CREATE SEQUENCE counter")
    db.sync |= {"source": {"connection": "db"} | source, "fields": {"id": "id", "name": field}}
    error = db.error()
    assert said in error
    assert "Name1" not in error
    assert db.names() == {"1": "Name1"}


@pytest.mark.parametrize("wrong", ["hunter2 nonsense", "{dsn}?user=hunter2", "{dsn}?hunter2=1"])
def test_no_error_quotes_the_dsn(db, dsn, monkeypatch, wrong):
    monkeypatch.setenv("SHOP_DSN", wrong.format(dsn=dsn))
    error = db.error()
    assert "env:SHOP_DSN" in error
    assert "hunter2" not in error
    assert "127.0.0.1" not in error


def test_a_statement_ends_before_the_budget_does(db, world):
    query = "SELECT 1 AS id, extract(epoch FROM current_setting('statement_timeout')::interval) AS name"
    db.sync["source"] = {"connection": "db", "query": query}
    world.counts(seconds=10)
    assert 0 < db.endpoint.records["1"]["name"] < 10


def test_no_transaction_is_open_while_a_batch_is_sent_and_a_dropped_connection_is_made_again(db, world):
    db.sync["batch_size"] = 2
    db.add(1, 5)
    ours = "SELECT state, pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = 'syncward'"
    states = []
    world.at_write(1, lambda: states.extend(db.sql(ours).fetchall()))
    assert world.counts() == {"insert": 5}
    assert set(states) == {("idle", True)}


def test_an_agent_is_shown_and_may_read_only_what_the_operator_offers(db, world):
    db.add(1)
    db.sql("CREATE TABLE salaries (id int, name text)")

    def offered():
        return world.call("connections_describe", connection="db")["objects"]

    def draft(table):
        return db.sync | {"source": {"connection": "db", "table": table}}

    assert [found["table"] for found in offered()] == ["people", "salaries"]
    world.control("define", "mine", definition=draft("salaries"))
    db.connection["tables"] = ["people"]
    fields = {"id": "bigint", "name": "text", "updated_at": "timestamp with time zone"}
    assert offered() == [{"table": "people", "fields": fields}]
    assert world.call("syncs_dryRun", definition=draft("people"))["counts"]["insert"] == 1
    assert world.refusal("syncs_dryRun", definition=draft("salaries")).code == "forbidden"
    assert world.refusal("syncs_dryRun", sync="mine").code == "forbidden"


def test_a_role_needs_only_the_columns_that_the_sync_reads(db, world, dsn, monkeypatch):
    db.add(1)
    db.sql("ALTER TABLE people ADD secret text; CREATE ROLE reader LOGIN; GRANT USAGE ON SCHEMA public TO reader")
    monkeypatch.setenv("SHOP_DSN", f"{dsn}?user=reader")
    assert "Grant it SELECT" in db.error()
    db.sql("GRANT SELECT (id, name, updated_at) ON people TO reader")
    assert world.counts() == {"insert": 1}


def certificate_for(host):
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string(f"CN={host}")
    now, day = datetime.now(UTC), timedelta(days=1)
    signed = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return {"server.crt": signed.public_bytes(pem), "server.key": private}


def test_a_remote_host_must_prove_who_it_is(db, world, dsn, monkeypatch, tmp_path):
    def reach(server, host, **options):  # `hostaddr` keeps the connection on loopback, whatever the name.
        monkeypatch.setenv(
            "SHOP_DSN", psycopg.conninfo.make_conninfo(server, host=host, hostaddr="127.0.0.1", **options)
        )

    db.sync["source"] = {"connection": "db", "query": "SELECT 1 AS id, 'Mira' AS name"}
    reach(dsn, "db.test")
    assert "offers no TLS" in db.error()
    files, authority = certificate_for("db.test"), tmp_path / "authority.crt"
    authority.write_bytes(files["server.crt"])
    with postgres_server(files, ssl="on") as secure:
        reach(secure, "db.test")
        assert "could not be verified" in db.error()
        reach(secure, "other.test", sslrootcert=str(authority))
        assert "could not be verified" in db.error()
        reach(secure, "db.test", sslrootcert=str(authority))
        assert world.counts() == {"insert": 1}


def test_the_authority_can_be_a_secret(db, world, monkeypatch):
    def reach(host, authority):
        monkeypatch.setenv("SHOP_DSN", psycopg.conninfo.make_conninfo(secure, host=host, hostaddr="127.0.0.1"))
        monkeypatch.setenv("DB_CA", authority)

    db.sync["source"] = {"connection": "db", "query": "SELECT 1 AS id, 'Mira' AS name"}
    db.connection["ca_certificate"] = "env:DB_CA"
    files = certificate_for("db.test")
    own, other = files["server.crt"].decode(), certificate_for("other.test")["server.crt"].decode()
    with postgres_server(files, ssl="on") as secure:
        reach("db.test", "/etc/authority.pem")
        assert "env:DB_CA is not a certificate" in db.error()
        for host, authority in (("db.test", other), ("other.test", own), ("localhost", own)):
            reach(host, authority)
            assert "could not be verified" in db.error()
        reach("db.test", other + own)
        assert world.counts() == {"insert": 1}
        reach("db.test", own.replace("\n", "\\n"))
        assert world.counts() == {"unchanged": 1}
