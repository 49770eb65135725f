"""A checked authorization request, carried in the consent page's address so that a stranger's stores nothing."""

import base64
import hmac

from syncward.records.grants import Authorization
from syncward.services import Services


def ticket_for(services: Services, authorization: Authorization) -> str:
    content = base64.urlsafe_b64encode(authorization.model_dump_json().encode()).decode().rstrip("=")
    return f"{content}.{services.digests.of('authorization', content)}"


def authorization_in(services: Services, ticket: str) -> Authorization | None:
    content, _, digest = ticket.partition(".")
    if not ticket.isascii() or not hmac.compare_digest(digest, services.digests.of("authorization", content)):
        return None
    authorization = Authorization.model_validate_json(base64.urlsafe_b64decode(content + "=="))
    return authorization if services.clock.now() < authorization.expires_at else None
