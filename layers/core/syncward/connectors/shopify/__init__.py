"""Shopify as a source, and as a destination for opt-outs."""
