"""A stateful stand-in for Shopify's Admin GraphQL API.

It follows what Shopify documents and what its users report. Where neither says what happens, it takes the reading
that is less convenient for a connector; those places are marked "Assumed".
"""

from .sample import stock_sample
from .simulator import ShopifySimulator

__all__ = ["ShopifySimulator", "stock_sample"]
