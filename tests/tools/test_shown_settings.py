"""Results give a connector's settings as they are read, however they were spelt."""


def test_a_number_written_as_text_is_shown_as_a_number(world):
    world.sync["destination"]["list_id"] = "2"
    proposal = world.call("syncs_propose", sync="mine", action="define", input={"definition": world.sync})
    shown = [
        world.call("syncs_list")["syncs"][0],
        world.status()["definition"],
        world.proposal(proposal["proposal_id"])["input"]["definition"],
    ]
    assert [definition["destination"]["list_id"] for definition in shown] == [2, 2, 2]


def test_a_definition_that_no_longer_works_is_still_shown(world):
    world.export([])
    world.control("define", sync="mine", definition=world.sync)
    world.config["syncs"] = {}
    del world.config["connections"]["exports"]
    assert world.call("syncs_list")["syncs"][0]["source"] == world.sync["source"]
    assert world.status("mine")["definition"]["source"] == world.sync["source"]
