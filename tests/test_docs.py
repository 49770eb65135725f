"""The manual's links, names and commands."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from syncward.config_schema import config_schema
from syncward.connectors.registry import BUILT_IN
from syncward.records.lease import OwnedLease
from syncward.tools.code_runner import FLAGS
from syncward.wiring.local import LocalInstallation

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", text_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def follow(shop, page, heading=None, earlier=()):
    """Runs the commands of a page or of one section, as a reader who approves what is asked, and gives the outcomes."""
    text = text_of(page).partition(f"## {heading}\n")[2].partition("\n## ")[0] if heading else text_of(page)
    commands = re.findall(r"^syncward ((?:[^'\n]|'[^']*')*)", "".join(re.findall(r"```sh\n(.*?)```", text, re.S)), re.M)
    outcomes = list(earlier)
    for command in commands:
        if placeholder := re.search(r"(prop|plan|run)_\.\.\.", command):
            command = command.replace(placeholder[0], re.search(rf"{placeholder[1]}_\w{{23}}", outcomes[-1].out)[0])
        words = shlex.split(command, comments=True)
        if words[0] == "init":
            words += ["--base-url", f"{shop.brevo_url}/v3"]
        outcomes.append(outcome := shop.syncward(*words))
        assert outcome.code in (0, 3), (command, outcome)
        if "_propose" in command and outcome.json["status"] == "pending":
            shop.approve(outcome.json["proposal_id"])
        if asked := re.match(r"Proposed as (\w+)", outcome.out):
            shop.approve(asked[1])
            assert shop.syncward(*words).code == 0
    return outcomes


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_and_every_named_file_target_and_test_exists(page):
    text = text_of(page)
    for link in re.findall(r'(?:\]\(|src=")(?!https:)([^)"]+)', text):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors(target)), link
    for module in re.findall(r"`(\w+/[\w/]+\.py)`", text):
        assert (ROOT / module).exists() or (ROOT / "layers/core/syncward" / module).exists(), module
    for target in re.findall(r"(?:`|^)make ([\w-]+)", text, re.MULTILINE):
        assert f"\n{target}:" in text_of("Makefile")
    if cited := re.findall(r"`(test_\w+)`", text):
        tests = "".join(map(text_of, ROOT.glob("tests/**/test_*.py")))
        assert [name for name in cited if f"def {name}(" not in tests] == []


def test_the_configuration_page_names_every_setting():
    schema = config_schema(BUILT_IN)
    models = [schema, *(model.get("anyOf", [model])[-1] for model in schema["$defs"].values())]
    page = text_of("docs/configuration.md")
    assert [name for model in models for name in model["properties"] if not re.search(rf"`{name}[` ]", page)] == []


def test_the_configuration_example_runs(shop):
    example = re.search(r"```toml\n(.*?)```", text_of("docs/configuration.md"), re.DOTALL)[1]
    shop.config.write_text(example.replace('type = "brevo"', f'type = "brevo"\nbase_url = "{shop.brevo_url}/v3"'))
    assert shop.syncward("run", "customers").code == 0
    mira = shop.brevo.contact("mira.okafor@example.com").attributes
    assert (mira["LASTNAME"], mira["COUNTRY"]) == ("Mira Okafor", "France")


@pytest.mark.parametrize("page", ["README.md", "docs/first-sync.md"])
def test_the_first_sync(shop, page):
    shop.config.unlink()
    assert (follow(shop, page)[-1].code, len(shop.brevo.contacts)) == (0, 34)


def test_an_agents_two_flows_and_its_key(shop):
    assert "support-agent" in follow(shop, "docs/agents.md")[-1].out
    assert (len(shop.brevo.contacts), bool(shop.brevo.contact("ada@example.com"))) == (35, True)


def test_the_queries_and_the_script(shop, monkeypatch):
    for flag in FLAGS:
        assert f"{flag}=1" in text_of("docs/queries.md")
        monkeypatch.setenv(flag, "1")
    shop.brevo.add_contact("ada@example.com", {"CITY": "Lyon"})
    shop.brevo.orders["1"] = {"id": "1", "status": "paid", "amount": 9, "createdAt": "2026-03-01", "contact_id": 1}
    cities, revenue, domains, selected, script = (outcome.json for outcome in follow(shop, "docs/queries.md"))
    assert cities["rows"] == [{"attributes.CITY": "Lyon", "count": 1}]
    assert (list(revenue["rows"][0].values()), script["value"]) == (["Lyon", "2026-03", 9], ["ok"])
    assert (domains["groups"], selected["matched"], selected["selection_id"][:4]) == (0, 1, "sel_")


def test_undoing_a_run(shop):
    shop.edit(shop.config, 'type = "brevo"', 'type = "brevo"\nundo_days = 7')
    follow(shop, "docs/recovery.md", "Wrong values have gone out", [shop.syncward("run", "customers", "--limit", 2)])
    assert [contact.list_ids for contact in shop.brevo.contacts.values()] == [set(), set()]


def test_a_backup(shop, monkeypatch):
    monkeypatch.setenv("SYNCWARD_PASSPHRASE", "words")
    shop.syncward("run", "customers", "--limit", 2)
    assert "Imported" in follow(shop, "docs/backup.md")[-1].out


def test_the_guide_to_both_directions_has_a_valid_configuration(shop):
    shop.config.write_text(re.search(r"```toml\n(.*?)```", text_of("docs/both-ways.md"), re.DOTALL)[1])
    assert "Syncs: 4" in shop.syncward("check", "--offline").out


def fail_a_record(shop):
    shop.edit(shop.export, "mira.okafor@example.com", "mira")
    assert shop.syncward("run", "customers").code == 3


def fail_a_run(shop):
    shop.brevo.block_address = True
    assert shop.syncward("run", "customers").code == 1
    shop.brevo.block_address = False


def die_holding_the_lease(shop):
    OwnedLease(LocalInstallation(shop.config, shop.folder / ".syncward").services().table, "customers", "dead", 900)
    assert "lease_held" in shop.syncward("run", "customers").err


def run_once(shop):
    shop.syncward("run", "customers")


def edit_in_brevo(shop):
    run_once(shop)
    shop.brevo.edit_contact("mira.okafor@example.com", FIRSTNAME="Other")


def start_too_late(shop):
    shop.edit(shop.config, 'key = "Customer ID"', 'key = "Customer ID"\nstart = "now"')
    run_once(shop)
    assert not shop.brevo.contacts


def lose_the_ledger(shop):
    run_once(shop)
    shutil.rmtree(shop.folder / ".syncward" / "blobs" / "ledger")
    shop.edit(shop.export, "Okafor", "Okafor-Roy")
    assert shop.syncward("run", "customers").code == 1


TROUBLES = {
    "Records failed": fail_a_record,
    "The run failed": fail_a_run,
    "The lease is held": die_holding_the_lease,
    "Wrong values are going out": run_once,
    "Brevo differs from the source": edit_in_brevo,
    "Older records were left out": start_too_late,
    "The ledger is damaged": lose_the_ledger,
}


@pytest.mark.parametrize("heading", TROUBLES)
def test_each_recovery_ends_with_a_healthy_sync(shop, heading):
    TROUBLES[heading](shop)
    assert follow(shop, "docs/recovery.md", heading)
    assert shop.call("syncs_status", sync="customers")["health"] == "ok"
    names = [contact.attributes.get("FIRSTNAME") for contact in shop.brevo.contacts.values()]
    assert (len(names), "Other" in names) == (33 if heading == "Records failed" else 34, False)
