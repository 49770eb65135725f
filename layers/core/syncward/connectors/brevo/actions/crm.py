"""Companies and deals. An update's lists of links would replace them all, so links have actions of their own."""

import re
from typing import Annotated, Any, ClassVar, NamedTuple, Self

from pydantic import Field, model_validator

from syncward.connectors.actions import Attempt, Preview
from syncward.connectors.brevo.action import BrevoRead, BrevoWrite, Id, PagedRead, Since, Sort, UnpagedRead
from syncward.connectors.brevo.actions.foresight import Foresight
from syncward.connectors.brevo.client import Brevo
from syncward.connectors.brevo.names import Names
from syncward.connectors.brevo.sightings import records_named
from syncward.core.values import to_text

RecordId = Annotated[str, Field(pattern=r"^[A-Za-z0-9]{1,64}$")]
Name = Annotated[str, Field(min_length=1, max_length=255)]
Attributes = Annotated[dict[str, Any] | None, Field(description="By the CRM's own attribute names")]
ContactIds = Annotated[list[Id] | None, Field(min_length=1, max_length=100)]
RecordIds = Annotated[list[RecordId] | None, Field(min_length=1, max_length=100)]


class Kind(NamedTuple):
    noun: str
    path: str
    name_attribute: str


COMPANY = Kind("company", "/companies", "name")
DEAL = Kind("deal", "/crm/deals", "deal_name")


def _link_lines(names: Names, body: dict[str, Any]) -> list[str]:
    lines = []
    for field, ids in body.items():
        if link := re.fullmatch(r"(link|unlink)(?:ed)?(Contact|Compan|Deal)\w*Ids", field):
            kind = COMPANY if link[2] == "Compan" else DEAL
            named = (names.contact(one) if link[2] == "Contact" else names.of(kind.noun, one) for one in ids)
            lines.append(f"{link[1].capitalize()}s {'; '.join(named)}")
    return lines


class ListCompanies(UnpagedRead):
    """A page of companies. They page by number, not by offset."""

    action = "companies.list"
    path = COMPANY.path
    records = "items"

    page: int = Field(1, ge=1)
    limit: int = Field(50, ge=1, le=100, description="Keep it the same from page to page")
    sort: Sort = None
    name: str | None = Field(None, alias="filters[attributes.name]", description="The exact name")
    linkedContactsIds: Id | None = Field(None, description="Those linked to this contact")
    linkedDealsIds: RecordId | None = Field(None, description="Those linked to this deal")
    modifiedSince: Since = None
    createdSince: Since = None

    def following(self, shown: int, was_cut: bool, received: int, total: int | None) -> dict[str, int] | None:
        next_page = {"page": self.page + 1, "skip": 0} if received >= self.limit else None
        return super().following(shown, was_cut, received, total) or next_page


class GetCompany(BrevoRead):
    """One company, with its attributes and links."""

    action = "companies.get"
    path = COMPANY.path + "/{id}"

    id: RecordId


class ListDeals(PagedRead):
    """A page of deals."""

    action = "deals.list"
    path = DEAL.path
    records = "items"

    limit: int = Field(50, ge=1, le=100)
    sort: Sort = None
    name: str | None = Field(None, alias="filters[attributes.deal_name]", description="The exact name")
    contact: Id | None = Field(None, alias="filters[linkedContactsIds]", description="A contact's id")
    company: RecordId | None = Field(None, alias="filters[linkedCompaniesIds]", description="A company's id")
    modifiedSince: Since = None
    createdSince: Since = None


class GetDeal(BrevoRead):
    """One deal, with its attributes and links."""

    action = "deals.get"
    path = DEAL.path + "/{id}"

    id: RecordId


class _Create(BrevoWrite):
    risk = "low"
    when_in_doubt = "ask"
    people_lists = ("linkedContactsIds",)
    id_type = str
    kind: ClassVar[Kind]

    name: Name
    attributes: Attributes = None
    linkedContactsIds: ContactIds = None

    def sentence(self, names: Names) -> str:
        return f"Create the {self.kind.noun} \u201c{self.name}\u201d"

    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        return brevo.send("POST", self.kind.path, self.body())

    def lines(self, names: Names) -> list[str]:
        lines = [f"{name}: {to_text(value)}" for name, value in (self.attributes or {}).items()]
        return lines + _link_lines(names, self.body())

    def sightings(self, brevo: Brevo, since: float) -> list[str]:
        by_name = {f"filters[attributes.{self.kind.name_attribute}]": self.name}
        return records_named(brevo, self.kind.path, "items", self.name, **by_name)

    def foresee(self, brevo: Brevo, preview: Preview, new_id: object) -> Brevo:
        attributes = (self.attributes or {}) | {self.kind.name_attribute: self.name}
        return Foresight(brevo, f"{self.kind.path}/{new_id}", {"id": new_id, "attributes": attributes})


class _Change(BrevoWrite):
    risk = "low"
    when_in_doubt = "repeat"
    kind: ClassVar[Kind]

    id: RecordId

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not any(self.body("id").values()):
            raise ValueError("names nothing to change")
        return self

    def preview(self, brevo: Brevo) -> Preview:
        if not (found := brevo.find(f"{self.kind.path}/{self.id}")):
            return Preview(warnings=[f"Brevo has no such {self.kind.noun}, so this will fail."])
        stored = found.get("attributes") or {}
        changes = [(name, stored.get(name), value) for name, value in self._attributes().items()]
        return Preview(facts={self.kind.noun.capitalize(): stored.get(self.kind.name_attribute)}, changes=changes)

    def _attributes(self) -> dict[str, Any]:
        return {}


class _Update(_Change):
    name: Name | None = None
    attributes: Attributes = None

    def sentence(self, names: Names) -> str:
        return f"Update {names.of(self.kind.noun, self.id)}"

    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        return brevo.send("PATCH", f"{self.kind.path}/{self.id}", self.body("id"))

    def _attributes(self) -> dict[str, Any]:
        return (self.attributes or {}) | ({self.kind.name_attribute: self.name} if self.name else {})


class _Link(_Change):
    people_lists = ("linkContactIds", "unlinkContactIds")

    linkContactIds: ContactIds = None
    unlinkContactIds: ContactIds = None

    def sentence(self, names: Names) -> str:
        return f"Change the links of {names.of(self.kind.noun, self.id)}"

    def lines(self, names: Names) -> list[str]:
        return _link_lines(names, self.body())

    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        return brevo.send("PATCH", f"{self.kind.path}/link-unlink/{self.id}", self.body("id"))


class CreateCompany(_Create):
    """Create a company. Names need not be unique, so look in companies.list first. The response has its id."""

    action = "companies.create"
    gist = "create a company"
    where_to_look = "CRM, then Companies"
    kind = COMPANY
    id_goes_in = ("companies.update.id", "companies.link.id", "linkedCompaniesIds", "linkCompanyIds")

    linkedDealsIds: RecordIds = None


class UpdateCompany(_Update):
    """Change a company's name or the given attributes."""

    action = "companies.update"
    gist = "change a company"
    kind = COMPANY


class LinkCompany(_Link):
    """Link contacts and deals to a company, or unlink them. Its other links stay."""

    action = "companies.link"
    gist = "change a company's links"
    kind = COMPANY

    linkDealsIds: RecordIds = None
    unlinkDealsIds: RecordIds = None


class CreateDeal(_Create):
    """Create a deal. Names need not be unique, so look in deals.list first. The response has its id."""

    action = "deals.create"
    gist = "create a deal"
    where_to_look = "CRM, then Deals"
    kind = DEAL
    id_goes_in = ("deals.update.id", "deals.link.id", "linkedDealsIds", "linkDealsIds")

    linkedCompaniesIds: RecordIds = None


class UpdateDeal(_Update):
    """Change a deal's name or the given attributes, such as its stage or amount."""

    action = "deals.update"
    gist = "change a deal"
    kind = DEAL


class LinkDeal(_Link):
    """Link contacts and companies to a deal, or unlink them. Its other links stay."""

    action = "deals.link"
    gist = "change a deal's links"
    kind = DEAL

    linkCompanyIds: RecordIds = None
    unlinkCompanyIds: RecordIds = None


ACTIONS = (
    *(ListCompanies, GetCompany, CreateCompany, UpdateCompany, LinkCompany),
    *(ListDeals, GetDeal, CreateDeal, UpdateDeal, LinkDeal),
)
