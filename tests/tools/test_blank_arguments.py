"""Many clients send null or "" for every optional argument that they do not use."""

import pytest

from syncward.connectors.action_catalog import actions_of
from syncward.core.definition import SyncDefinition
from syncward.core.errors import Refusal
from syncward.core.models import parse, parse_arguments, parse_change
from syncward.tools import names
from syncward.tools.dispatch import load
from tests.support.world import customers

each_blank = pytest.mark.parametrize("blank", [None, ""])


def blanks_for(model, blank):
    return {field.alias or name: blank for name, field in model.model_fields.items() if not field.is_required()}


@each_blank
@pytest.mark.parametrize("name", names.LISTED)
def test_a_blank_argument_of_any_tool_is_left_out(name, blank):
    tool = load(name)
    assert parse_arguments(tool.input, blanks_for(tool.input, blank) | tool.example) == parse(tool.input, tool.example)


@each_blank
def test_a_blank_field_of_a_read_is_not_sent(world, blank):
    read = actions_of(world.services().config.connections["brevo"]).reads["contacts.list"]
    world.call("brevo_read", action="contacts.list", input=blank, connection=blank)
    world.call("brevo_read", action="contacts.list", input=blanks_for(read, blank))
    plain, filled = world.brevo.requests
    assert filled.query == plain.query


@each_blank
def test_a_write_with_blanks_is_the_same_proposal_and_a_blank_attribute_still_clears(world, blank):
    world.brevo.add_contact("mira@example.com", {"CITY": "Lyon"})
    write = {"identifier": "mira@example.com", "attributes": {"CITY": ""}}
    proposal_id = world.propose("contacts.update", write | {"listIds": blank}, depends_on=blank, not_after=blank)
    assert world.propose("contacts.update", write) == proposal_id
    world.decide(proposal_id)
    world.call("brevo_apply", proposal_id=blank)
    assert not world.brevo.contact("mira@example.com").attributes.get("CITY")


def test_blank_text_that_a_write_can_store_is_kept(world):
    proposal_id = world.propose("products.upsert", {"id": "p1", "description": "", "price": "", "name": ""})
    assert world.proposal(proposal_id)["input"] == {"id": "p1", "description": ""}


@each_blank
def test_a_blank_inside_a_query_is_left_out_but_a_filters_value_is_a_value(world, blank):
    world.brevo.add_contact("mira@example.com", {"CITY": "Lyon"})

    def count(value):
        condition = {"field": "attributes.CITY", "op": blank, "value": value}
        aggregates = [{"fn": "count", "field": blank}]
        return world.call("brevo_query", object="contacts", filter=[condition], aggregates=aggregates)["rows"]

    assert (count("Lyon"), count("")) == ([{"count": 1}], [{"count": 0}])
    has_city = [{"field": "attributes.CITY", "op": "not_empty", "value": blank}]
    assert len(world.call("brevo_query", object="contacts", filter=has_city, fields=["email"])["rows"]) == 1


@each_blank
def test_a_definition_may_have_blanks_at_any_depth(world, blank):
    world.export(customers(2))
    definition = world.sync | {"schedule": blank, "filter": blank, "guard": {"share": blank}}
    definition["fields"] = {"email": {"from": "Email", "clear": blank, "type": blank, "split": blank}}
    assert world.call("syncs_dryRun", sync=blank, definition=definition)["counts"]["insert"] == 2
    assert world.call("syncs_propose", sync="more", action="define", input={"definition": definition})


def test_a_blank_separator_or_constant_is_a_value(world):
    fields = {"FIRSTNAME": {"from": ["a", "b"], "join": ""}, "CITY": {"value": ""}}
    parsed = parse_change(SyncDefinition, world.sync | {"fields": fields}).fields
    assert (parsed["FIRSTNAME"].join, parsed["CITY"].value) == ("", "")


@each_blank
def test_a_blank_is_still_refused_where_it_is_required_undeclared_or_the_operators(world, blank):
    for arguments in ({"sync": blank}, {"sync": "customers", "snyc": blank}):
        with pytest.raises(Refusal) as refusal:
            world.call("syncs_status", **arguments)
        assert refusal.value.code == "invalid_input"
    with pytest.raises(Refusal):
        parse(SyncDefinition, world.sync | {"lease_seconds": blank})
