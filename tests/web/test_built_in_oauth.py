"""The built-in OAuth server, from registration to revocation."""

import httpx
import pytest

from syncward.config import Config
from syncward.core.clock import DAY, HOUR, MINUTE
from syncward.core.models import parse
from syncward.records.grants import Grant
from syncward.web.authorization.limits import MAILS_PER_HOUR, REGISTRATIONS_PER_HOUR
from syncward.web.gate import Gate
from syncward.web.grants import list_grants, revoke_grant
from syncward.web.passkeys.register import revoke_passkey
from tests.support.mcp import RawClient
from tests.support.passkeys import SoftPasskey, enrolled
from tests.support.sign_in import ALLOW, ISSUER, REDIRECT, RESOURCE, Flow, returned
from tests.support.stored import everything_stored
from tests.support.world import APPROVER, refusal_of

DOCUMENT = "https://agent.test/client.json"


@pytest.fixture
def flow(world):
    return Flow(world)


def agent(world, tokens):
    client = RawClient(world)
    client.key = tokens["access_token"]
    return client


def works(world, tokens):
    return {200: True, 401: False}[agent(world, tokens).post("tools/list").status_code]


def error(response):
    assert response.status_code in (400, 401), response.text
    return response.json()["error"]


def publish(flow, reply=None, **changes):
    """Returns the requests that the publisher gets."""
    document, requests = {"client_id": DOCUMENT, "client_name": "Shop Helper", "redirect_uris": [REDIRECT]}, []

    def answer(request):
        requests.append(request)
        return reply or httpx.Response(200, json=document | changes)

    flow.world.hosts["agent.test"] = answer
    flow.world.config["oauth"]["client_documents"] = [DOCUMENT]
    flow.client_id = DOCUMENT
    return requests


def test_a_client_finds_the_issuer_beside_an_outside_one_and_nothing_while_it_is_off(world, flow):
    world.config["oauth"]["issuer"] = "https://issuer.test"
    endpoint = RawClient(world)
    resource = endpoint.http.get("/.well-known/oauth-protected-resource/mcp").json()
    assert resource["authorization_servers"] == [ISSUER, "https://issuer.test"] and resource["resource"] == RESOURCE
    metadata = flow.http.get("/.well-known/oauth-authorization-server").json()
    assert metadata["issuer"] == ISSUER and metadata["scopes_supported"] == ["read", "propose", "apply"]
    tokens = flow.tokens()
    assert works(world, tokens) and endpoint.post("tools/list").status_code == 200
    world.config["oauth"] = {"built_in": False}
    assert not works(world, tokens)
    assert flow.http.get("/.well-known/oauth-authorization-server").status_code == 404
    assert flow.register().status_code == flow.refresh(tokens).status_code == 404


@pytest.mark.parametrize(
    "settings",
    [
        {"oauth": {}},
        {"oauth": {"built_in": True}, "public_url": "https://shop.example/syncward"},
        {"oauth": {"built_in": True, "client_documents": ["https://agent.test"]}},
        {"oauth": {"built_in": True, "client_documents": ["http://localhost/client.json"]}},
    ],
)
def test_settings_that_could_not_work_are_refused(settings):
    assert "oauth" in refusal_of(parse, Config, settings).message


def test_a_grant_has_what_the_approver_chose_and_a_name_of_its_own_in_the_log(world, flow):
    link = flow.link()
    page = flow.browser.get(link).text
    assert "Shop Helper" in page and "agent.test" in page and "The sync customers" in page
    reply = returned(flow.browser.post(link, data=ALLOW | {"scope": ["read", "propose"], "connection": "brevo"}))
    assert (reply["state"], reply["iss"]) == ("s t&ate", ISSUER)
    tokens = flow.exchange(reply["code"]).json()
    client, [grant] = agent(world, tokens), list_grants(world.table)
    assert tokens["scope"] == "read propose"
    assert not client.call("brevo_propose", action="contacts.upsert", input={"email": "mira@example.com"})[0]
    assert client.call("syncs_status", sync="customers")[1]["error"]["code"] == "forbidden"
    refused = client.post("tools/call", {"name": "brevo_apply", "arguments": {}})
    assert refused.status_code == 403 and "insufficient_scope" in refused.headers["www-authenticate"]
    entries = world.call("activity_list")["entries"]
    assert {(entry["kind"], entry["by"]) for entry in entries if entry["by"] != "cli"} == {
        ("key", APPROVER),
        ("proposal", f"oauth:shop-helper-{grant.key}"),
    }
    secrets = (reply["code"], tokens["access_token"][16:], tokens["refresh_token"][16:], link.rpartition("=")[2])
    stored = everything_stored(world.platform)
    assert not [secret for secret in (*secrets, *flow.browser.cookies.values()) if secret.encode() in stored]


def test_no_token_holds_admin_approves_or_enrols(world, flow):
    link = flow.link(scope="read admin offline_access")
    for wider in (["read", "admin"], ["read", "apply"], []):
        assert flow.browser.post(link, data=ALLOW | {"scope": wider}).status_code == 400
    assert flow.browser.post(link, data=ALLOW | {"scope": "read", "sync": "gone"}).status_code == 400
    tokens = flow.exchange(returned(flow.browser.post(link, data=ALLOW | {"scope": "read"}))["code"]).json()
    assert tokens["scope"] == "read" and error(flow.refresh(tokens, scope="read admin")) == "invalid_scope"
    [grant] = world.table.all(Grant)
    grant.consent.permissions = grant.access_tokens[0].permissions = ["read", "admin"]
    world.table.save(grant)
    gate = Gate(world.platform, lambda: world.services().config)
    assert gate.identify(f"Bearer {tokens['access_token']}").permissions == ["read"]
    for page in (f"/approvals/{world.propose()}?token=", "/passkeys?enrol="):
        assert world.browser.post(page + tokens["access_token"], data={"decision": "approve"}).status_code == 403
    assert not works(world, {"access_token": tokens["refresh_token"]})
    assert not works(world, {"access_token": tokens["access_token"][:16] + "0" * 64})


def test_a_code_needs_its_own_verifier_redirect_resource_and_client_and_works_once(each_world):
    flow = Flow(each_world)
    code = flow.code()
    assert error(flow.exchange(code, code_verifier="w" * 50)) == "invalid_grant"
    assert error(flow.exchange(code, code_verifier=None)) == "invalid_request"
    assert error(flow.exchange(code, redirect_uri=f"{REDIRECT}/other")) == "invalid_request"
    assert error(flow.exchange(code, resource="https://other.test/mcp")) == "invalid_target"
    assert error(flow.exchange(code, client_id=flow.register().json()["client_id"])) == "invalid_grant"
    tokens = flow.exchange(code).json()
    assert error(flow.exchange(code)) == "invalid_grant" and works(each_world, tokens)
    each_world.clock.advance(2 * MINUTE)
    assert error(flow.exchange(code)) == "invalid_grant" and not works(each_world, tokens)


def test_a_refresh_token_works_once_and_a_late_repeat_ends_the_grant(each_world):
    flow = Flow(each_world)
    first = flow.tokens()
    assert error(flow.refresh(first, resource="https://other.test/mcp")) == "invalid_target"
    assert error(flow.refresh(first, client_id=flow.register().json()["client_id"])) == "invalid_grant"
    second = flow.refresh(first, scope="read").json()
    assert agent(each_world, second).post("tools/call", {"name": "brevo_apply"}).status_code == 403
    assert error(flow.refresh(first)) == "invalid_grant" and works(each_world, second)
    each_world.clock.advance(2 * MINUTE)
    assert error(flow.refresh(first)) == "invalid_grant"
    assert not works(each_world, second) and error(flow.refresh(second)) == "invalid_grant"
    assert "refresh_token_reused" in [entry.get("code") for entry in each_world.call("activity_list")["entries"]]


@pytest.mark.parametrize("rival", ["code", "refresh", "revocation"])
def test_of_two_that_race_only_the_first_to_write_wins(world, flow, monkeypatch, rival):
    code = flow.code()
    tokens = None if rival == "code" else flow.exchange(code).json()
    commit = world.platform.store.commit

    def use():
        return flow.refresh(tokens) if tokens else flow.exchange(code)

    def let_the_rival_in_first(writes):
        monkeypatch.setattr(world.platform.store, "commit", commit)
        if rival == "revocation":
            assert revoke_grant(world.table, list_grants(world.table)[0].key, "cli:test")
        else:
            assert use().status_code == 200
        commit(writes)

    monkeypatch.setattr(world.platform.store, "commit", let_the_rival_in_first)
    assert error(use()) == "invalid_grant"
    assert len(list_grants(world.table)) == (rival != "revocation")


def test_everything_expires(world, flow):
    page, link, code, tokens = flow.consent_page(), flow.link(), flow.code(), flow.tokens()
    unused = flow.register().json()["client_id"]
    world.clock.advance(HOUR)
    assert flow.browser.get(page).status_code == flow.browser.get(link).status_code == 403
    assert error(flow.exchange(code)) == "invalid_grant" and not works(world, tokens)
    world.clock.advance(80 * DAY)
    assert flow.authorize(client_id=unused).status_code == 400
    assert works(world, tokens := flow.refresh(tokens).json())
    world.clock.advance(90 * DAY)
    assert error(flow.refresh(tokens)) == "invalid_grant" and flow.consent_page()


@pytest.mark.parametrize("end", ["access_token", "refresh_token", "approver", "address"])
def test_a_grant_ends_when_its_client_says_so_or_its_approver_or_address_goes(world, flow, end):
    tokens = flow.tokens()
    if end == "approver":
        world.config["approvers"] = ["owner@shop.example"]
    elif end == "address":
        world.config["public_url"] = "https://syncward.shop.example"
    else:
        flow.http.post("/revoke", data={"token": tokens[end][:16] + "0" * 64, "client_id": flow.client_id})
        assert works(world, tokens)
        assert flow.http.post("/revoke", data={"token": tokens[end], "client_id": flow.client_id}).status_code == 200
    assert not works(world, tokens) and error(flow.refresh(tokens, resource=None)) == "invalid_grant"


def test_a_bad_request_returns_only_to_a_trusted_address_and_names_the_issuer(flow):
    for changes in ({"redirect_uri": "https://other.test/callback"}, {"client_id": "unknown"}):
        assert flow.authorize(**changes).status_code == 400
    assert flow.authorize(response_type="token").status_code == 400  # Anyone may have registered that address.
    local = "http://127.0.0.1:5000/callback"
    flow.client_id = flow.register(redirect_uris=[local]).json()["client_id"]
    for changes, expected in (
        ({"resource": "https://other.test/mcp"}, "invalid_target"),
        ({"code_challenge_method": "plain"}, "invalid_request"),
        ({"code_challenge": None}, "invalid_request"),
        ({"code_challenge": ""}, "invalid_request"),
        ({"response_type": "token"}, "unsupported_response_type"),
    ):
        reply = returned(flow.authorize(redirect_uri=local, **changes))
        assert (reply["error"], reply["iss"], reply["state"]) == (expected, ISSUER, "s t&ate")
    assert flow.browser.get(flow.consent_page(redirect_uri=local).replace("request=e", "request=f")).status_code == 403
    assert error(flow.http.post("/token", json={})) == "invalid_request"
    assert flow.register(client_name="x" * 30_000).status_code == 413


def test_denying_tells_the_client_and_spends_the_link(flow):
    link = flow.link()
    for address in (flow.consent_page(), link):
        reply = returned(flow.browser.post(address, data={"decision": "deny"}))
        assert reply == {"error": "access_denied", "state": "s t&ate", "iss": ISSUER}
    assert flow.browser.post(link, data=ALLOW).status_code == 403


def test_only_https_and_loopback_redirects_are_registered_and_a_loopback_port_is_free(flow):
    for unsafe in ("javascript:alert(1)", "http://agent.test/cb", "https://a@agent.test/", "https://agent.test/#x"):
        assert error(flow.register(redirect_uris=[unsafe])) == "invalid_redirect_uri"
    client = flow.register(redirect_uris=["editor://callback", "http://localhost/callback"]).json()
    assert client["redirect_uris"] == ["http://localhost/callback"] and not client.get("client_secret")
    flow.client_id = client["client_id"]
    page = flow.browser.get(flow.consent_page(redirect_uri="http://localhost:4567/callback")).text
    assert "a program on this device" in page
    for other in ("http://localhost:4567/other", "http://127.0.0.1/callback", "editor://callback"):
        assert flow.authorize(redirect_uri=other).status_code == 400


def test_the_mailed_link_works_once_and_only_in_the_browser_that_asked(flow):
    link, elsewhere = flow.link(), flow.new_browser()
    assert elsewhere.post(flow.consent_page(), data={"email": APPROVER}).status_code == 403
    elsewhere.get(flow.consent_page())
    assert "only in the browser where you began" in elsewhere.get(link).text
    assert elsewhere.post(link, data=ALLOW).status_code == 403
    assert flow.browser.post(link.partition("&")[0], data=ALLOW).status_code == 403
    assert "code" in returned(flow.browser.post(link, data=ALLOW))
    assert flow.browser.post(link, data=ALLOW).status_code == 403


def test_a_stranger_learns_no_name_and_cannot_flood_the_store_or_a_mailbox(world, flow):
    flow.client_id = flow.register(client_name="<script>\u202e").json()["client_id"]
    before = everything_stored(world.platform)
    page = flow.consent_page()
    stranger = flow.browser.post(page, data={"email": "stranger@example.com"}).text
    assert everything_stored(world.platform) == before
    assert not any(text in stranger for text in ("<script", "\u202e", "brevo", APPROVER))
    assert {flow.browser.post(page, data={"email": APPROVER.upper()}).text for _ in range(7)} == {stranger}
    assert len(flow.mailed_links()) == MAILS_PER_HOUR
    statuses = [flow.register().status_code for _ in range(REGISTRATIONS_PER_HOUR - 1)]
    assert statuses == [201] * (REGISTRATIONS_PER_HOUR - 2) + [429]
    world.clock.advance(HOUR)
    assert flow.register().status_code == 201 and flow.link()


def test_where_passkeys_are_required_no_mail_signs_anyone_in(world, flow):
    earlier_link, passkey = flow.link(), enrolled(world, APPROVER)
    world.config["require_passkey"] = True
    page = flow.consent_page()
    assert flow.browser.post(earlier_link, data=ALLOW).status_code == 403
    assert flow.browser.post(page, data={"email": APPROVER}).status_code == 403 and len(flow.mailed_links()) == 1
    assert SoftPasskey().submit(flow.browser, page, {}).status_code == 403
    signed = passkey.signed(flow.browser, page, {})
    assert flow.browser.post(flow.consent_page(state="another"), data=signed).status_code == 403
    first, second = (
        httpx.URL(page).join(reply.headers["location"])
        for reply in (flow.browser.post(page, data=signed), passkey.submit(flow.browser, page, {}))
    )
    assert flow.browser.post(page, data=signed).status_code == 403
    assert flow.new_browser().post(str(first), data=ALLOW).status_code == 403
    assert works(world, flow.exchange(returned(flow.browser.post(str(first), data=ALLOW))["code"]).json())
    revoke_passkey(world.services(), passkey.id, "cli:test")
    assert flow.browser.post(str(second), data=ALLOW).status_code == 403


def test_a_listed_document_is_fetched_once_and_no_other_ever(world, flow):
    methods = {"token_endpoint_auth_method": "private_key_jwt", "token_endpoint_auth_methods_supported": ["none"]}
    requests = publish(flow, **methods)
    assert flow.authorize(client_id="https://agent.test/other.json").status_code == 400 and not requests
    flow.consent_page()
    tokens = flow.tokens()
    world.clock.advance(HOUR)
    assert works(world, flow.refresh(tokens).json()) and len(requests) == 1


@pytest.mark.parametrize(
    "fault",
    [
        {"client_id": "https://agent.test/other.json"},
        {"redirect_uris": ["https://agent.test/elsewhere"]},
        {"token_endpoint_auth_method": "private_key_jwt"},
        {"client_name": "x" * 20_000},
        {"reply": httpx.Response(302, headers={"location": "https://agent.test/moved.json"})},
        {"reply": httpx.Response(200, text="[")},
    ],
)
def test_a_document_that_is_wrong_lets_nobody_in(flow, fault):
    requests = publish(flow, **fault)
    assert flow.authorize().status_code == 400
    assert {str(request.url) for request in requests} == {DOCUMENT}


def test_the_oldest_refresh_token_still_ends_a_grant_that_a_thief_has_refreshed_often(world, flow):
    first = latest = flow.tokens()
    for _ in range(52):
        latest = flow.refresh(latest).json()
    assert error(flow.refresh(first)) == "invalid_grant" and not works(world, latest)


def test_a_request_for_a_token_need_not_repeat_the_redirect(flow):
    assert flow.exchange(flow.code(), redirect_uri=None).status_code == 200


def test_a_code_got_by_mail_makes_no_grant_once_passkeys_are_required(world, flow):
    code = flow.code()
    world.config["require_passkey"] = True
    assert error(flow.exchange(code)) == "invalid_grant"
