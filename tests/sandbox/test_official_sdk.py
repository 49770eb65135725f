"""Brevo's own client against the served simulator: a check on paths and shapes by code we did not write."""

import httpx
import pytest
from brevo import Brevo
from brevo.core.api_error import ApiError

from syncward.sandbox.server import serve

MIRA = "mira@example.com"
SENDER = {"email": "shop@shop.example"}


@pytest.fixture
def sdk(sim):
    with serve(sim.handle) as url, httpx.Client(trust_env=False) as client:
        yield Brevo(api_key="sandbox-key", base_url=f"{url}/v3", httpx_client=client, max_retries=0)


def test_account_and_attributes(sdk):
    assert sdk.account.get_account().company_name == "Sandbox Shop"
    assert sdk.senders.get_senders().senders[0].email == SENDER["email"]
    sdk.contacts.create_attribute("normal", "POINTS", type="float")
    attributes = {attribute.name: attribute for attribute in sdk.contacts.get_attributes().attributes}
    assert (attributes["POINTS"].type, attributes["TIER"].enumeration[2].label) == ("float", "Gold")


def test_contacts(sdk, sim):
    created = sdk.contacts.create_contact(email=MIRA, attributes={"CITY": "Lyon"}, list_ids=[2])
    sdk.contacts.update_contact(MIRA, attributes={"VIP": True})
    sdk.contacts.update_contact(created.id, attributes={"TOTAL_SPENT": 12.5})
    assert sim.contact(MIRA).attributes == {"CITY": "Lyon", "VIP": True, "TOTAL_SPENT": 12.5}
    assert sdk.contacts.get_contact_info(MIRA).list_ids == [2]
    assert sdk.contacts.get_contacts(list_ids=[2, 3]).contacts[0].email == MIRA
    sdk.contacts.delete_contact(created.id)
    with pytest.raises(ApiError) as refusal:
        sdk.contacts.get_contact_info(MIRA)
    assert refusal.value.status_code == 404


def test_import_and_process(sdk, sim):
    started = sdk.contacts.import_contacts(list_ids=[2], json_body=[{"email": MIRA}, {"email": "nobody"}])
    process = sdk.process.get_process(started.process_id)
    assert (process.status, len(sim.contacts)) == ("completed", 1)
    assert httpx.get(process.info.import_.invalid_emails, trust_env=False).text == "EMAIL\nnobody\n"


def test_lists(sdk, sim):
    sim.add_contact(MIRA)
    list_id = sdk.contacts.create_list(name="Tea", folder_id=sdk.contacts.get_folders().folders[0].id).id
    assert sdk.contacts.add_contact_to_list(list_id, request={"emails": [MIRA]}).contacts.success == [MIRA]
    assert sdk.contacts.get_contacts_from_list(list_id).count == sdk.contacts.get_list(list_id).unique_subscribers == 1
    sdk.contacts.remove_contact_from_list(list_id, request={"emails": [MIRA]})
    assert (sdk.contacts.get_lists().count, sim.contact(MIRA).list_ids) == (3, set())
    assert sdk.contacts.get_segments().segments[0].segment_name == "VIP customers"


def test_email(sdk):
    emails = sdk.transactional_emails
    template = emails.get_smtp_templates().templates[0]
    sent = emails.send_transac_email(to=[{"email": MIRA}], template_id=template.id, tags=["run-1"])
    logged = emails.get_transac_emails_list(email=MIRA).transactional_emails[0]
    assert (logged.message_id, logged.subject) == (sent.message_id, template.subject)
    assert len(emails.get_email_event_report(tags='["run-1"]', event="delivered").events) == 1


def test_sms(sdk):
    message = {"sender": "Shop", "recipient": "+33639980001", "content": "Hello"}
    sent = sdk.transactional_sms.send_async_transactional_sms(**message, tag="run-1")
    assert sdk.transactional_sms.send_transac_sms(**message).sms_count == 1
    assert {event.message_id for event in sdk.transactional_sms.get_sms_events(tags="run-1").events} == {
        str(sent.message_id)
    }


def test_campaigns(sdk, sim):
    campaigns = sdk.email_campaigns
    draft = campaigns.create_email_campaign(name="Spring", sender=SENDER, subject="Tea", html_content="<p>New teas</p>")
    campaigns.update_email_campaign(draft.id, recipients={"listIds": [2]})
    campaigns.send_test_email(draft.id, email_to=[MIRA])
    assert campaigns.get_email_campaigns(status="draft").count == 1
    campaigns.send_email_campaign_now(draft.id)
    sent = campaigns.get_email_campaign(draft.id)
    assert (sent.status, sent.recipients.lists, sim.campaigns_sent) == ("sent", [2], [draft.id])


def test_products(sdk):
    sdk.ecommerce.create_update_category(id="drinks", name="Drinks")
    sdk.ecommerce.create_update_product(id="tea", name="Tea", categories=["drinks"])
    products = [{"id": "tea", "name": "Tea", "price": 8.5}, {"id": "cocoa", "name": "Cocoa"}]
    counts = sdk.ecommerce.create_update_batch_products(products=products, update_enabled=True)
    assert (counts.created_count, counts.updated_count, sdk.ecommerce.get_product_info("tea").price) == (1, 1, 8.5)
    assert (sdk.ecommerce.get_products(ids=["cocoa"]).count, sdk.ecommerce.get_categories().count) == (1, 1)


def test_companies_and_deals(sdk, sim):
    contact = sim.add_contact(MIRA)
    company = sdk.companies.create_a_company(name="Café")
    sdk.companies.create_a_company(name="Other")
    sdk.companies.link_and_unlink_company_with_contact_and_deal(company.id, link_contact_ids=[contact.id])
    found = sdk.companies.get_all_companies(filters_attributes_name="Café").items
    assert [(one.id, one.linked_contacts_ids) for one in found] == [(company.id, [contact.id])]
    deal = sdk.deals.create_a_deal(name="Tea")
    sdk.deals.update_a_deal(deal.id, linked_contacts_ids=[contact.id])
    assert sdk.deals.get_a_deal(deal.id).linked_contacts_ids == [contact.id]
