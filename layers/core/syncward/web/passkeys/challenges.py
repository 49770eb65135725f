"""What a passkey signs: a keyed digest of a nonce and of a statement, such as "this approver gives this verdict".

Nothing is stored until a signature has been checked, so asking for a challenge leaves no trace.
"""

import re
from typing import Any

from syncward.core.clock import MINUTE
from syncward.core.errors import Refusal
from syncward.services import Services

CHALLENGE_SECONDS = 5 * MINUTE
_NONCE = re.compile(r"([0-9]{1,12})_[0-9a-f]{32}")

Statement = list[Any]
Prompt = dict[str, Any]  # For the pages' script: the nonce, and the options of `get` or of `create`.


def refused(cause: str) -> Refusal:
    return Refusal("passkey_refused", cause)


def new_nonce(services: Services) -> str:
    return f"{int(services.clock.now() + CHALLENGE_SECONDS)}_{services.platform.random_hex(16)}"


def challenge_for(services: Services, nonce: str, statement: Statement) -> bytes:
    """The nonce holds its own expiry, which cannot be changed without changing the challenge."""
    return services.digests.of("passkey challenge", nonce, statement).encode()


def checked_expiry(services: Services, nonce: str) -> float:
    found = _NONCE.fullmatch(nonce)
    if not found or services.clock.now() >= int(found[1]):
        raise refused("The passkey's answer came too late. Try again.")
    return int(found[1])
