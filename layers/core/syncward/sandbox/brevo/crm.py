"""Companies and deals. Neither has an upsert key, so a repeated create makes a second record."""

from dataclasses import dataclass
from typing import Any

from .account import Account
from .protocol import Call, Json, Reply, array, invalid, not_found, optional, required, timestamp
from .routes import Routes

routes = Routes()

CONTACT_LINKS = "linkedContactsIds"
PAGE_SIZE = 100


@dataclass(frozen=True)
class Kind:
    """The endpoints that companies and deals share, and the spellings in which they differ."""

    path: str
    name_attribute: str
    created_status: int
    peer_links: str
    links_back: str
    peer_edits: str

    @property
    def is_company(self) -> bool:
        return self.path == "/companies"

    def records(self, account: Account) -> dict[str, Json]:
        return account.companies if self.is_company else account.deals

    def peers(self, account: Account) -> dict[str, Json]:
        return account.deals if self.is_company else account.companies

    def find(self, account: Account, call: Call) -> Json:
        record = self.records(account).get(call.path_values[0])
        if record is None:
            raise not_found("No record has this id")
        return record

    def save(self, account: Account, record: Json, attributes: Json, contacts: list[int], peers: list[str]) -> None:
        known_peers = self.peers(account)
        if any(one not in account.contacts for one in set(contacts).difference(record[CONTACT_LINKS])):
            raise invalid("A linked contact does not exist")
        if any(one not in known_peers for one in peers):
            raise invalid("A linked record does not exist")
        for peer_id in set(peers).symmetric_difference(record[self.peer_links]):
            peer = known_peers[peer_id]
            others = [one for one in peer[self.links_back] if one != record["id"]]
            peer[self.links_back] = [*others, record["id"]] if peer_id in peers else others
        record["attributes"] |= attributes | {"last_updated_at": timestamp(account.now())}
        record[CONTACT_LINKS] = list(dict.fromkeys(contacts))
        record[self.peer_links] = list(dict.fromkeys(peers))
        self.records(account)[record["id"]] = record

    def sent_attributes(self, body: Json) -> Json:
        name = optional(body, "name", str)
        return (optional(body, "attributes", dict) or {}) | ({self.name_attribute: name} if name else {})

    def create(self, account: Account, call: Call) -> Reply:
        body = call.body
        required(body, "name", str)
        record: Json = {
            "id": f"6a{account.next_serial():022x}",
            "attributes": {"created_at": timestamp(account.now())},
            CONTACT_LINKS: [],
            self.peer_links: [],
        }
        contacts, peers = array(body, CONTACT_LINKS, int), array(body, self.peer_links, str)
        self.save(account, record, self.sent_attributes(body), contacts, peers)
        return Reply(self.created_status, {"id": record["id"]})

    def patch(self, account: Account, call: Call) -> Reply:
        """A list of links that is present replaces all the links of its kind."""
        record, body = self.find(account, call), call.body
        contacts = array(body, CONTACT_LINKS, int) if CONTACT_LINKS in body else record[CONTACT_LINKS]
        peers = array(body, self.peer_links, str) if self.peer_links in body else record[self.peer_links]
        self.save(account, record, self.sent_attributes(body), contacts, peers)
        return Reply(200, record) if self.is_company else Reply(204)

    def link_and_unlink(self, account: Account, call: Call) -> Reply:
        record = self.find(account, call)

        def edited(links: list[Any], suffix: str, kind: type) -> list[Any]:
            removed: list[Any] = array(call.body, f"unlink{suffix}", kind)
            return [one for one in links + array(call.body, f"link{suffix}", kind) if one not in removed]

        contacts = edited(record[CONTACT_LINKS], "ContactIds", int)
        self.save(account, record, {}, contacts, edited(record[self.peer_links], self.peer_edits, str))
        return Reply(204)

    def read_one(self, account: Account, call: Call) -> Reply:
        return Reply(200, self.find(account, call))

    def read_page(self, account: Account, call: Call) -> Reply:
        records = list(self.records(account).values())
        for parameter, wanted in call.query.items():
            name = parameter.removeprefix("filters[").removesuffix("]")
            if name.startswith("attributes."):
                name = name.removeprefix("attributes.")
                records = [record for record in records if str(record["attributes"].get(name)) == wanted]
            elif name in (CONTACT_LINKS, self.peer_links):
                records = [record for record in records if wanted in map(str, record[name])]
        # Companies page by number and ignore an offset; deals do the opposite.
        offset = max(call.number("page", 1) - 1, 0) * call.limit(50, PAGE_SIZE) if self.is_company else None
        return Reply(200, {"items": call.page(records, 50, PAGE_SIZE, offset)})


COMPANIES = Kind(
    path="/companies",
    name_attribute="name",
    created_status=200,
    peer_links="linkedDealsIds",
    links_back="linkedCompaniesIds",
    peer_edits="DealsIds",
)
DEALS = Kind(
    path="/crm/deals",
    name_attribute="deal_name",
    created_status=201,
    peer_links="linkedCompaniesIds",
    links_back="linkedDealsIds",
    peer_edits="CompanyIds",
)

for each in (COMPANIES, DEALS):
    routes.on("GET", each.path)(each.read_page)
    routes.on("POST", each.path)(each.create)
    routes.on("GET", each.path + "/{}")(each.read_one)
    routes.on("PATCH", each.path + "/{}")(each.patch)
    routes.on("PATCH", each.path + "/link-unlink/{}")(each.link_and_unlink)
