"""Declarative queries over a Brevo account, folded page by page."""
