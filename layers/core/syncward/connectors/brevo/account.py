"""What Brevo's destinations share."""

from syncward.connectors.brevo.client import Brevo, BrevoError
from syncward.connectors.destinations import Destination, WriteResult
from syncward.core.errors import BadValue, Fault


class BrevoAccount(Destination):
    def __init__(self, brevo: Brevo) -> None:
        self._brevo = brevo

    def credential(self) -> str:
        return self._brevo.api_key

    def account(self) -> str:
        return account_of(self._brevo)


def account_of(brevo: Brevo) -> str:
    account = brevo.get("/account")
    return str(account.get("organization_id") or account.get("email"))


def send_live(brevo: Brevo, path: str, body: object) -> WriteResult:
    """Once. Brevo's answer is all that there is: reading it back would spend an hourly allowance."""
    try:
        brevo.send("POST", path, body, repeat=False)
    except BrevoError as error:
        if error.fault is not Fault.RECORD:
            raise
        return WriteResult("refused", problem=BadValue("refused"))
    return WriteResult("accepted")
