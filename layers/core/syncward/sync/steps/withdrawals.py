"""Part of comparing: hold each row's consent against what is remembered of its person.

This comes before anything can leave a row out, so a withdrawal counts whatever else is true of its row.
"""

from syncward.core.errors import BadValue
from syncward.core.values import to_email
from syncward.records.entries import NO_ADDRESS, NO_NUMBER, Entry, State
from syncward.records.people import Channel, Filled, Withdrawal
from syncward.sync.mapping import MappedPage
from syncward.sync.open_sync import OpenSync

# Format 1 put this in place of the digest of a record of which it had sent only the withdrawal.
_FORMAT_1_WITHDRAWAL = b"withdraw"


def rows_about_consent(sync: OpenSync, page: MappedPage) -> set[int]:
    """Those that say anything but yes, and those that may be taking a withdrawal back."""
    rows = set(sync.people.which_may_have_withdrawn(page.keys))
    for consents in filter(None, (page.consents, page.sms_consents)):
        rows.update(row for row, consent in enumerate(consents) if consent != "subscribed")
    return rows


def address_of(sync: OpenSync, page: MappedPage, row: int) -> bytes:
    assert sync.mapping.address_at is not None
    try:
        return sync.runtime.digests.address(to_email(page.rows[row][sync.mapping.address_at]))
    except BadValue:
        return NO_ADDRESS


def remember_consent(sync: OpenSync, page: MappedPage, row: int, known: Entry | None, *, sends: bool) -> bool:
    """Enter a new withdrawal, or end one that the row takes back. True if the contact must be looked at for it."""
    consents = {Channel.EMAIL: page.consent_of(row), Channel.SMS: page.sms_consent_of(row)}
    key = page.withdrawal_key(row)
    is_sound = row not in page.unreadable
    is_due = is_sound and known is not None and _has_more_than_consent_allows(sync, page, row, known)
    if "withdrawn" not in consents.values() and not sync.people.which_may_have_withdrawn([key]):
        return is_due
    address = address_of(sync, page, row)
    if address == NO_ADDRESS and known:
        address = known.address
    if address == NO_ADDRESS:
        return is_due
    people = sync.people
    earlier = known.address if known and known.may_have_contact else address  # Which its contact still has.
    for channel, consent in consents.items():
        if consent == "withdrawn":
            state = people.withdrawal(address, key, channel) or _first_state(sync, page, row, known, channel, sends)
            people.set_withdrawal(address, key, channel, state)
            is_due |= state is Withdrawal.PENDING
            is_due |= state is Withdrawal.OVERRULED and is_sound and _has_made_reachable(sync, known, channel)
            is_due |= state is Withdrawal.NO_CONTACT and sends and sync.rules.suppress and row not in page.left_out
            is_due |= earlier != address and people.withdrawal(earlier, key, channel) < Withdrawal.DELIVERED
        elif consent == "subscribed" and is_sound and page.states_consent(channel):
            people.set_withdrawal(address, key, channel, Withdrawal.NONE)
            people.set_withdrawal(earlier, key, channel, Withdrawal.NONE)
    return is_due


def _first_state(
    sync: OpenSync, page: MappedPage, row: int, known: Entry | None, channel: Channel, sends: bool
) -> Withdrawal:
    if not sends:
        return Withdrawal.NO_CONTACT
    if not sync.cursor.rereads_values:
        return Withdrawal.PENDING
    # Format 1 remembered no withdrawal, but its ledger shows which ones it had delivered. That holds only in the first
    # scan after it: now a row's values can be delivered while its blocklisting waits.
    was_delivered = (
        known and known.state is State.DELIVERED and known.values in (page.digests[row], _FORMAT_1_WITHDRAWAL)
    )
    return Withdrawal.DELIVERED if was_delivered and channel is Channel.EMAIL else Withdrawal.PENDING


def _has_more_than_consent_allows(sync: OpenSync, page: MappedPage, row: int, known: Entry) -> bool:
    is_listed = page.consent_of(row) == "unasked" and _has_made_reachable(sync, known, Channel.EMAIL)
    has_number = page.sms_consent_of(row) == "unasked" and _has_made_reachable(sync, known, Channel.SMS)
    return is_listed or has_number


def _has_made_reachable(sync: OpenSync, known: Entry | None, channel: Channel) -> bool:
    """Whether this sync has put the contact on a list, or given it a number."""
    if not (known and known.may_have_contact):
        return False
    if channel is Channel.SMS:
        return known.number != NO_NUMBER
    if known.added or not sync.definition.lists:
        return known.added
    return not known.destination_id or any(
        how is not Filled.SEEN for how in sync.filled_lists.of(known.destination_id).values()
    )
