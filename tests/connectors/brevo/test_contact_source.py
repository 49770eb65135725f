"""Reading Brevo's contacts again by their locators, where one listing is cheaper than asking for each."""

import httpx

from syncward.connectors.brevo.settings import BrevoSource
from syncward.connectors.brevo.source import ContactSource
from syncward.core.clock import Budget


def add_contacts(world, count):
    return [world.brevo.add_contact(f"person{number}@example.com").email for number in range(count)]


def fetched(world, locators):
    brevo = world.services().client("brevo", Budget(world.clock))
    source = ContactSource(brevo, BrevoSource(connection="brevo", object="contacts"), ["id", "email"])
    return [address for page in source.fetch("contacts", locators) for _, address in page.rows]


def test_a_contact_that_deletions_hide_from_the_listing_is_not_taken_as_gone(world):
    addresses = add_contacts(world, 1005)

    def delete_end_of_first_page(request, carry_out):
        response = carry_out()
        if request.url.params.get("limit") == "1000":
            world.on_request = None
            for address in addresses[997:1000]:
                world.brevo.remove_contact(address)
        return response

    world.on_request = delete_end_of_first_page
    assert sorted(fetched(world, addresses[1000:])) == addresses[1000:]


def test_a_listed_contact_whose_address_is_null_is_passed_over(world):
    addresses = add_contacts(world, 6)

    def without_first_address(request, carry_out):
        reply = carry_out().json()
        reply["contacts"][0]["email"] = None
        return httpx.Response(200, json=reply)

    world.on_request = without_first_address
    assert fetched(world, addresses[1:]) == addresses[1:]
