import pytest

MIRA = "mira@example.com"
SENDER = {"email": "shop@shop.example"}
EMAIL = {"sender": SENDER, "to": [{"email": MIRA}], "subject": "Hello", "textContent": "Hello", "tags": ["run-1"]}
KEYED_EMAIL = EMAIL | {"headers": {"idempotencyKey": "5b0c8f52-1d7e-4a53-9c3e-0d6a1f4b7e21"}}
SMS = {"sender": "Shop", "recipient": "+33639980001", "content": "Hello", "tag": "run-1"}
CAMPAIGN = {
    "name": "Spring",
    "subject": "New teas",
    "sender": SENDER,
    "htmlContent": "<p>New teas</p>",
    "recipients": {"listIds": [2], "exclusionListIds": [3]},
}


def test_an_idempotency_key_in_the_body_holds_for_thirty_minutes(api, sim, clock):
    assert api.post("/smtp/email", json=KEYED_EMAIL).status_code == 201
    clock.advance(1799)
    assert api.post("/smtp/email", json=KEYED_EMAIL).json()["code"] == "duplicate_parameter"
    clock.advance(1)
    api.post("/smtp/email", json=KEYED_EMAIL)
    assert len(sim.emails) == 2


def test_an_idempotency_key_in_an_http_header_does_nothing(api, sim):
    for _ in range(2):
        api.post("/smtp/email", json=EMAIL, headers=KEYED_EMAIL["headers"])
    assert sim.emails == [EMAIL, EMAIL]


def test_a_refused_email_uses_up_its_key(api, sim):
    sim.credits = 0
    assert api.post("/smtp/email", json=KEYED_EMAIL).status_code == 402
    sim.credits = 5
    assert api.post("/smtp/email", json=KEYED_EMAIL).json()["code"] == "duplicate_parameter"
    assert sim.emails == []


def test_a_dropped_email_is_neither_sent_nor_logged(api, sim):
    assert "messageId" in api.post("/smtp/email", json=EMAIL | {"headers": {"X-Sib-Sandbox": "drop"}}).json()
    assert (sim.emails, api.get("/smtp/emails", params={"email": MIRA}).json()["count"]) == ([], 0)


def test_the_log_can_lag_behind_a_send(api, sim, clock):
    sim.log_delay_seconds = 60
    api.post("/smtp/email", json=EMAIL)
    assert api.get("/smtp/emails", params={"email": MIRA}).json()["count"] == 0
    clock.advance(60)
    assert api.get("/smtp/emails", params={"email": MIRA}).json()["transactionalEmails"][0]["tags"] == ["run-1"]


@pytest.mark.parametrize("flaw", [{"recipient": "06 39"}, {"sender": "A very long name"}, {"content": ""}])
def test_a_malformed_sms_is_refused(api, sim, flaw):
    assert api.post("/transactionalSMS/send", json=SMS | flaw).status_code == 400
    assert sim.sms == []


def test_a_repeated_sms_is_sent_again_until_the_credits_end(api, sim):
    sim.credits = 2
    assert [api.post("/transactionalSMS/sms", json=SMS).status_code for _ in range(3)] == [201, 201, 402]
    assert sim.sms == [SMS, SMS]


def test_a_campaign_goes_once_to_subscribed_members_only(api, sim):
    sim.add_contact(MIRA, list_ids=[2])
    sim.add_contact("opted.out@example.com", list_ids=[2], email_blacklisted=True)
    sim.add_contact("excluded@example.com", list_ids=[2, 3])
    api.post("/emailCampaigns", json=CAMPAIGN)
    assert api.post("/emailCampaigns/1/sendNow").status_code == 204
    assert api.post("/emailCampaigns/1/sendNow").json()["code"] == "campaign_sent"
    assert (sim.campaigns_sent, sim.campaigns[1]["statistics"]["globalStats"]["sent"]) == ([1], 1)


def test_a_schedule_is_a_send_at_its_latest_time(api, sim, clock):
    api.post("/emailCampaigns", json=CAMPAIGN | {"scheduledAt": "2027-01-15T09:00:00Z"})
    api.put("/emailCampaigns/1", json={"scheduledAt": "2027-01-15T10:00:00Z"})
    clock.advance(3600)
    assert api.get("/emailCampaigns/1").json()["status"] == "queued"
    clock.advance(3600)
    assert (api.get("/emailCampaigns/1").json()["status"], sim.campaigns_sent) == ("sent", [1])


def test_an_event_changes_the_contact_and_repeats(api, sim):
    sim.add_contact(MIRA)
    event = {"event_name": "moved", "identifiers": {"email_id": MIRA}, "contact_properties": {"CITY": "Nice"}}
    api.post("/events", json=event)
    partial = api.post("/events/batch", json={"events": [event, event | {"event_name": "not valid"}]})
    assert (partial.status_code, partial.json()["errors"][0]["eventIndex"]) == (207, [1])
    assert (len(sim.events), len(sim.automations_fired), sim.contact(MIRA).attributes) == (2, 2, {"CITY": "Nice"})
    assert api.get("/events?event_name=moved").json()["count"] == 2
