"""A stateful stand-in for the Brevo API v3.

It follows what Brevo documents and what its users report. Where neither says what happens, it takes the reading
that is less convenient for a connector; those places are marked "Assumed".
"""

from .contact_book import Contact
from .simulator import BrevoSimulator, RecordedRequest

__all__ = ["BrevoSimulator", "Contact", "RecordedRequest"]
