import orjson
import pytest

from syncward.core.callers import PERMISSIONS, Caller
from syncward.tools import code_runner, names
from tests.support.stored import everything_stored
from tests.support.world import AGENT, customers

ADMIN = Caller("admin", list(PERMISSIONS))


@pytest.fixture(autouse=True)
def switched_on(monkeypatch):
    for flag in code_runner.FLAGS:
        monkeypatch.setenv(flag, "1")


def run(world, code, caller=ADMIN):
    return world.call("admin_runCode", caller, code=code)


def refusal(world, code, caller=ADMIN):
    return world.refusal("admin_runCode", caller, code=code)


def test_a_script_reads_computes_and_returns_its_last_expression(world):
    for number in range(900):
        world.brevo.add_contact(f"p{number}@example.com", {"TOTAL_ORDERS": number})
    code = """
page = brevo_read(action="contacts.list", input={"limit": 1000})
print("read")
sum(contact["attributes"]["TOTAL_ORDERS"] for contact in page["data"]["contacts"])
"""
    result = run(world, code)
    assert (result["value"], result["printed"], result["reads"]) == (404_550, "read\n", 1)


@pytest.mark.parametrize("flag", code_runner.FLAGS)
def test_it_is_refused_with_either_flag_off(world, monkeypatch, flag):
    monkeypatch.delenv(flag)
    assert refusal(world, "1").code == "forbidden"


def test_it_is_unlisted_and_refused_without_the_admin_permission(world):
    assert "admin_runCode" not in orjson.dumps(names.listing()).decode()
    assert refusal(world, "1", AGENT).code == "forbidden"


def test_its_header_says_what_it_is_not():
    assert "CORRECTNESS BOUNDARY AND NOT A SECURITY BOUNDARY" in code_runner.__doc__


def test_an_endless_loop_is_stopped_even_if_it_catches_everything(world):
    found = refusal(world, "while True:\n    try:\n        while True: pass\n    except BaseException: pass")
    assert (found.code, "2 seconds" in found.message) == ("script_timeout", True)


@pytest.mark.parametrize(
    ("code", "named"),
    [
        ("x = []\nwhile True: x.append('x' * 10_000_000 + str(len(x)))", "memory"),
        ("'x' * 20_000", "bytes"),
        ("while True: print('x' * 100)", "bytes"),
        ("for _ in range(300):\n    try: brevo_actions(action='sms.send')\n    except Exception: pass", "200 reads"),
    ],
)
def test_memory_output_and_reads_are_capped(world, code, named):
    found = refusal(world, code)
    assert (found.code, named in found.message) == ("too_large", True)


def test_only_the_tools_that_change_nothing_are_bound(world):
    world.export(customers(1))
    world.approved()
    before = everything_stored(world.platform)
    unbound = {name for name in names.PERMISSIONS if "NameError" in str(_outcome(world, f"{name}()"))}
    beyond_read = {name for name, permission in names.PERMISSIONS.items() if permission != "read"}
    assert unbound == beyond_read | {"syncs_dryRun"}
    assert "brevo_propose" in refusal(world, "brevo_read(action='contacts.upsert', input={})").message
    assert (everything_stored(world.platform), world.writes) == (before, [])


def _outcome(world, code):
    try:
        return run(world, code)
    except Exception as error:
        return error


def test_a_script_keeps_its_callers_limits(world):
    limited = Caller("admin", ["admin"], syncs=["customers"])
    assert "forbidden" in refusal(world, "brevo_read(action='contacts.list')", limited).message


def test_a_script_has_no_files_network_or_environment(world, tmp_path):
    (note := tmp_path / "note.txt").write_text("kept from scripts")
    for code in (
        f"open({str(note)!r}).read()",
        f"from pathlib import Path\nPath({str(note)!r}).read_text()",
        "import os\nos.environ['BREVO_API_KEY']",
        "import socket",
    ):
        found = refusal(world, code)
        assert (found.code, "kept from" in found.message, "sandbox-key" in found.message) == (
            "script_error",
            False,
            False,
        )


def test_nothing_survives_from_one_call_to_the_next(world):
    assert run(world, "remembered = 1\nremembered")["value"] == 1
    assert "NameError" in refusal(world, "remembered").message
