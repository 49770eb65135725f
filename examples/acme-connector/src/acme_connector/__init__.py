"""A Syncward connector for Acme, an invented mailing service."""
