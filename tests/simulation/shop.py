"""The shop's customers, and the edits that keep changing its exports."""

import itertools
import re

from tests.simulation.exports import Row

INVALID_VIP = "perhaps"


def person_at(address):
    """Every address that someone ever has begins with their number."""
    found = re.match(r"p(\d+)[.@]", address or "")
    return int(found[1]) if found else None


class Shop:
    def __init__(self, syncs, brevo, chance, loop, on_published):
        self._syncs = syncs
        self._brevo = brevo
        self._chance = chance
        self._loop = loop
        self._on_published = on_published
        self._serials = itertools.count(1)
        self._removed = {sync.name: [] for sync in syncs}
        self._earlier_towns = {sync.name: {} for sync in syncs}
        self._cut_off = {}  # By export: the rows that it lost when it was truncated.
        # Only these change address. The others may have several rows, which would then name different contacts.
        self.movers = set()
        self.duplicated = set()  # Those who have had two rows in one file.
        self.in_two_files = set()
        self.swapped_in_doubt = set()  # Before the sync had certainly recorded every contact in the swap.
        self.swapped = {}  # By person whose address has passed to another key: everyone in that swap.
        for sync in syncs:
            for export in sync.exports:
                for _ in range(chance.randint(5, 12) // len(sync.exports)):
                    export.rows.append(self._new_row(sync))
            self.publish(sync)

    def publish(self, sync):
        sync.publish(self._loop.time)
        self._on_published(sync)

    def edit(self, sync):
        edits = {
            self._change_town: 4,
            self._revert_town: 3,
            self._change_address: 3,
            self._add: 3,
            self._remove: 2,
            self._bring_back: 2,
            self._make_invalid: 1.5,
            self._withdraw: 1,
            self._stop_saying_yes: 1,
            self._say_yes_again: 1,
            self._duplicate: 1,
            self._move_to_other_file: 1,
        }
        for edit in self._chance.choices(list(edits), list(edits.values()), k=self._chance.randint(1, 3)):
            export = self._chance.choice(sync.exports)
            edit(sync, export, self._chance.choice(export.rows))
        self.publish(sync)

    def edit_everyone(self, sync):
        for export in sync.exports:
            for row in list(export.rows):
                self._change_town(sync, export, row)
        self.publish(sync)

    def spoil(self, sync, column, count):
        """Change the consent or the address of so many people at once. Returns what puts the old values back."""
        movers = self.movers - self.swapped.keys()
        rows = [row for row in sync.rows() if row.consent == "yes" and (column == "consent" or row.person in movers)]
        chosen = self._chance.sample(rows, min(count, len(rows)))
        for row in chosen:
            value = "withdrawn" if column == "consent" else self._new_address(row.person)
            self._replace_everywhere(sync, row.person, **{column: value})
        self.publish(sync)

        def recover():
            for row in chosen:
                if column == "consent" or row.person not in self.swapped:
                    self._replace_everywhere(sync, row.person, **{column: getattr(row, column)})
            self.publish(sync)

        return recover

    def respell_consent(self, sync, spellings):
        for export in sync.exports:
            export.rows = [row._replace(consent=spellings.get(row.consent, row.consent)) for row in export.rows]
        self.publish(sync)

    def swap_addresses(self, sync, people):
        """Each key takes the next one's address. A person here is a mailbox, so it is the keys that move."""
        rows = [row for row in sync.rows() if row.person in people]
        for row, other in zip(rows, rows[1:] + rows[:1], strict=True):
            self._replace_everywhere(sync, row.person, key=other.key, town=self._new_town())
        self.swapped |= dict.fromkeys(people, frozenset(people))
        self.publish(sync)

    def add_to_both(self, withdrawn_in, subscribed_in):
        """Someone new, who may already have a contact. Returns what publishes their yes."""
        person = next(self._serials)
        if self._chance.random() < 0.4:
            self._brevo.add_contact(f"p{person}@example.com")

        def add(sync, consent):
            sync.exports[0].rows.append(self._row_of(sync, person)._replace(consent=consent))
            self.publish(sync)

        add(withdrawn_in, "withdrawn")
        return lambda: add(subscribed_in, "yes")

    def say_no(self, sync, person):
        self._replace_everywhere(sync, person, consent="no")
        self.publish(sync)

    def remove_person(self, sync, person):
        for export in sync.exports:
            export.rows = [row for row in export.rows if row.person != person] or export.rows
        self.publish(sync)

    def truncate(self, sync):
        for export in sync.exports:
            self._cut_off.setdefault(export, []).extend(export.rows[1:])
            del export.rows[1:]
        self.publish(sync)

    def undo_truncation(self, sync):
        for export in sync.exports:
            export.rows += self._cut_off.pop(export, [])
        self.publish(sync)

    def correct_bad_rows(self):
        """Correct invalid values and drop duplicates. Brevo accepts every address from now on."""
        self._brevo.refused_addresses.clear()
        for sync in self._syncs:
            for export in sync.exports:
                first_rows = {}
                for row in export.rows:
                    first_rows.setdefault(row.person, row._replace(vip="no") if row.vip == INVALID_VIP else row)
                export.rows = list(first_rows.values())
            self.publish(sync)

    def _change_town(self, sync, export, row):
        self._earlier_towns[sync.name][row.person] = row.town
        self._replace(export, row.person, town=self._new_town())

    def _revert_town(self, sync, export, row):
        if earlier := self._earlier_towns[sync.name]:
            person, town = earlier.popitem()
            self._replace(export, person, town=town)

    def _change_address(self, sync, export, row):
        if row.person in self.movers - self.swapped.keys():
            self._replace(export, row.person, email=self._new_address(row.person))

    def _add(self, sync, export, row):
        export.rows.insert(export.rows.index(row), self._new_row(sync))

    def _remove(self, sync, export, row):
        if len(export.rows) > 1:
            export.rows.remove(row)
            self._removed[sync.name].append((export, row))

    def _bring_back(self, sync, export, row):
        if self._removed[sync.name]:
            export, returning = self._removed[sync.name].pop()
            export.rows.insert(self._chance.randrange(len(export.rows)), returning)

    def _make_invalid(self, sync, export, row):
        self._replace(export, row.person, vip=INVALID_VIP, town=self._new_town())

    def _withdraw(self, sync, export, row):
        self._replace_everywhere(sync, row.person, consent="withdrawn")

    def _stop_saying_yes(self, sync, export, row):
        if row.consent == "yes":
            self._replace_everywhere(sync, row.person, consent="no")

    def _say_yes_again(self, sync, export, row):
        if others := [other for other in export.rows if other.consent != "yes"]:
            self._replace_everywhere(sync, self._chance.choice(others).person, consent="yes")

    def _duplicate(self, sync, export, row):
        """A second row with the same address, under the same key or a new one."""
        if row.person not in self.movers:
            key = self._chance.choice((row.key, str(next(self._serials))))
            export.rows.append(row._replace(key=key, town=self._new_town()))
            self.duplicated.add(row.person)

    def _move_to_other_file(self, sync, export, row):
        """The row may also stay behind, as in a folder of dated exports."""
        others = [other for other in sync.exports if other is not export]
        if not others or row.person in self.movers | self.in_two_files:
            return
        others[0].rows.append(row._replace(town=self._new_town()))
        self.in_two_files.add(row.person)
        if len(export.rows) > 1 and self._chance.random() < 0.5:
            export.rows.remove(row)

    def _replace(self, export, person, **values):
        export.rows = [row._replace(**values) if row.person == person else row for row in export.rows]

    def _replace_everywhere(self, sync, person, **values):
        for export in sync.exports:
            self._replace(export, person, **values)

    def _new_address(self, person):
        return f"p{person}.{next(self._serials)}@example.com"

    def _new_town(self):
        return f"Town{next(self._serials)}"

    def _new_row(self, sync):
        person = self._someone_from_another_sync(sync) if self._chance.random() < 0.3 else None
        return self._row_of(sync, person or self._new_person())

    def _row_of(self, sync, person):
        key = str(next(self._serials))
        sync.people_ever.add(person)
        vip = self._chance.choice(("yes", "no"))
        segment = "trade" if person % 4 == 0 else "retail"
        return Row(person, key, f"p{person}@example.com", self._new_town(), vip, "yes", segment)

    def _someone_from_another_sync(self, sync):
        elsewhere = {row.person for other in self._syncs if other is not sync for row in other.rows()}
        candidates = sorted(elsewhere - sync.people_ever - self.movers)
        return self._chance.choice(candidates) if candidates else None

    def _new_person(self):
        person = next(self._serials)
        address = f"p{person}@example.com"
        kind = self._chance.choices(("plain", "mover", "in Brevo", "opted out", "refused"), (8, 8, 2, 1, 1))[0]
        if kind == "mover":
            self.movers.add(person)
        elif kind == "refused":
            self._brevo.refused_addresses.add(address)
        elif kind != "plain":
            self._brevo.add_contact(address, email_blacklisted=kind == "opted out")
        return person
