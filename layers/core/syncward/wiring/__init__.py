"""Builds the services for one platform. Nothing else imports the platforms' adapters."""
