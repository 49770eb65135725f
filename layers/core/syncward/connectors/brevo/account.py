"""What Brevo's destinations share."""

from syncward.connectors.brevo.client import Brevo
from syncward.connectors.destinations import Destination


class BrevoAccount(Destination):
    def __init__(self, brevo: Brevo) -> None:
        self._brevo = brevo

    def credential(self) -> str:
        return self._brevo.api_key

    def account(self) -> str:
        account = self._brevo.get("/account")
        return str(account.get("organization_id") or account.get("email"))
