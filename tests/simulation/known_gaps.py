"""Where the product is known to break a promise. Delete a line, and the simulation no longer tolerates that case."""

KNOWN_GAPS = {
    "erasure_during_run": "A batch that was already under way creates someone who has just been erased.",
    "deletion_per_sync": "Someone deleted in Brevo is created again by a sync that had not delivered them.",
    "deletion_forgotten": "Someone deleted in Brevo is created again if their record leaves the source and returns.",
    "shared_contact_deleted": "A sync deletes a contact that another sync holds, and that sync never restores it.",
    "withdrawal_per_sync": "A withdrawal misses a contact that its own sync does not hold when it reads the row.",
    "removal_never_ends": "A withdrawn row outside the filter is proposed for removal again at every full scan.",
}
