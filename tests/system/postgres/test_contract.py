import pytest

from syncward.connectors.testing import FakeSource, SourceSuite

pytestmark = pytest.mark.system


class People(FakeSource):
    def __init__(self, db, dsn):
        self._db = db
        self.connection = db.connection
        self.secrets = {"env:SHOP_DSN": dsn}
        self.settings = {name: value for name, value in db.source.items() if name != "connection"}

    def rename(self, key, name):
        self._db.rename(key, name)

    def add(self, name):
        adding = "INSERT INTO people SELECT count(*) + 1, %s, now() - interval '1 hour' FROM people RETURNING id"
        return str(self._db.sql(adding, [name]).fetchone()[0])

    def remove(self, key):
        self._db.sql("DELETE FROM people WHERE id = %s", [key])

    def go_down(self):
        self._db.sql("DROP TABLE people")


class TestPostgres(SourceSuite):
    @pytest.fixture(params=["cursor", "no cursor", "query"])
    def fake(self, request, db, dsn):
        if request.param == "no cursor":
            del db.source["cursor"]
        elif request.param == "query":
            db.source["query"] = f"SELECT * FROM {db.source.pop('table')}"
        return People(db, dsn)
