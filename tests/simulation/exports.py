"""The files that a sync reads, and a note of each version."""

import csv
import os
from typing import NamedTuple

from tests.simulation import internals

COLUMNS = ("id", "Email", "Name", "City", "Area", "Vip", "Consent", "Segment")


class Row(NamedTuple):
    person: int
    key: str
    email: str
    town: str  # Each edit takes a new one, so a town tells which version of a row was sent.
    vip: str
    consent: str
    segment: str

    @property
    def name(self):
        return f"Person{self.person}"

    def cells(self):
        return self.key, self.email, self.name, self.town, f"{self.town}-area", self.vip, self.consent, self.segment


class Export:
    def __init__(self, folder, name):
        self.name = name
        self.rows = []
        self.versions = []  # The rows of each.
        self.tags = []  # What the product calls each.
        self._folder = folder

    def save(self):
        """Replace the file in one step, if its rows have changed."""
        if self.versions and self.rows == self.versions[-1]:
            return
        draft = self._folder / "draft"
        with draft.open("w", newline="") as file:
            csv.writer(file).writerows([COLUMNS, *(row.cells() for row in self.rows)])
        os.utime(draft, (len(self.tags), len(self.tags)))
        path = self._folder / self.name
        path.parent.mkdir(exist_ok=True)
        draft.replace(path)
        self.versions.append(list(self.rows))
        self.tags.append(internals.file_version(self._folder, self.name))
