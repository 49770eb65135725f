"""How the account is set up."""

from typing import Any

from syncward.connectors.brevo.action import BrevoRead, UnpagedRead
from syncward.connectors.brevo.client import Brevo


class GetAccount(BrevoRead):
    """The account's owner, plan and remaining credits."""

    action = "account.get"
    path = "/account"

    def fetch(self, brevo: Brevo) -> dict[str, Any]:
        account = super().fetch(brevo)
        # With the tracker's key, an agent could send events and change contacts without a proposal.
        (account.get("marketingAutomation") or {}).pop("key", None)
        return account


class ListSenders(UnpagedRead):
    """The addresses that email and campaigns may be sent from."""

    action = "senders.list"
    path = "/senders"
    records = "senders"


ACTIONS = (GetAccount, ListSenders)
