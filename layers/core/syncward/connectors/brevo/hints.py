"""Which contacts a webhook from Brevo is about. Its `id` is the webhook's own, so only the address tells."""

from collections.abc import Iterator

from syncward.connectors.hooks import Hint, Hook


def hints_in(hook: Hook) -> list[Hint]:
    """One that names nobody asks for a run."""
    addresses = _addresses_in(hook.json(), depth=5) if hook.body.strip() else ()
    return [Hint(locator=address.lower()) for address in addresses] or [Hint()]


def _addresses_in(value: object, depth: int, is_address: bool = False) -> Iterator[str]:
    """At any level, since the shapes of batches and of contact events are not documented."""
    if isinstance(value, str) and is_address and "@" in value:
        yield value
    elif isinstance(value, list) and depth:
        for item in value:
            yield from _addresses_in(item, depth - 1, is_address)
    elif isinstance(value, dict) and depth:
        for name, item in value.items():
            yield from _addresses_in(item, depth - 1, name in ("email", "updated_email"))
