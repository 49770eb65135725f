"""The source: an export that keeps changing, and a note of each version."""

import csv
import os

from syncward.connectors.files.locations import Folder, Version

COLUMNS = ("id", "Email", "Name", "City", "Vip", "Consent")


def seeded_version(folder, name, real=Folder.version):
    """Without the file's ctime, which is the real clock's, and so would differ when a seed is replayed."""
    return Version(real(folder, name).tag.rpartition("-")[0], 0)


class Shop:
    def __init__(self, folder, chance):
        self._folder, self._chance = folder, chance
        self._serial = 0
        self._gone, self._earlier = [], {}
        self.rows = [self._new_row() for _ in range(chance.randint(3, 9))]
        self.versions, self.tags = [], []
        self._save()

    def edit(self):
        chance = self._chance
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(self.rows))
            row = self.rows[at]
            kind = chance.choice(
                ("move", "move", "revert", "revert", "address", "add", "remove", "return", "break", "withdraw")
            )
            if kind == "add" or (kind == "return" and self._gone):
                self.rows.insert(at, self._gone.pop() if kind == "return" else self._new_row())
            elif kind == "remove" and len(self.rows) > 1:
                self._gone.append(self.rows.pop(at))
            elif kind == "revert" and self._earlier:
                self._change(*self._earlier.popitem())
            elif kind == "address":
                self._change(row["id"], {"Email": f"p{self._next()}@example.com"})
            elif kind == "break":
                self._change(row["id"], {"Vip": "perhaps", "City": f"Town{self._next()}"})
            elif kind == "withdraw" and chance.random() < 0.5:
                self._change(row["id"], {"Consent": "withdrawn"})
            else:
                self._earlier[row["id"]] = {"City": row["City"]}
                self._change(row["id"], {"City": f"Town{self._next()}"})
        self._save()

    def mend(self):
        self.rows = [row | {"Vip": "no"} if row["Vip"] == "perhaps" else row for row in self.rows]
        if self.rows != self.versions[-1]:
            self._save()

    def _change(self, key, values):
        self.rows = [row | values if row["id"] == key else row for row in self.rows]

    def _next(self):
        self._serial += 1
        return self._serial

    def _new_row(self):
        number = self._next()
        values = (
            number,
            f"p{number}@example.com",
            f"Person{number}",
            f"Town{number}",
            self._chance.choice(("yes", "no")),
            "yes",
        )
        return dict(zip(COLUMNS, values, strict=True))

    def _save(self):
        draft = self._folder / "draft"
        with draft.open("w", newline="") as file:
            writer = csv.DictWriter(file, COLUMNS)
            writer.writeheader()
            writer.writerows(self.rows)
        os.utime(draft, (len(self.tags), len(self.tags)))
        draft.replace(self._folder / "customers.csv")
        self.versions.append(list(self.rows))
        self.tags.append(Folder(self._folder).version("customers.csv").tag)
