"""`syncward selftest`: its question, its table and its exit codes."""

import io
import sys

import pytest


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def syncward(shop, world, monkeypatch):
    """The command, on the world's virtual clock."""
    monkeypatch.setattr("syncward.cli.selftest.open_installation", lambda config, state, stack: world)
    return shop.syncward


def test_with_no_terminal_and_no_yes_it_says_what_it_would_do_and_does_nothing(shop):
    outcome = shop.syncward("selftest", "brevo")
    assert (outcome.code, outcome.out, shop.brevo.requests) == (1, "", [])
    assert "Send no message" in outcome.err
    assert "Nothing was done" in outcome.err and "--yes" in outcome.err


@pytest.mark.parametrize(("answer", "code"), [("y\n", 0), ("n\n", 1), ("\n", 1)])
def test_on_a_terminal_it_asks_first(syncward, world, monkeypatch, answer, code):
    monkeypatch.setattr(sys, "stdin", Terminal(answer))
    assert syncward("selftest", "brevo").code == code
    assert bool(world.brevo.requests) == (code == 0)


def test_a_mismatch_exits_3_and_the_table_holds_nothing_private(syncward, world):
    world.config["connections"]["maison-okafor"] = world.config["connections"]["brevo"]
    world.brevo.add_contact("mira@okafor.example", {"LASTNAME": "Okafor"})
    world.brevo.quirks.import_unblocks = True
    outcome = syncward("selftest", "maison-okafor", "--yes")
    assert (outcome.code, "holds: 31, differs: 4, mismatch: 1, untried: 0" in outcome.out) == (3, True)
    private = ("okafor", "@", "sandbox", "brevo_api_key", "brevo.test", "3363998")
    assert [text for text in private if text in outcome.out.lower()] == []


def test_json_names_what_differs_which_is_no_failure(syncward):
    outcome = syncward("selftest", "brevo", "--yes", "--json")
    assert (outcome.code, outcome.json["ok"], outcome.json["cleaned_up"]) == (0, True, True)
    differing = [finding["name"] for finding in outcome.json["findings"] if finding["result"] != "holds"]
    assert differing == ["replaces_choices", "clears_sms", "filters_by_ids", "import_stores_booleans"]


def test_a_refused_key_is_an_error_with_nothing_left(shop):
    shop.brevo.api_key = "another"
    outcome = shop.syncward("selftest", "brevo", "--yes", "--json")
    assert (outcome.code, outcome.json["complete"], outcome.json["cleaned_up"]) == (1, False, True)
    assert "Check the key" in outcome.json["error"]["message"]


@pytest.mark.parametrize(("name", "said"), [("exports", "has no self-test"), ("brevi", "Did you mean 'brevo'")])
def test_a_connection_that_cannot_be_tested_is_refused(shop, name, said):
    outcome = shop.syncward("selftest", name, "--yes")
    assert (outcome.code, said in outcome.err) == (1, True)
