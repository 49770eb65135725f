"""What holds for a destination of people, beside what holds for every destination."""

import pytest

from syncward.contract_tests.destination import NAMES, DestinationSuite
from syncward.contract_tests.fakes import FakeDestination, FakePeople, Person, address_of
from syncward.contract_tests.installation import Installation

NEW_ADDRESS = "moved@example.com"


def find(fake: FakePeople, address: str) -> Person | None:
    matches = [person for person in fake.people() if person.email == address]
    assert len(matches) <= 1, f"{address} was created twice."
    return matches[0] if matches else None


def person(fake: FakePeople, key: int) -> Person:
    found = find(fake, address_of(key))
    assert found, f"{address_of(key)} is not at the destination."
    return found


class PeopleSuite(DestinationSuite):
    """Subclass it with a fixture `fake` that gives a `FakePeople`."""

    def _more_settings(self) -> dict[str, object]:
        return {"consent": {"field": "consent", "subscribed": ["yes"], "withdrawn": ["withdrawn"]}}

    def _row(self, fake: FakeDestination, key: int, name: str) -> dict[str, object]:
        return fake.record(key, name) | {"id": key, "consent": "yes"}

    def _change(self, engine: Installation, fake: FakePeople, key: int, **changes: str) -> None:
        """Offer everyone as at first, but for these changes to one of them."""
        rows = {number: self._row(fake, number, name) for number, name in NAMES.items()}
        rows[key].update(changes)
        engine.export(list(rows.values()))

    def _leave_out(self, engine: Installation, fake: FakePeople, key: int) -> None:
        self._offer(engine, fake, {number: name for number, name in NAMES.items() if number != key})

    @pytest.mark.parametrize("consent", ["", "no", "withdrawn"])
    def test_only_subscribers_are_created_and_listed(
        self, _engine: Installation, fake: FakePeople, consent: str
    ) -> None:
        self._change(_engine, fake, 3, consent=consent)
        assert _engine.counts() == {"insert": 19, "skipped": 1}
        assert fake.names().keys() == NAMES.keys() - {3}
        assert {(one.listed, one.blocklisted) for one in fake.people()} == {(True, False)}

    def test_a_withdrawal_blocklists_and_a_later_yes_does_not_lift_it(
        self, _engine: Installation, fake: FakePeople
    ) -> None:
        _engine.counts()
        self._change(_engine, fake, 3, consent="withdrawn")
        assert _engine.counts() == {"update": 1, "unchanged": 19}
        assert [one.email for one in fake.people() if one.blocklisted] == [address_of(3)]
        self._offer(_engine, fake, NAMES | {3: "Changed"})
        assert _engine.counts() == {"update": 1, "unchanged": 19}
        assert (person(fake, 3).name, person(fake, 3).blocklisted) == ("Changed", True)

    def test_a_bulk_update_lifts_no_opt_out(self, _engine: Installation, fake: FakePeople) -> None:
        _engine.counts()
        fake.opt_out(person(fake, 3).id)
        names = {key: f"Changed{key}" for key in NAMES}
        self._offer(_engine, fake, names)
        assert _engine.counts() == {"update": 20}
        assert fake.names() == names
        assert person(fake, 3).blocklisted

    def test_a_changed_address_updates_the_same_contact(self, _engine: Installation, fake: FakePeople) -> None:
        _engine.counts()
        before = person(fake, 3)
        self._change(_engine, fake, 3, email=NEW_ADDRESS)
        assert _engine.counts() == {"update": 1, "unchanged": 19}
        assert find(fake, NEW_ADDRESS) == before._replace(email=NEW_ADDRESS)
        assert len(fake.people()) == 20

    def test_a_contact_who_opted_out_keeps_their_address(self, _engine: Installation, fake: FakePeople) -> None:
        _engine.counts()
        fake.opt_out(person(fake, 3).id)
        self._change(_engine, fake, 3, email=NEW_ADDRESS)
        assert _engine.counts() == {"failed": 1, "unchanged": 19}
        assert person(fake, 3).blocklisted
        assert find(fake, NEW_ADDRESS) is None

    def test_a_contact_who_opted_out_is_not_deleted(self, _engine: Installation, fake: FakePeople) -> None:
        _engine.sync["on_missing"] = "delete"
        _engine.counts()
        fake.opt_out(person(fake, 3).id)
        self._leave_out(_engine, fake, 3)
        assert _engine.counts() == {"delete": 1, "unchanged": 19}
        assert (person(fake, 3).listed, person(fake, 3).blocklisted) == (False, True)

    def test_someone_deleted_at_the_destination_is_not_created_again(
        self, _engine: Installation, fake: FakePeople
    ) -> None:
        _engine.counts()
        fake.delete(person(fake, 3).id)
        self._offer(_engine, fake, {key: f"Changed{key}" for key in NAMES})
        assert _engine.counts() == {"update": 19, "skipped": 1}
        assert find(fake, address_of(3)) is None

    def test_unlink_takes_someone_off_the_list_until_they_return(self, _engine: Installation, fake: FakePeople) -> None:
        _engine.sync["on_missing"] = "unlink"
        _engine.counts()
        before = person(fake, 3)
        self._leave_out(_engine, fake, 3)
        assert _engine.counts() == {"delete": 1, "unchanged": 19}
        assert [one for one in fake.people() if not one.listed] == [before._replace(listed=False)]
        self._offer(_engine, fake, NAMES)
        _engine.counts()
        assert person(fake, 3) == before

    def test_delete_removes_only_the_one_who_left(self, _engine: Installation, fake: FakePeople) -> None:
        _engine.sync["on_missing"] = "delete"
        _engine.counts()
        self._leave_out(_engine, fake, 3)
        assert _engine.counts() == {"delete": 1, "unchanged": 19}
        assert fake.names().keys() == NAMES.keys() - {3}

    @pytest.mark.parametrize("address", [address_of(21), NEW_ADDRESS])
    def test_a_creation_cut_short_by_a_crash_is_found_again(
        self, _engine: Installation, fake: FakePeople, address: str
    ) -> None:
        """Under a new address, only `Destination.everyone` can find it."""
        _engine.counts()
        rows = [self._row(fake, key, name) for key, name in (NAMES | {21: "New"}).items()]
        _engine.export(rows)
        _engine.crash_at_write(1)
        created = person(fake, 21)
        rows[-1]["email"] = address
        _engine.export(rows)
        assert "failed" not in _engine.counts()
        assert find(fake, address) == created._replace(email=address, listed=True)
        assert len(fake.people()) == 21
