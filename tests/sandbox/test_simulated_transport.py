from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from syncward.sandbox.brevo.simulator import ROUTES
from syncward.sandbox.server import serve

MIRA = "mira@example.com"
KEY = {"api-key": "sandbox-key"}


def test_a_bad_key_and_a_blocked_address_differ_only_in_the_message(api, sim):
    bad_key = api.get("/account", headers={"api-key": "wrong"})
    sim.block_address = True
    blocked = api.get("/account")
    assert (bad_key.status_code, bad_key.json()["code"]) == (blocked.status_code, "unauthorized")
    assert "unrecognised IP address" in blocked.json()["message"]
    assert "IP address" not in bad_key.json()["message"]


def test_the_eleventh_contact_call_in_a_second_gets_a_bodiless_429(api, sim, clock):
    sim.rate_limits = True
    remaining = [int(api.get("/contacts").headers["x-sib-ratelimit-remaining"]) for _ in range(10)]
    refused = api.post("/contacts", json={"email": MIRA})
    assert remaining == list(range(9, -1, -1))
    assert (refused.status_code, refused.content, refused.headers["x-sib-ratelimit-reset"]) == (429, b"", "1")
    clock.advance(1)
    assert api.post("/contacts", json={"email": MIRA}).status_code == 201


def test_everything_else_shares_a_hundred_calls_an_hour(api, sim, clock):
    sim.rate_limits = True
    assert {api.get(path).status_code for path in ["/account", "/processes"] * 50} == {200}
    clock.advance(600)
    refused = api.get("/emailCampaigns")
    assert (refused.status_code, refused.headers["x-sib-ratelimit-reset"]) == (429, "3000")
    assert api.get("/contacts").status_code == 200


def test_a_fault_skips_then_strikes_without_effect(api, sim):
    sim.fail("POST", "/contacts", status=503, skip=1, times=2)
    statuses = [api.post("/contacts", json={"email": f"c{number}@example.com"}).status_code for number in range(4)]
    assert statuses == [201, 503, 503, 201]
    assert len(sim.contacts) == 2


def test_a_lost_reply_follows_a_real_write_that_is_recorded(api, sim):
    sim.fail("POST", "/contacts", lose_reply=True)
    with pytest.raises(httpx.ReadTimeout):
        api.post("/contacts", json={"email": MIRA})
    assert api.get("/contacts?limit=5").json()["count"] == 1
    assert [(write.path, write.body, write.status) for write in sim.writes] == [("/contacts", {"email": MIRA}, 201)]
    assert sim.requests[-1].query == {"limit": "5"}


@pytest.mark.parametrize("content", [b"{", b"[]", b"{}", b'{"email":1,"name":[1],"contacts":[1],"attributes":2}'])
def test_a_malformed_body_is_refused_by_every_endpoint_that_reads_one(api, content):
    for method, pattern, _ in ROUTES:
        path = pattern.pattern.replace("([^/]+)", "2")
        if method not in ("GET", "DELETE") and path != "/ecommerce/activate":
            assert api.request(method, path, content=content).status_code in (400, 404), path


def test_the_server_keeps_parallel_clients_apart(sim):
    with serve(sim.handle) as url, httpx.Client(base_url=url, headers=KEY, trust_env=False) as client:

        def create(number):
            return client.post("/v3/contacts", json={"email": f"c{number}@example.com"}).json()["id"]

        with ThreadPoolExecutor(8) as pool:
            assert sorted(pool.map(create, range(40))) == list(range(1, 41))


def test_the_server_drops_the_connection_for_a_lost_reply_and_when_it_stops(sim, capsys):
    sim.fail("POST", "/contacts", lose_reply=True)
    with httpx.Client(headers=KEY, trust_env=False) as client:
        with serve(sim.handle) as url:
            with pytest.raises(httpx.RemoteProtocolError):
                client.post(f"{url}/v3/contacts", content=iter([b'{"email":', b'"mira@example.com"}']))
            assert client.get(f"{url}/v3/contacts/{MIRA}").status_code == 200
        with pytest.raises(httpx.TransportError):
            client.get(f"{url}/v3/account")
    assert capsys.readouterr().err == ""
