"""The story's syncs: their settings, and what each is therefore meant to deliver."""

from collections import defaultdict

from tests.simulation.exports import Export

BATCH_SIZES = (1, 2, 4, 100)
LEASE_SECONDS = 60


class Sync:
    """Each has its own list and attributes, so two can share a contact without overwriting each other."""

    def __init__(self, name, chance, path, exports, list_id, name_field, town_field):
        self.name = name
        self.exports = exports  # Where two hold a key, the earlier in this list wins.
        self.list_id = list_id
        self.name_field = name_field
        self.town_field = town_field
        self.maps_vip = len(exports) == 1  # An import drops booleans, so a sync with one takes other routes.
        self.town_column = "City"
        self.filtered = False
        self.ever_filtered = False
        self.batch_size = chance.choice(BATCH_SIZES)
        self.on_missing = chance.choice(("keep", "unlink", "delete", "delete"))
        self.schedule = chance.choice(("*/4 * * * *", "0 * * * *", None, None))
        share, most, floor = chance.choice((0.1, 0.25)), chance.choice((2, 1000)), chance.randint(1, 2)
        self.guard = {"share": share, "most": most, "floor": floor}
        self._path = path
        self._drift_tolerance = chance.choice((0.02, 0.6, 1))
        self._full_scan_hours = chance.choice((1, 24))

        self.people_ever = set()
        self.addresses_of = defaultdict(set)  # By key: all that it has had.
        self.most_records = 0  # No ledger and no pass has had more.
        self.published_at = 0
        self.missing_since = {}  # By person. Only a new delivery clears it, since a run may have seen them gone.
        self.edited_at = {}  # By person.
        self.rows_changed_at = {}  # By person, whether or not their rows pass the filter.
        self.redefined_at = 0  # When every record last became worth sending again.
        self._wanted = {}
        self._rows = set()

    def definition(self):
        fields = {"email": "Email", self.name_field: "Name", self.town_field: self.town_column}
        if self.maps_vip:
            fields["VIP"] = "Vip"
        return {
            "source": {"connection": "exports", "path": self._path},
            "destination": {"connection": "brevo", "object": "contacts", "list_id": self.list_id},
            "key": "id",
            "consent": {"field": "Consent", "subscribed": ["yes"], "withdrawn": ["withdrawn"]},
            "fields": fields,
            "filter": [{"field": "Segment", "value": "retail"}] if self.filtered else [],
            "schedule": self.schedule,
            "batch_size": self.batch_size,
            "lease_seconds": LEASE_SECONDS,
            "drift_tolerance": self._drift_tolerance,
            "full_scan_hours": self._full_scan_hours,
            "on_missing": self.on_missing,
            "guard": self.guard,
        }

    def rows(self):
        return [row for export in self.exports for row in export.rows]

    def wanted(self):
        """Each person's rows that pass the filter, the one that counts first."""
        wanted = {}
        for row in self.rows():
            if self.passes_filter(row):
                wanted.setdefault(row.person, []).append(row)
        return wanted

    def passes_filter(self, row):
        return row.segment == "retail" or not self.filtered

    def town_of(self, row):
        return row.town if self.town_column == "City" else f"{row.town}-area"

    def publish(self, now):
        """Save the files, and note whose rows have changed or gone."""
        for export in self.exports:
            export.save()
        wanted = self.wanted()
        for person in self._wanted.keys() | wanted.keys():
            if person not in wanted:
                self.missing_since.setdefault(person, now)
            if self._wanted.get(person) != wanted.get(person):
                self.edited_at[person] = now
        self._wanted = wanted
        rows = {(export.name, row) for export in self.exports for row in export.rows}
        self.rows_changed_at |= {row.person: now for _, row in rows ^ self._rows}
        self._rows = rows
        for row in self.rows():
            self.addresses_of[row.key].add(row.email)
        self.most_records = max(self.most_records, len(self.addresses_of), len(self.rows()))
        self.published_at = now
        self.ever_filtered |= self.filtered


def choose_syncs(chance, folder):
    """One from a file and, in most stories, one from a folder."""
    file = [Export(folder, "customers.csv")]
    syncs = [Sync("customers", chance, "customers.csv", file, 2, "FIRSTNAME", "CITY")]
    if chance.random() < 0.7:
        files = [Export(folder, "signups/2.csv"), Export(folder, "signups/1.csv")]
        syncs.append(Sync("signups", chance, "signups/", files, 3, "SIGNUP_NAME", "SIGNUP_TOWN"))
    return syncs
