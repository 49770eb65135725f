"""A marketer's job from start to end: the official MCP client, the real endpoint, and a person at each step."""

import asyncio

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.support.mcp import RawClient
from tests.support.world import EMAIL


@pytest.mark.parametrize(("verdict", "ending", "delivered"), [("approve", "applied", 4000), ("reject", "cancelled", 0)])
def test_a_campaign_goes_to_a_new_list_only_if_adding_its_members_is_approved(world, verdict, ending, delivered):
    emails = [world.brevo.add_contact(f"person{number}@example.com").email for number in range(4000)]
    endpoint = RawClient(world)

    async def story(client):
        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            assert not result.is_error, result
            return result.structured_content

        async def propose(action, content, **arguments):
            proposal = await call("brevo_propose", action=action, input=content, **arguments)
            assert proposal["status"] == "pending"
            world.clock.advance(20)
            return proposal["proposal_id"]

        async def create(action, content):
            world.decide(await propose(action, content))
            return (await call("brevo_apply"))["applied"][0]["response"]["id"]

        list_id = await create("lists.create", {"name": "Spring", "folderId": 1})
        draft = {"name": "Spring", "sender": EMAIL["sender"], "subject": "New teas", "htmlContent": "<p>Here now</p>"}
        campaign = {"campaignId": await create("campaigns.create", draft | {"recipients": {"listIds": [list_id]}})}
        members = await propose("lists.addMembers", {"listId": list_id, "emails": emails})
        send = await propose("campaigns.send", campaign, depends_on=[members])
        world.decide(send)
        assert (await call("brevo_apply"))["stopped"]["proposal_id"] == members
        world.decide(members, verdict)
        await call("brevo_apply")
        assert (await call("proposals_get", proposal_id=send))["status"] == ending
        read = await call("brevo_read", action="campaigns.get", input=campaign | {"fields": ["statistics"]})
        assert read["data"]["statistics"]["globalStats"]["delivered"] == delivered

    async def connect():
        transport, headers = httpx2.ASGITransport(endpoint.http.app), {"authorization": f"Bearer {endpoint.key}"}
        async with (
            httpx2.AsyncClient(transport=transport, headers=headers) as http,
            Client(streamable_http_client("http://testserver/mcp", http_client=http)) as client,
        ):
            await story(client)

    asyncio.run(connect())
    assert world.brevo.campaigns_sent == ([1] if delivered else [])
