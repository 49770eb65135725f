"""Other ways in which Brevo might behave, where its documents are silent or only users have reported on it."""

from dataclasses import dataclass, field

from .protocol import Json


@dataclass(slots=True)
class Quirks:
    """All are off at first."""

    # Writing one contact.
    dropped_types: set[str] = field(default_factory=set)  # Attributes of these types are never stored.
    replaces_choices: bool = False
    never_clears: bool = False
    refuses_empty_sms: bool = False
    hides_clashes: bool = False  # A refusal does not say which identifier is taken.
    always_upserts: bool = False
    minds_case: bool = False
    keeps_addresses: bool = False
    never_blocklists: bool = False
    update_unblocks: bool = False
    list_takes_contacts_along: bool = False  # Deleting a list deletes those who are on no other.

    # Listing contacts.
    ignored_parameters: set[str] = field(default_factory=set)
    reads_one_id: bool = False  # Of several `ids`, only the first counts.
    # Those of "update", "list", "blocklisting" and "import" that leave `modifiedAt` as it was.
    unnoticed_changes: set[str] = field(default_factory=set)
    whole_seconds: bool = False
    longest_page: int | None = None  # A page is cut to this without an error.
    hides_limits: bool = False

    # Imports.
    forced_import_options: Json = field(default_factory=dict)  # These count, whatever the request says.
    import_keeps_booleans: bool = False
    import_replaces_lists: bool = False
    import_unblocks: bool = False
    import_lag_seconds: float = 0  # From when the process says "completed" until its rows are written.
