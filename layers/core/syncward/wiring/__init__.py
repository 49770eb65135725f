"""Builds the services for one platform, and moves state between two."""
