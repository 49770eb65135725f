"""The webhook by which Brevo says that a contact has changed."""

from collections.abc import Sequence

from syncward.connectors.brevo.client import Brevo, BrevoError
from syncward.connectors.brevo.pager import Reply
from syncward.connectors.brevo.settings import BrevoSource
from syncward.connectors.hooks import Subscriptions

_OPT_OUTS = ("unsubscribed", "hardBounce", "spam", "contactUpdated")  # The last is for a blocklisting by hand.
_EVENTS = {"opt_outs": _OPT_OUTS, "contacts": (*_OPT_OUTS, "contactDeleted", "listAddition")}


class BrevoSubscriptions(Subscriptions):
    def __init__(self, brevo: Brevo, sources: Sequence[BrevoSource], url: str, secret_reference: str | None) -> None:
        self._brevo = brevo
        self._sources = sources
        self._url = url
        self._secret_reference = secret_reference

    def wanted(self) -> list[str]:
        return sorted({event for source in self._sources for event in _EVENTS[source.object]})

    def present(self) -> list[str]:
        return sorted({event for webhook in self._ours() for event in webhook.get("events") or ()})

    def replace_with(self, topics: Sequence[str]) -> None:
        """A new one is made each time, so that it has the secret as it is now."""
        for webhook in self._ours():
            self._brevo.delete(f"/webhooks/{webhook['id']}")
        if topics and self._secret_reference:
            auth = {"type": "bearer", "token": self._brevo.context.secret(self._secret_reference)}
            body = {"url": self._url, "type": "marketing", "events": topics, "auth": auth, "description": "Syncward"}
            self._brevo.send("POST", "/webhooks", body)

    def _ours(self) -> list[Reply]:
        try:
            webhooks = self._brevo.get("/webhooks", type="marketing").get("webhooks") or []
        except BrevoError as error:
            if error.reason != "document_not_found":  # Which is how an account with none may answer.
                raise
            return []
        return [webhook for webhook in webhooks if webhook.get("url") == self._url]
