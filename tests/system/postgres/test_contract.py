import pytest

from tests.support.source_contract import SourceContract

pytestmark = pytest.mark.system


class People:
    def __init__(self, db):
        self._db = db
        self.rename = db.rename

    def add(self, name):
        adding = "INSERT INTO people SELECT count(*) + 1, %s, now() - interval '1 hour' FROM people RETURNING id"
        return self._db.sql(adding, [name]).fetchone()[0]

    def remove(self, key):
        self._db.sql("DELETE FROM people WHERE id = %s", [key])

    def go_down(self):
        self._db.sql("DROP TABLE people")


class TestPostgres(SourceContract):
    @pytest.fixture(params=["cursor", "no cursor", "query"])
    def system(self, request, db):
        if request.param == "no cursor":
            del db.source["cursor"]
        elif request.param == "query":
            db.source["query"] = f"SELECT * FROM {db.source.pop('table')}"
        return People(db)
