"""Shopify as a source."""
