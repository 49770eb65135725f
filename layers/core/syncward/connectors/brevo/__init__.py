"""Brevo: declared actions, queries, contacts as a source, and contacts, products, orders and events as destinations."""
