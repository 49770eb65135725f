"""Brevo's self-test notices the other side of each assumption, and leaves the account as it found it."""

import copy
import signal

import httpx
import pytest

from syncward.cli.selftest import self_test_of
from syncward.core.clock import HOUR, Budget
from tests.support.selftest import named, noticed, self_test
from tests.support.world import crashing

# For each finding, the one switch that turns it, and its result then.
OTHER_SIDES = {
    "stores_booleans": ("dropped_types", {"boolean"}, "mismatch"),
    "stores_dates": ("dropped_types", {"date"}, "mismatch"),
    "stores_numbers": ("dropped_types", {"float"}, "mismatch"),
    "stores_categories": ("dropped_types", {"category"}, "mismatch"),
    "replaces_choices": ("replaces_choices", False, "differs"),
    "clears_text": ("never_clears", True, "mismatch"),
    "clears_sms": ("clears_sms", False, "differs"),
    "refuses_taken_number": ("hides_clashes", True, "mismatch"),
    "refuses_second_create": ("always_upserts", True, "mismatch"),
    "ignores_case": ("minds_case", True, "mismatch"),
    "changes_address": ("keeps_addresses", True, "mismatch"),
    "blocklists": ("never_blocklists", True, "mismatch"),
    "update_keeps_blocklisting": ("update_unblocks", True, "mismatch"),
    "list_deletion_keeps_contacts": ("list_takes_contacts_along", True, "mismatch"),
    "filters_by_ids": ("filters_by_ids", False, "differs"),
    "ids_hides_nobody": ("reads_one_id", True, "mismatch"),
    "filters_by_list": ("ignored_parameters", {"listIds"}, "mismatch"),
    "filters_by_creation": ("ignored_parameters", {"createdSince"}, "differs"),
    "filters_by_change": ("ignored_parameters", {"modifiedSince"}, "differs"),
    "sorts_by_creation": ("ignored_parameters", {"sort"}, "mismatch"),
    "update_moves_modified": ("unnoticed_changes", {"update"}, "mismatch"),
    "joining_moves_modified": ("unnoticed_changes", {"list"}, "mismatch"),
    "blocklisting_moves_modified": ("unnoticed_changes", {"blocklisting"}, "mismatch"),
    "modified_has_fractions": ("whole_seconds", True, "mismatch"),
    "page_size": ("longest_page", 20, "mismatch"),
    "states_limits": ("hides_limits", True, "differs"),
    "hourly_limit": ("own_limits", {("GET", "/processes"): (50, HOUR)}, "differs"),
    "import_leaves_existing": ("forced_import_options", {"updateExistingContacts": True}, "mismatch"),
    "import_updates": ("forced_import_options", {"updateExistingContacts": False}, "differs"),
    "import_keeps_fields": ("forced_import_options", {"emptyContactsAttributes": True}, "mismatch"),
    "import_keeps_lists": ("import_replaces_lists", True, "mismatch"),
    "import_keeps_blocklisting": ("import_unblocks", True, "mismatch"),
    "import_stores_booleans": ("import_keeps_booleans", False, "differs"),
    "import_moves_modified": ("unnoticed_changes", {"import"}, "differs"),
    "import_blocklists": ("forced_import_options", {"emailBlacklist": False}, "differs"),
    "import_ends_when_it_says": ("import_lag_seconds", 20, "mismatch"),
}
# Where one switch takes the other side of a second assumption too.
ALSO_TURNED = {"stores_booleans": {"import_stores_booleans": "differs"}}


@pytest.fixture
def brevo(world):
    """An account with customers, on which every assumption holds."""
    brevo = world.brevo
    brevo.clears_sms = brevo.filters_by_ids = True
    brevo.quirks.replaces_choices = brevo.quirks.import_keeps_booleans = True
    for number in range(20):
        brevo.add_contact(f"person{number}@example.com", {"CITY": "Lyon"}, [2], email_blacklisted=number == 0)
    world.clock.advance(HOUR)
    return brevo


def contents(brevo):
    return copy.deepcopy((brevo.contacts, brevo.lists, brevo.folders, brevo.attributes))


def later(world):
    """The account once every import has run."""
    world.clock.advance(2 * HOUR)
    world.brevo.settle()
    return contents(world.brevo)


def hourly_requests(brevo):
    return [request for request in brevo.requests if not request.path.startswith("/contacts")]


def test_it_finds_that_all_holds_and_changes_nothing_but_its_own(world, brevo):
    before = contents(brevo)
    report = self_test(world, "brevo")
    assert (named(report), report.exit_code) == ({}, 0)
    assert [finding.name for finding in report.findings] == list(OTHER_SIDES)
    assert later(world) == before
    assert all(write.path.startswith("/contacts") for write in brevo.writes)
    assert len(hourly_requests(brevo)) == 4


@pytest.mark.parametrize("name", OTHER_SIDES)
def test_the_other_side_of_each_assumption_is_noticed(world, brevo, name):
    switch, value, result = OTHER_SIDES[name]
    if switch == "own_limits":
        brevo.own_limits.update(value)
    else:
        setattr(brevo if hasattr(brevo, switch) else brevo.quirks, switch, value)
    before = contents(brevo)
    report = self_test(world, "brevo")
    assert noticed(report) == {name: result} | ALSO_TURNED.get(name, {})
    assert report.exit_code == (3 if result == "mismatch" else 0)
    assert later(world) == before


def test_a_refusal_to_clear_a_number_is_an_answer_too(world, brevo):
    brevo.quirks.refuses_empty_sms = True
    assert named(self_test(world, "brevo")) == {"clears_sms": "differs"}


def test_an_empty_account_with_few_attributes_leaves_some_untried(world):
    for name in set(world.brevo.attributes) - {"FIRSTNAME", "LASTNAME"}:
        del world.brevo.attributes[name]
    report = self_test(world, "brevo")
    assert noticed(report) == {"filters_by_ids": "differs"}
    assert {"stores_booleans", "clears_sms", "import_stores_booleans"} <= named(report, "untried").keys()
    assert not world.brevo.contacts


def interrupt():
    signal.raise_signal(signal.SIGINT)


def at_import(world, happen):
    def on_request(request, carry_out):
        response = carry_out()
        if request.url.path.endswith("/import"):
            world.on_request = None
            happen()
        return response

    world.on_request = on_request


@pytest.mark.parametrize("write", [1, 2, 20])
def test_ctrl_c_removes_what_it_made(world, brevo, write):
    before = contents(brevo)
    world.at_write(write, interrupt)
    report = self_test(world, "brevo")
    assert (report.exit_code, report.error, report.cleaned_up) == (130, None, True)
    assert later(world) == before


def test_ctrl_c_during_an_import_waits_for_it_and_removes_its_contacts(world, brevo):
    before, brevo.import_seconds = contents(brevo), 30
    at_import(world, interrupt)
    assert self_test(world, "brevo").exit_code == 130
    assert later(world) == before


def test_a_second_ctrl_c_stops_at_once_and_says_that_something_is_left(world, brevo, capsys):
    def twice():
        interrupt()
        world.at_write(1, interrupt)

    world.at_write(5, twice)
    report = self_test(world, "brevo")
    assert (report.exit_code, report.cleaned_up) == (130, False)
    assert "may be left" in capsys.readouterr().err


@pytest.mark.parametrize("path", ["/contacts/lists", "/contacts", "/contacts/import"])
def test_what_a_lost_reply_made_is_removed(world, brevo, path):
    before, brevo.import_seconds = contents(brevo), 30

    def lose_reply(request, carry_out):
        response = carry_out()
        if (request.method, request.url.path) == ("POST", f"/v3{path}"):
            raise httpx.ReadTimeout("The reply was lost")
        return response

    world.on_request = lose_reply
    report = self_test(world, "brevo")
    assert (report.exit_code, report.error.code, report.cleaned_up) == (1, "provider_error", True)
    assert later(world) == before


def killed_run(world):
    """It ends at its first import, with no chance to clean up."""
    services = world.services()
    test = self_test_of(services, "brevo")
    at_import(world, lambda: world.crash_at_write(1))
    crashing(list, test.run(services.context("brevo", Budget(world.clock))))


def test_what_a_killed_run_left_is_swept_up_but_not_a_customer_on_its_list(world, brevo):
    lookalike = {"id": 4, "name": "Syncward selftest notes", "folderId": 1}
    brevo.lists |= {number: lookalike | {"id": number} for number in range(4, 64)}  # More than a page of them.
    emails, lists = world.emails_in_brevo(), set(brevo.lists)
    killed_run(world)
    brevo.contact("person1@example.com").list_ids.add(min(set(brevo.lists) - lists))
    assert len(brevo.contacts) > len(emails)
    assert named(self_test(world, "brevo")) == {}
    assert (world.emails_in_brevo(), set(brevo.lists)) == (emails, lists)


def test_an_import_that_outlasts_the_run_keeps_its_list_for_the_next_one(world, brevo):
    before, brevo.import_seconds = contents(brevo), HOUR
    report = self_test(world, "brevo")
    assert (report.exit_code, report.cleaned_up, len(brevo.processes)) == (1, False, 1)
    assert later(world) != before
    brevo.import_seconds = 0
    assert self_test(world, "brevo").exit_code == 0
    assert later(world) == before


def test_a_run_whose_contacts_another_swept_up_reports_no_mismatch(world, brevo):
    def sweep():
        for email in world.emails_in_brevo():
            if email.startswith("syncward-selftest-"):
                brevo.remove_contact(email)

    world.at_write(6, sweep)
    report = self_test(world, "brevo")
    assert (named(report), "another self-test" in report.error.message) == ({}, True)


def test_it_leaves_the_hourly_reserve_and_says_what_it_did_not_try(world, brevo):
    others = world.services().client("brevo", Budget(world.clock))
    for _ in range(70):
        others.get("/account")
    report = self_test(world, "brevo")
    assert named(report) == {name: "untried" for name in OTHER_SIDES if name.startswith("import_")}
    assert (len(hourly_requests(brevo)), report.cleaned_up) == (71, True)


def test_a_refused_import_is_untried_and_brevos_words_are_not_shown(world, brevo):
    brevo.fail("POST", "/contacts/import", status=400, body={"code": "bad_request", "message": "Mira"}, times=9)
    report = self_test(world, "brevo")
    assert {finding.meaning for finding in report.findings if finding.result != "holds"} == {
        "Brevo refused a step (HTTP 400, bad_request)."
    }
