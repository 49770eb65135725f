"""The part of the Admin schema that is simulated. Names and types are those of version 2026-07."""

from functools import cache, lru_cache

from graphql import DocumentNode, GraphQLError, GraphQLSchema, build_schema, parse, validate

_PAGING = "first: Int, after: String"
_LISTING = f"{_PAGING}, query: String, reverse: Boolean = false"
_RECORD = "id: ID! legacyResourceId: UnsignedInt64! createdAt: DateTime! updatedAt: DateTime! tags: [String!]!"
_METAFIELD = "metafield(namespace: String, key: String!): Metafield"
_CONNECTIONS = "\n".join(
    f"type {name}Connection {{ nodes: [{name}!]! pageInfo: PageInfo! }}"
    for name in ("Customer", "Product", "ProductVariant", "Collection", "Order", "LineItem")
)

SDL = f"""
schema {{ query: QueryRoot }}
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
}}
enum CustomerSmsMarketingState {{ NOT_SUBSCRIBED PENDING REDACTED SUBSCRIBED UNSUBSCRIBED }}
type CustomerPhoneNumber {{ phoneNumber: String! marketingState: CustomerSmsMarketingState! }}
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
