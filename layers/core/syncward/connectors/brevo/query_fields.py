"""The fields that Brevo's records can have. Brevo leaves out those that are unset, so a record does not show them."""

from syncward.connectors.brevo.client import Brevo


def _under(parent: str, names: str) -> list[str]:
    return [parent, *(f"{parent}.{name}" for name in names.split())]


_CONTACT = [
    *("id", "email", "createdAt", "modifiedAt", "listIds", "listUnsubscribed", "attributes"),
    *("emailBlacklisted", "smsBlacklisted", "whatsappBlacklisted"),
]
_OF_ANY_ORDER = [
    *("createdAt", "updatedAt", "status", "storeId", "coupons", "email", "contact_id"),
    *_under("billing", "address city country countryCode phone postCode paymentMethod region"),
]
_COUNTERS = (
    "sent delivered viewed uniqueViews trackableViews estimatedViews appleMppOpens opensRate clickers uniqueClicks "
    "complaints softBounces hardBounces unsubscriptions deferred returnBounce"
)
_FIELDS = {
    "orders": [*_OF_ANY_ORDER, "id", "amount", "products", "identifiers.*", "metaInfo.*"],
    "order_lines": [*_OF_ANY_ORDER, "orderId", "productId", "variantId", "name", "quantity", "price", "revenue"],
    "products": [
        *("id", "name", "createdAt", "modifiedAt", "url", "imageUrl", "sku", "parentId", "brand", "description"),
        *("price", "alternativePrice", "stock", "categories", "isDeleted", "metaInfo", "metaInfo.*"),
    ],
    "campaigns": [
        *("id", "name", "subject", "previewText", "type", "status", "tag", "replyTo", "toField", "htmlContent"),
        *("createdAt", "modifiedAt", "scheduledAt", "sentDate", "testSent", "abTesting", "subjectA", "subjectB"),
        *_under("sender", "id name email"),
        *_under("recipients", "lists exclusionLists segments"),
        *_under("statistics.globalStats", _COUNTERS),
    ],
    "campaign_recipients": [
        *("campaignId", "email", "contact_id"),
        *("delivered", "opened", "clicked", "bounced", "hardBounced", "unsubscribed"),
    ],
}
WITH_A_CONTACT = ("orders", "order_lines", "campaign_recipients")


def field_names(brevo: Brevo, kind: str) -> list[str]:
    if kind == "contacts":
        attributes = brevo.get("/contacts/attributes")["attributes"]
        return [*_CONTACT, *(f"attributes.{attribute['name']}" for attribute in attributes)]
    if kind in WITH_A_CONTACT:
        return [*_FIELDS[kind], *(f"contact.{name}" for name in field_names(brevo, "contacts"))]
    return _FIELDS[kind]
