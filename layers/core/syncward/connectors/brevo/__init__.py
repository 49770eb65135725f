"""Brevo: declared actions, and contacts, products and orders as destinations."""
