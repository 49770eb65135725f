"""Syncward: customer data into Brevo, with every step on record and every write approved."""

VERSION = "0.1.0"
