"""Brevo's contacts, or those of them who have opted out, as a source."""

import math
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

from syncward.connectors.batches import chunks
from syncward.connectors.brevo.account import account_of
from syncward.connectors.brevo.by_id import ContactsById, holder_of
from syncward.connectors.brevo.client import Brevo
from syncward.connectors.brevo.directory import FEW_REQUESTS, listing_is_cheaper
from syncward.connectors.brevo.opt_out_history import cause_of
from syncward.connectors.brevo.pager import Pager, Position, Reply, contact_pager, timestamp
from syncward.connectors.brevo.settings import BrevoSource
from syncward.connectors.brevo.source_fields import ATTRIBUTES, BLOCKLIST_FIELDS, FIELDS, HISTORY_FIELDS
from syncward.connectors.sources import Page, Source, next_pass
from syncward.core.bookmarks import Bookmark
from syncward.core.errors import invalid, suggest

OPT_OUTS_PER_PAGE = 10  # A page's histories must fit into a dry run.


class ContactSource(Source):
    def __init__(self, brevo: Brevo, settings: BrevoSource, fields: Sequence[str]) -> None:
        self._brevo = brevo
        self._settings = settings
        self._fields = fields
        self._by_id = ContactsById(brevo)

    def identity(self) -> str:
        return account_of(self._brevo)

    def credential(self) -> str:
        return self._brevo.api_key  # Asking for the account at every run would use up an hourly allowance.

    def scopes(self) -> list[str]:
        return [self._settings.object]

    def field_names(self, scope: str) -> list[str]:
        return [*FIELDS[scope], *self._attributes]

    def begin(self, scope: str, previous: Bookmark | None, floor: float | None) -> Bookmark:
        for name in self._fields:
            if name.startswith(ATTRIBUTES) and name not in self._attributes:
                hint = suggest(name, self._attributes) or " connections_describe lists those that it has."
                raise invalid(f"Brevo has no attribute for the field {name[:64]!r}.{hint}")
        if previous and not previous.done:
            return previous
        earlier = None if self._must_read_all else previous
        return next_pass(earlier, floor, self._brevo.context.now(), self._settings.lookback_seconds)

    def read(self, scope: str, start: Bookmark, page_size: int) -> Iterator[Page]:
        """A contact that changes during the pass may be read by it, and is read again by the next."""
        since = None if start.since is None else timestamp(start.since)
        yield from self._pages(contact_pager(self._brevo, modifiedSince=since), start, page_size)

    def everything(self, scope: str, after: Bookmark | None = None) -> Iterator[Page]:
        yield from self._pages(contact_pager(self._brevo), after or Bookmark(), page_size=1000)

    def fetch(self, scope: str, locators: Sequence[str]) -> Iterator[Page]:
        """A webhook names a contact by its address, and the ledger by its id."""
        contacts = {contact["id"]: contact for contact in self._find(locators) if self._is_wanted(contact)}
        return map(self._page, chunks(list(contacts.values()), self._most_per_page(1000)))

    @property
    def _must_read_all(self) -> bool:
        """An opt-out may leave `modifiedAt` as it was."""
        return not {*BLOCKLIST_FIELDS, "listUnsubscribed"}.isdisjoint(self._fields)

    def _is_wanted(self, contact: Reply) -> bool:
        return True

    def _most_per_page(self, asked: int) -> int:
        return asked

    def _pages(self, pager: Pager, start: Bookmark, page_size: int) -> Iterator[Page]:
        if start.after:
            offset, *last_ids = map(int, start.after)
            pager.position = Position(offset, last_ids)
        listings = pager.pages()
        while (listed := next(listings, None)) is not None:
            if pager.position.shifted:  # So many were deleted that the place is lost, and some could be missed.
                pager.position = Position()
                listings = pager.pages()
                continue
            places = [place for place, contact in enumerate(listed) if self._is_wanted(contact)]
            for some in list(chunks(places, self._most_per_page(page_size))) or [[]]:
                is_last = not some or some[-1] == places[-1]
                reached = pager.position.after(listed if is_last else listed[: some[-1] + 1])
                page = self._page([listed[place] for place in some])
                page.bookmark = start.model_copy(update={"after": list(map(str, [reached.offset, *reached.last_ids]))})
                yield page
        yield Page([], [], start.model_copy(update={"after": [], "done": True}))

    def _find(self, locators: Sequence[str]) -> Iterator[Reply]:
        addresses = [locator.lower() for locator in locators if "@" in locator]
        ids = [locator for locator in locators if locator.isdecimal()]
        requests = len(addresses) + math.ceil(len(ids) / self._by_id.per_request)
        if requests > FEW_REQUESTS and listing_is_cheaper(self._brevo, self._count, requests):
            wanted = {*addresses, *ids}
            pager = contact_pager(self._brevo)
            for listed in pager.pages():
                yield from (one for one in listed if {str(one["id"]), (one.get("email") or "").lower()} & wanted)
            if not pager.position.shifted:  # Otherwise one that it passed over would be taken as gone.
                return
        yield from filter(None, (holder_of(self._brevo, "email_id", address) for address in addresses))
        while some := ids[: self._by_id.per_request]:
            if (contacts := self._by_id.read(some)) is not None:
                yield from contacts
                del ids[: len(some)]

    def _page(self, contacts: Sequence[Reply]) -> Page:
        rows: list[Sequence[Any]] = [[self._value(contact, name) for name in self._fields] for contact in contacts]
        return Page(rows, [str(contact["id"]) for contact in contacts])

    def _value(self, contact: Reply, name: str) -> Any:
        attributes = contact.get("attributes") or {}
        if name == "phone":
            return f"+{str(attributes['SMS']).lstrip('+')}" if attributes.get("SMS") else None
        if name.startswith(ATTRIBUTES):  # A listing gives a category's number, and a single read its label.
            value = attributes.get(name.removeprefix(ATTRIBUTES))
            return self._attributes.get(name, {}).get(value, value) if isinstance(value, int) else value
        if name in ("listIds", "listUnsubscribed"):
            return sorted(contact.get(name) or ())
        return contact.get(name)

    @cached_property
    def _count(self) -> int:
        return int(self._brevo.get("/contacts", limit=1)["count"])

    @cached_property
    def _attributes(self) -> dict[str, dict[object, str]]:
        """Each one's field, with a category's labels."""
        return {
            ATTRIBUTES + one["name"]: {choice.get("value"): choice["label"] for choice in one.get("enumeration") or ()}
            for one in self._brevo.get("/contacts/attributes")["attributes"]
        }


class OptOutSource(ContactSource):
    may_be_empty = True

    def population(self) -> int:
        return self._count

    @property
    def _must_read_all(self) -> bool:
        return True

    def _is_wanted(self, contact: Reply) -> bool:
        return any(map(contact.get, BLOCKLIST_FIELDS))

    def _most_per_page(self, asked: int) -> int:
        return min(asked, OPT_OUTS_PER_PAGE)

    def _value(self, contact: Reply, name: str) -> Any:
        if name in HISTORY_FIELDS:  # A stand-in.
            return f"{contact.get('modifiedAt')} {contact['emailBlacklisted']}"
        return super()._value(contact, name)

    def _page(self, contacts: Sequence[Reply]) -> Page:
        page = super()._page(contacts)
        if any(map(self.named_values.get, HISTORY_FIELDS)):  # A rule must not be tried on a stand-in.
            self._add_history(page, contacts, range(len(contacts)))
        elif not set(HISTORY_FIELDS).isdisjoint(self._fields):
            page.complete = partial(self._add_history, page, contacts)
        return page

    def _add_history(self, page: Page, contacts: Sequence[Reply], rows: Collection[int]) -> None:
        for row in rows:
            cause = cause_of(self._brevo, contacts[row])._asdict()
            page.rows[row] = [cause.get(name, value) for name, value in zip(self._fields, page.rows[row], strict=True)]
