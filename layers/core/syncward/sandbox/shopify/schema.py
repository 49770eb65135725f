"""The part of the Admin schema that is simulated. Names and types are those of version 2026-07."""

from functools import cache, lru_cache

from graphql import DocumentNode, GraphQLError, GraphQLSchema, build_schema, parse, validate

from .webhooks import TOPICS

_PAGING = "first: Int, after: String"
_LISTING = f"{_PAGING}, query: String, reverse: Boolean = false"
_RECORD = "id: ID! legacyResourceId: UnsignedInt64! createdAt: DateTime! updatedAt: DateTime! tags: [String!]!"
_METAFIELD = "metafield(namespace: String, key: String!): Metafield"
_EMAIL = "CustomerEmailMarketingConsentUpdate"
_SMS = "CustomerSmsMarketingConsent"
_CONNECTIONS = "\n".join(
    f"type {name}Connection {{ nodes: [{name}!]! pageInfo: PageInfo! }}"
    for name in (
        "Customer",
        "Product",
        "ProductVariant",
        "Collection",
        "Order",
        "LineItem",
        "AbandonedCheckout",
        "AbandonedCheckoutLineItem",
        "WebhookSubscription",
    )
)

SDL = f"""
schema {{ query: QueryRoot mutation: Mutation }}
scalar DateTime scalar Decimal scalar JSON scalar Money scalar UnsignedInt64 scalar URL
interface Node {{ id: ID! }}
type PageInfo {{ hasNextPage: Boolean! endCursor: String }}
{_CONNECTIONS}

enum CustomerSortKeys {{ ID CREATED_AT UPDATED_AT }}
enum ProductSortKeys {{ ID CREATED_AT UPDATED_AT }}
enum OrderSortKeys {{ ID CREATED_AT UPDATED_AT PROCESSED_AT }}
type QueryRoot {{
  customers({_LISTING}, sortKey: CustomerSortKeys = ID): CustomerConnection!
  products({_LISTING}, sortKey: ProductSortKeys = ID): ProductConnection!
  orders({_LISTING}, sortKey: OrderSortKeys = PROCESSED_AT): OrderConnection!
  abandonedCheckouts({_LISTING}, sortKey: AbandonedCheckoutSortKeys = ID): AbandonedCheckoutConnection!
  customer(id: ID!): Customer
  customerByIdentifier(identifier: CustomerIdentifierInput!): Customer
  webhookSubscriptions({_PAGING}, uri: String): WebhookSubscriptionConnection!
  node(id: ID!): Node
  nodes(ids: [ID!]!): [Node]!
  currentAppInstallation: AppInstallation!
  shop: Shop!
}}
type Shop {{ id: ID! }}
type AppInstallation {{ accessScopes: [AccessScope!]! }}
type AccessScope {{ handle: String! }}

type Metafield {{ jsonValue: JSON! }}

enum CurrencyCode {{ EUR GBP USD }}
enum CountryCode {{ BE DE FR GB US }}
type MoneyV2 {{ amount: Decimal! currencyCode: CurrencyCode! }}
type MoneyBag {{ shopMoney: MoneyV2! }}

enum CustomerEmailAddressMarketingState {{ INVALID NOT_SUBSCRIBED PENDING SUBSCRIBED UNSUBSCRIBED }}
enum CustomerMarketingOptInLevel {{ SINGLE_OPT_IN CONFIRMED_OPT_IN UNKNOWN }}
type CustomerEmailAddress {{
  emailAddress: String!
  marketingState: CustomerEmailAddressMarketingState!
  marketingOptInLevel: CustomerMarketingOptInLevel
  marketingUpdatedAt: DateTime
}}
enum CustomerSmsMarketingState {{ NOT_SUBSCRIBED PENDING REDACTED SUBSCRIBED UNSUBSCRIBED }}
type CustomerPhoneNumber {{
  phoneNumber: String! marketingState: CustomerSmsMarketingState!
  marketingUpdatedAt: DateTime
}}
type MailingAddress {{
  company: String address1: String city: String zip: String province: String countryCodeV2: CountryCode
}}
type Customer implements Node {{
  {_RECORD} {_METAFIELD}
  firstName: String lastName: String locale: String! note: String
  numberOfOrders: UnsignedInt64! amountSpent: MoneyV2! lastOrder: Order
  defaultEmailAddress: CustomerEmailAddress defaultPhoneNumber: CustomerPhoneNumber defaultAddress: MailingAddress
}}

enum ProductStatus {{ ACTIVE ARCHIVED DRAFT UNLISTED }}
type Image {{ url: URL! }}
type MediaPreviewImage {{ image: Image }}
interface Media {{ preview: MediaPreviewImage }}
type MediaImage implements Media {{ preview: MediaPreviewImage }}
type ProductPriceRangeV2 {{ minVariantPrice: MoneyV2! }}
type TaxonomyCategory {{ name: String! }}
type Collection {{ title: String! }}
type ProductVariant {{ id: ID! legacyResourceId: UnsignedInt64! title: String! sku: String price: Money! }}
type Product implements Node {{
  {_RECORD} {_METAFIELD}
  title: String! handle: String! description: String! vendor: String! productType: String!
  status: ProductStatus! totalInventory: Int! onlineStoreUrl: URL featuredMedia: Media
  priceRangeV2: ProductPriceRangeV2! variants({_PAGING}): ProductVariantConnection!
  category: TaxonomyCategory collections({_PAGING}): CollectionConnection!
}}

enum OrderDisplayFinancialStatus {{ AUTHORIZED EXPIRED PAID PARTIALLY_PAID PARTIALLY_REFUNDED PENDING REFUNDED VOIDED }}
enum OrderDisplayFulfillmentStatus {{ FULFILLED UNFULFILLED }}
type LineItem {{
  title: String! sku: String quantity: Int! currentQuantity: Int!
  product: Product variant: ProductVariant originalUnitPriceSet: MoneyBag!
}}
type Order implements Node {{
  {_RECORD} {_METAFIELD}
  name: String! email: String customer: Customer processedAt: DateTime! cancelledAt: DateTime test: Boolean!
  displayFinancialStatus: OrderDisplayFinancialStatus displayFulfillmentStatus: OrderDisplayFulfillmentStatus!
  currentTotalPriceSet: MoneyBag! discountCodes: [String!]! lineItems({_PAGING}): LineItemConnection!
}}

enum AbandonedCheckoutSortKeys {{ ID CREATED_AT }}
type AbandonedCheckoutLineItem {{
  title: String quantity: Int! product: Product image: Image originalUnitPriceSet: MoneyBag!
}}
type AbandonedCheckout implements Node {{
  id: ID! createdAt: DateTime! updatedAt: DateTime! completedAt: DateTime abandonedCheckoutUrl: URL!
  customer: Customer totalPriceSet: MoneyBag! lineItems({_PAGING}): AbandonedCheckoutLineItemConnection!
}}

input CustomerIdentifierInput {{ emailAddress: String phoneNumber: String }}
enum CustomerEmailMarketingState {{ INVALID NOT_SUBSCRIBED PENDING REDACTED SUBSCRIBED UNSUBSCRIBED }}
input CustomerEmailMarketingConsentInput {{ marketingState: CustomerEmailMarketingState! consentUpdatedAt: DateTime }}
input CustomerSmsMarketingConsentInput {{ marketingState: CustomerSmsMarketingState! consentUpdatedAt: DateTime }}
input CustomerEmailMarketingConsentUpdateInput {{
  customerId: ID! emailMarketingConsent: CustomerEmailMarketingConsentInput!
}}
input CustomerSmsMarketingConsentUpdateInput {{
  customerId: ID! smsMarketingConsent: CustomerSmsMarketingConsentInput!
}}
enum WebhookSubscriptionTopic {{ {" ".join(TOPICS.values())} }}
input WebhookSubscriptionInput {{ uri: String includeFields: [String!] }}
type WebhookSubscription {{ id: ID! topic: WebhookSubscriptionTopic! uri: String! }}
type UserError {{ field: [String!] message: String! }}
enum {_EMAIL}UserErrorCode {{ INVALID INCLUSION INTERNAL_ERROR MISSING_ARGUMENT }}
type {_EMAIL}UserError {{ field: [String!] message: String! code: {_EMAIL}UserErrorCode }}
type {_EMAIL}Payload {{ userErrors: [{_EMAIL}UserError!]! }}
enum {_SMS}ErrorCode {{ INVALID INCLUSION INTERNAL_ERROR MISSING_ARGUMENT }}
type {_SMS}Error {{ field: [String!] message: String! code: {_SMS}ErrorCode }}
type {_SMS}UpdatePayload {{ userErrors: [{_SMS}Error!]! }}
type WebhookSubscriptionCreatePayload {{ userErrors: [UserError!]! }}
type WebhookSubscriptionDeletePayload {{ userErrors: [UserError!]! }}
type Mutation {{
  customerEmailMarketingConsentUpdate(input: {_EMAIL}Input!): {_EMAIL}Payload
  customerSmsMarketingConsentUpdate(input: {_SMS}UpdateInput!): {_SMS}UpdatePayload
  webhookSubscriptionCreate(
    topic: WebhookSubscriptionTopic!, webhookSubscription: WebhookSubscriptionInput!
  ): WebhookSubscriptionCreatePayload
  webhookSubscriptionDelete(id: ID!): WebhookSubscriptionDeletePayload
}}
"""


@cache
def schema() -> GraphQLSchema:
    return build_schema(SDL)


@lru_cache(maxsize=64)
def checked(query: str) -> DocumentNode:
    """Raises the first thing that is wrong with the query."""
    document = parse(query)
    errors: list[GraphQLError] = validate(schema(), document)
    if errors:
        raise errors[0]
    return document
