"""The shop's products and orders."""

from typing import Any

from pydantic import Field

from syncward.connectors.actions import Attempt, Preview
from syncward.connectors.brevo.action import BrevoRead, BrevoWrite, PagedRead, Since, Sort, refused
from syncward.connectors.brevo.client import Brevo, segment
from syncward.connectors.brevo.names import Names


class ListProducts(PagedRead):
    """A page of products."""

    action = "products.list"
    path = "/products"
    records = "products"

    limit: int = Field(50, ge=1, le=1000)
    sort: Sort = None
    ids: list[str] | None = Field(None, description="Only these")
    name: str | None = Field(None, min_length=3, description="Part of a name")
    modifiedSince: Since = None
    createdSince: Since = None


class GetProduct(BrevoRead):
    """One product."""

    action = "products.get"
    path = "/products/{id}"

    id: str = Field(min_length=1, max_length=255, description="The shop's own id")


class ListOrders(PagedRead):
    """A page of orders. Brevo cannot look one up by its id."""

    action = "orders.list"
    path = "/orders"
    records = "orders"

    limit: int = Field(50, ge=1, le=100)
    sort: Sort = None
    modifiedSince: Since = None
    createdSince: Since = None


class UpsertProduct(BrevoWrite):
    """Create a product, or change the given fields of the one that has this id. The others keep their values."""

    action = "products.upsert"
    gist = "add or update a product"
    risk = "low"
    when_in_doubt = "repeat"

    id: str = Field(min_length=1, max_length=255, description="The shop's own id")
    name: str | None = Field(None, min_length=1, description="Needed for a new product")
    description: str | None = None
    brand: str | None = None
    url: str | None = None
    imageUrl: str | None = None
    sku: str | None = None
    price: float | None = Field(None, ge=0)
    alternativePrice: float | None = Field(None, ge=0)
    stock: float | None = None
    categories: list[str] | None = Field(None, description="Their ids; replaces those that it has")
    parentId: str | None = Field(None, description="For a variant")
    metaInfo: dict[str, str | int] | None = Field(None, max_length=20, description="Replaces all that it has")
    isDeleted: bool | None = Field(None, description="Brevo marks a product as deleted, and never removes it")

    def sentence(self, names: Names) -> str:
        return f"{'Mark as deleted' if self.isDeleted else 'Create or update'} the product {self.id}"

    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        # Brevo does not say that an update keeps omitted fields, so they are sent again.
        stored = self._stored(brevo)
        kept = {name: stored[name] for name in type(self).model_fields if stored.get(name) not in (None, "")}
        if not (self.name or stored):
            raise refused("missing_parameter", "There is no product with that id, and a new one needs a `name`.")
        return brevo.send("POST", "/products", kept | self.body() | {"updateEnabled": True})

    def preview(self, brevo: Brevo) -> Preview:
        stored = self._stored(brevo)
        return Preview(
            facts={"Product": stored.get("name") or "New, and will be created"},
            changes=[(name, stored.get(name), value) for name, value in self.body("id").items()],
        )

    def _stored(self, brevo: Brevo) -> dict[str, Any]:
        return dict(brevo.find(f"/products/{segment(self.id)}") or {})


ACTIONS = (ListProducts, GetProduct, ListOrders, UpsertProduct)
