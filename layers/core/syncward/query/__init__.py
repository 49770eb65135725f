"""Declarative queries over a connection's records, folded page by page."""
