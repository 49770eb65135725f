"""Trying what Syncward assumes about Brevo, on lists and contacts that are made for the purpose."""
