"""The boundary around a connector from another package, with the example as that package."""

import ast
from decimal import Decimal

import httpx
import pytest

from syncward.config import parse_config
from syncward.connectors.api import request
from syncward.core.clock import Budget
from syncward.tools import names
from tests.support.acme import ACME_KEY, EXAMPLE, FakeAcme, example_installed
from tests.support.world import refusal_of

NOTE = {"email": "mira@example.com", "text": "Called about her parcel."}


@pytest.fixture
def installed(tmp_path):
    site = tmp_path / "site"
    site.mkdir()
    (site / "broken_connector.py").write_text("import a_library_that_is_not_installed\n")
    with example_installed(site, broken="broken_connector:BrokenConnector"):
        yield


@pytest.fixture
def acme(installed, world, monkeypatch):
    fake = FakeAcme(world.clock.now)
    monkeypatch.setenv("ACME_API_KEY", ACME_KEY)
    world.config["connections"]["acme"] = {"type": "acme", "api_key": "env:ACME_API_KEY"}
    world.hosts["api.acme.example"] = lambda sent: fake.handle(sent)
    return fake


def context_of(world, connection):
    return world.services().context(connection, Budget(world.clock))


def test_the_example_imports_only_the_public_modules():
    nodes = [node for path in EXAMPLE.glob("[st]*/**/*.py") for node in ast.walk(ast.parse(path.read_text()))]
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    modules |= {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    ours = {module for module in modules if module.startswith("syncward")}
    assert ours == {"syncward.connectors.api", "syncward.connectors.testing"}


def test_a_connector_cannot_resolve_another_connections_secret(world, acme):
    context = context_of(world, "acme")
    assert context.secret("env:ACME_API_KEY") == ACME_KEY
    assert context_of(world, "brevo").secret("env:BREVO_API_KEY")
    assert refusal_of(context.secret, "env:BREVO_API_KEY").code == "forbidden"


def test_a_package_that_fails_to_import_is_a_configuration_error(installed):
    refusal = refusal_of(parse_config, b'[connections.other]\ntype = "broken"', "syncward.toml")
    assert refusal.code == "invalid_config"
    assert "The connector 'broken' cannot be loaded (ModuleNotFoundError)" in refusal.message


def test_a_package_that_fails_to_import_hides_no_other_tool(world, acme):
    assert names.installed_tools() == ["acme_actions", "acme_read", "acme_propose", "acme_apply"]
    assert names.resolve("broken_read") is None
    assert list(world.call("acme_actions")["writes"]) == ["notes.add"]
    assert world.call("brevo_actions")["writes"]


def test_the_sandbox_refuses_a_connector_that_it_cannot_simulate(installed, shop):
    connection = '\n[connections.acme]\ntype = "acme"\napi_key = "env:ACME_API_KEY"\nurl = "http://127.0.0.1"\n'
    shop.config.write_text(shop.config.read_text() + connection)
    outcome = shop.syncward("serve", "--sandbox", "--port", "0")
    assert outcome.code != 0
    assert "connections.acme: the sandbox cannot simulate Acme" in outcome.err


@pytest.mark.parametrize(("name", "is_cut"), [("Short", False), ("Long" * 1000, True)], ids=["whole", "cut"])
def test_a_read_pages_by_a_text_cursor_and_gives_each_record_once(world, acme, name, is_cut):
    ids = [acme.create(email=f"person{number}@example.com", name=name)["id"] for number in range(25)]
    pages = [world.call("acme_read", action="people.list", input={"limit": 10})]
    while "next_input" in pages[-1]:
        pages.append(world.call("acme_read", action="people.list", input=pages[-1]["next_input"]))
    assert [person["id"] for page in pages for person in page["data"]["people"]] == ids
    assert bool(pages[0].get("truncated")) == is_cut


def test_a_read_that_is_cut_and_cannot_page_does_not_claim_to_be_whole(world, acme, monkeypatch):
    monkeypatch.delattr("acme_connector.actions.ListPeople.next_input")
    for number in range(10):
        acme.create(email=f"person{number}@example.com", name="Long" * 1000)
    assert "cannot go on" in world.call("acme_read", action="people.list")["next"]


def test_a_write_whose_reply_is_lost_is_made_once(world, acme):
    acme.create(email=NOTE["email"], name="Mira")
    world.decide(world.call("acme_propose", action="notes.add", input=NOTE)["proposal_id"])

    def lose_the_reply(sent):
        acme.handle(sent)
        world.hosts["api.acme.example"] = acme.handle
        raise httpx.ReadTimeout("lost")

    world.hosts["api.acme.example"] = lose_the_reply
    assert len(world.call("acme_apply")["applied"]) == 1
    assert list(acme.notes.values()) == [NOTE | {"id": "note_1"}]


@pytest.mark.parametrize(
    ("headers", "content_type"),
    [(None, "application/json"), ({"Content-Type": "application/vnd.api+json"}, "application/vnd.api+json")],
)
def test_a_request_sends_a_decimal_as_a_number_with_every_digit(world, headers, content_type):
    world.hosts["echo.test"] = lambda sent: httpx.Response(
        200, json=[sent.headers["content-type"], sent.read().decode()]
    )
    options = {"repeatable": False, "headers": headers, "json": {"amount": Decimal("12345678901234567.10")}}
    response = request(context_of(world, "brevo"), "Echo", "POST", "https://echo.test", **options)
    assert response.json() == [content_type, '{"amount":12345678901234567.10}']
