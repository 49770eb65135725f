"""Products and their categories, both keyed by the shop's own ids."""

from dataclasses import dataclass

from .account import Account
from .protocol import (
    Call,
    Json,
    Refusal,
    Reply,
    invalid,
    missing,
    not_found,
    optional,
    out_of_range,
    required,
    required_array,
    timestamp,
)
from .routes import Routes

routes = Routes()

BATCH_SIZE = 100
CATEGORY_FIELDS: dict[str, type] = {"name": str, "url": str, "isDeleted": bool, "deletedAt": str}
PRODUCT_FIELDS: dict[str, type] = CATEGORY_FIELDS | {
    **dict.fromkeys(("imageUrl", "sku", "parentId", "brand", "description"), str),
    **dict.fromkeys(("price", "alternativePrice", "stock"), float),
    "categories": list,
    "metaInfo": dict,
}


@dataclass(frozen=True)
class Shelf:
    """The endpoints that products and categories have in common."""

    name: str
    fields: dict[str, type]
    defaults: Json
    page_size: int

    def stored(self, account: Account) -> dict[str, Json]:
        return account.products if self.name == "products" else account.categories

    def checked(self, account: Account, sent: Json, *, may_update: bool) -> Json:
        item_id = required(sent, "id", str)
        now = timestamp(account.now())
        before = self.stored(account).get(item_id, {"createdAt": now})
        if "id" in before and not may_update:
            raise Refusal(400, "duplicate_parameter", f"id {item_id} already exists")
        # Assumed: an update replaces the item, so every field left out but the name is lost.
        item = {"id": item_id, "name": before.get("name"), "isDeleted": False, **self.defaults}
        item |= {name: sent[name] for name, kind in self.fields.items() if optional(sent, name, kind) is not None}
        if not item["name"]:
            raise missing("name")
        if len(item.get("metaInfo", ())) > 20:
            raise out_of_range("metaInfo may hold 20 keys at most")
        return item | {"createdAt": before["createdAt"], "modifiedAt": now}

    def write(self, account: Account, call: Call, sent: list[Json]) -> int:
        """Store all the items or none, and return how many were new."""
        may_update = bool(optional(call.body, "updateEnabled", bool))
        items = {item["id"]: item for item in (self.checked(account, one, may_update=may_update) for one in sent)}
        if len(items) < len(sent):
            raise invalid("An id is repeated in the request")
        stored = self.stored(account)
        created = sum(item_id not in stored for item_id in items)
        stored.update(items)
        return created

    def write_one(self, account: Account, call: Call) -> Reply:
        return Reply(201, {"id": len(self.stored(account))}) if self.write(account, call, [call.body]) else Reply(204)

    def write_batch(self, account: Account, call: Call) -> Reply:
        sent = required_array(call.body, self.name, dict, at_most=BATCH_SIZE)
        created = self.write(account, call, sent)
        return Reply(201, {"createdCount": created, "updatedCount": len(sent) - created})

    def read_one(self, account: Account, call: Call) -> Reply:
        item = self.stored(account).get(call.path_values[0])
        if item is None:
            raise not_found("No item has this id")
        return Reply(200, item)

    def read_page(self, account: Account, call: Call) -> Reply:
        items = list(self.stored(account).values())
        if ids := set(call.values("ids")):
            items = [item for item in items if item["id"] in ids]
        if name := call.query.get("name"):
            items = [item for item in items if name.lower() in item["name"].lower()]
        return call.listing(self.name, call.changed_since(items), 50, self.page_size)


for shelf in (
    Shelf("products", PRODUCT_FIELDS, {"s3ThumbAnalytics": "", "s3ThumbEditor": ""}, page_size=1000),
    Shelf("categories", CATEGORY_FIELDS, {}, page_size=100),
):
    routes.on("GET", f"/{shelf.name}")(shelf.read_page)
    routes.on("GET", f"/{shelf.name}/{{}}")(shelf.read_one)
    routes.on("POST", f"/{shelf.name}")(shelf.write_one)
    routes.on("POST", f"/{shelf.name}/batch")(shelf.write_batch)


@routes.on("POST", "/ecommerce/activate")
def activate(account: Account, call: Call) -> Reply:
    account.ecommerce = True
    return Reply(200)
