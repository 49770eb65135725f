"""What the simulation holds the product to. Mutations name these, so the names are stable."""

import re
from enum import Enum

# After a point, the phone numbers' digits are the fraction of a time.
CUSTOMER_VALUE = re.compile(rb"example\.com|Person\d|Town\d|msg-\d|(?<!\.)3363998|sandbox-key")


class Promise(Enum):
    NO_UNEXPECTED_ERROR = "nothing fails unexpectedly"
    NO_VALUE_KEPT = "no customer's value is stored, queued or logged"

    LEASE_EXCLUSIVE = "a live lease has one holder, and its generation only grows"
    STORE_FENCED = "only a lease's holder renews it, releases it or writes the cursor"
    PROVIDER_FENCED = "only a lease's holder writes to Brevo for a sync"

    POSITION_WAITS = "the position never passes a record that was not delivered"
    ONE_BATCH_RESENT = "one batch at most is sent again after a crash"
    PAUSE_STOPS = "a paused sync starts no new batch"
    RUN_FINISHED = "a run that was asked for or scheduled is finished once faults stop"
    CONVERGES = "Brevo comes to equal the source"
    DELIVERED_OR_TOLD = "a sync delivers all that it was asked to, or is not ok and a person has been told so"
    ONE_CONTACT = "no record has two contacts"

    ONLY_MISSING_REMOVED = "a sync removes only those who left its source, and deletes only what it created"
    REMOVALS_GUARDED = "no removal passes the guard without a person's approval"
    MISSING_REMOVED = "what left the source is removed"
    HELD_CONTACT_SPARED = "no sync deletes a contact that another sync holds"

    BLOCKLISTINGS_GUARDED = "no blocklisting passes the guard without a person's approval"
    ADDRESS_CHANGES_GUARDED = "no change of address passes the guard without a person's approval"

    OPT_OUT_KEPT = "no opt-out is undone or deleted"
    WITHDRAWAL_ARRIVES = "a withdrawal reaches Brevo"
    WITHDRAWN_STAYS_OUT = "no sync creates, lists or gives a contact an address whose withdrawal any sync has read"
    ERASED_STAYS_ERASED = "no sync creates, lists or gives a contact an address that was erased"
    OVERTAKEN_UNDONE = "a write that a withdrawal or an erasure overtook is undone"
    LISTED_ONLY_WITH_YES = "after a run, nobody whose record says no is mailable on its list"
    BREVO_EDITS_KEPT = "nobody who was deleted, unlisted or readdressed in Brevo is created or listed again"

    PLAN_WRITTEN_ONCE = "a plan is written once, and a repeated apply returns the first result"
    ONLY_PLANNED_WRITTEN = "an apply writes only what was planned"
    STALE_PLAN_REFUSED = "a plan whose cursor has moved is refused and writes nothing"
    EXPIRED_PLAN_REFUSED = "a plan that has expired is refused and writes nothing"
    PLAN_FINISHED = "a half-applied plan comes to an end once faults stop"

    BOTH_WAYS_CONVERGE = "the shop and Brevo come to agree, and then neither is written to"
    ONLY_OPT_OUTS_RETURN = "the shop is only ever unsubscribed, and only for a withdrawal"
    LIVE_ONCE = "no live order or event goes twice, or from a backfill"
    LIVE_OR_TOLD = "a new order or cart goes live, or is reported as in doubt"
    FORGERY_IGNORED = "a webhook that is not genuine is refused"

    WRITE_APPROVED = "no write is made without an approval that still stands"
    INPUT_AS_APPROVED = "a write has the input that was approved"
    WRITES_IN_ORDER = "writes go in the order proposed, and after those that they depend on"
    SENT_ONCE = "no message is sent twice"
    HISTORY_GROWS = "a proposal's history only grows, and one that has ended stays so"
    PROPOSAL_ENDS = "every proposal ends, and a send ends applied if, and only if, it went out"


class Broken(BaseException):
    """Not an Exception, so that no handler in the product can swallow it."""

    def __init__(self, promise, detail):
        super().__init__(f"{promise.name} ({promise.value}): {detail}")
        self.promise = promise


# The search for a mutation's catch fills this, so that another promise cannot end a story before its own breaks.
UNCHECKED = set()


def require(holds, promise, detail):
    if not holds and promise not in UNCHECKED:
        raise Broken(promise, detail)


def require_no_value(content, where):
    if found := CUSTOMER_VALUE.search(content):
        raise Broken(Promise.NO_VALUE_KEPT, f"{where} holds {found[0].decode()}")
