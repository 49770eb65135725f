"""What Syncward assumes about listing contacts, and about Brevo's limits."""

from syncward.connectors.brevo.by_id import IDS_PER_REQUEST
from syncward.connectors.brevo.client import BrevoError
from syncward.connectors.brevo.pager import CONTACTS_PER_PAGE, moment_of, timestamp
from syncward.connectors.brevo.selftest.trial import Trial
from syncward.connectors.selftest import Measured, Probes, Untried
from syncward.core.clock import HOUR
from syncward.core.errors import Fault

probes = Probes[Trial]()

HOURLY_LIMIT = 100
NOTICED = "A long run sees such a change."
UNNOTICED = "It was not listed as changed. A long run can act on an out-of-date copy of a contact."


@probes.copes_without(
    "`GET /contacts?ids=` gives only those contacts",
    "Contacts are read 20 to a request.",
    "Brevo did not heed the filter. Syncward reads contacts one by one or lists them all: up to 20 times the requests.",
)
def filters_by_ids(trial: Trial) -> bool:
    wanted, given = _ask_by_ids(trial)
    if given < wanted:
        raise Untried("Brevo neither heeded the filter nor ignored it.")
    return given == wanted


@probes.rests_on(
    "`ids` is heeded or ignored, and nothing in between",
    "No contact is taken as deleted by mistake.",
    "Brevo refused it, or gave only some of the contacts. Runs fail, or read contacts back as missing.",
)
def ids_hides_nobody(trial: Trial) -> bool:
    wanted, given = _ask_by_ids(trial)
    return not given < wanted


def _ask_by_ids(trial: Trial) -> tuple[set[int], set[int]]:
    """The ids that were asked for, and those that Brevo gave."""
    wanted = {trial.id_of("first"), trial.id_of("second")}
    trial.id_of("existing")  # Even an account that was empty now has one to leave out.
    try:
        return wanted, set(trial.listed(listIds=None, ids=sorted(wanted), limit=IDS_PER_REQUEST))
    except BrevoError as error:
        if error.fault is not Fault.RECORD:
            raise
        return wanted, set()


@probes.rests_on(
    "`listIds` gives only that list's contacts",
    "Reads of a list are right.",
    "Brevo did not heed the filter. What is read about one list can include other contacts.",
)
def filters_by_list(trial: Trial) -> bool:
    list_id = trial.new_list("filter")
    trial.update("first", listIds=[list_id])
    return trial.listed(listIds=[list_id], limit=2) == [trial.id_of("first")]


@probes.copes_without(
    "`createdSince` leaves out older contacts",
    "Reading an import back takes few requests.",
    "Brevo did not heed the filter. Reading an import back can list the whole account.",
)
def filters_by_creation(trial: Trial) -> bool:
    listed = trial.listed(createdSince=timestamp(moment_of(trial.reply("first"), "createdAt") + 1))
    return trial.id_of("second") in listed and trial.id_of("first") not in listed


@probes.copes_without(
    "`modifiedSince` leaves out unchanged contacts",
    "A long run reads again only what changed.",
    "Brevo did not heed the filter. A long run lists the whole account for each batch.",
)
def filters_by_change(trial: Trial) -> bool:
    return not trial.is_listed_since("first", trial.mark("first"))


@probes.rests_on(
    "`sort` orders contacts by their creation",
    "Paging misses nobody.",
    "They came in another order. A listing can miss contacts, and an old one can be taken for new.",
)
def sorts_by_creation(trial: Trial) -> bool:
    oldest_first = [trial.id_of("first"), trial.id_of("second")]
    trial.update("first", attributes={trial.attribute("text"): "Changed last"})
    since = timestamp(moment_of(trial.reply("first"), "createdAt") - 1)

    def order(sort: str) -> list[int]:
        return [found for found in trial.listed(sort=sort, createdSince=since) if found in oldest_first]

    return order("asc") == oldest_first and order("desc") == oldest_first[::-1]


@probes.rests_on("A new value moves `modifiedAt` at once", NOTICED, UNNOTICED)
def update_moves_modified(trial: Trial) -> bool:
    since = trial.mark("second")
    trial.give("second", trial.attribute("text"), "Changed")
    return trial.is_listed_since("second", since)


@probes.rests_on("Joining a list moves `modifiedAt` at once", NOTICED, UNNOTICED)
def joining_moves_modified(trial: Trial) -> bool:
    list_id = trial.new_list("joined")
    since = trial.mark("second")
    trial.brevo.send("POST", f"/contacts/lists/{list_id}/contacts/add", {"ids": [trial.id_of("second")]}, repeat=False)
    return trial.is_listed_since("second", since)


@probes.rests_on(
    "A blocklisting moves `modifiedAt` at once",
    NOTICED,
    "It was not listed as changed. A long run can miss an opt-out that is made meanwhile.",
)
def blocklisting_moves_modified(trial: Trial) -> bool:
    since = trial.mark("second")
    trial.blocklist("second")
    return trial.is_listed_since("second", since)


@probes.rests_on(
    "`modifiedAt` is finer than a second",
    "Changes in one second are told apart.",
    "It has whole seconds. A long run can miss a change made in the same second as the last one that it saw.",
)
def modified_has_fractions(trial: Trial) -> bool:
    replies = (trial.reply("first"), trial.reply("second"), trial.reply("existing"))
    return any(moment_of(reply, "modifiedAt") % 1 for reply in replies)


@probes.rests_on(
    "A page holds 1,000 contacts",
    "Listings are read to their end.",
    "Brevo refused the size, or gave fewer. Listings fail or end early.",
)
def page_size(trial: Trial) -> bool | Measured:
    try:
        reply = trial.brevo.get("/contacts", limit=CONTACTS_PER_PAGE)
    except BrevoError as error:
        if error.fault is not Fault.RECORD:
            raise
        return False
    given = len(reply.get("contacts") or ())
    if given == reply["count"] < CONTACTS_PER_PAGE:
        return Measured(True, "The size was accepted, though the account cannot fill it.")
    return given == CONTACTS_PER_PAGE


@probes.copes_without(
    "Answers state the rate limit, and the seconds until it renews",
    "Syncward keeps to this account's own limit.",
    "The headers are missing or have another form. Syncward keeps to the smallest plan's limits, and may meet a 429.",
)
def states_limits(trial: Trial) -> bool | Measured:
    limit, remaining, reset_seconds = trial.headers["contacts"]
    if limit is None or remaining is None or reset_seconds is None or reset_seconds > HOUR:
        return False
    return Measured(True, f"For contacts it is {limit:,.0f}.")


@probes.copes_without(
    "An import can be asked about 100 times an hour",
    "Large loads seldom wait.",
    "Large loads wait for the next hour sooner.",
)
def hourly_limit(trial: Trial) -> Measured:
    trial.ask_about_processes()
    limit = trial.headers["GET /processes"].limit
    if limit is None:
        raise Untried("Brevo did not state this limit.")
    if trial.brevo.allowance("GET /processes") is None:
        return Measured(True, f"The limit is {limit:,.0f} a second.")
    return Measured(limit >= HOURLY_LIMIT, f"The limit is {limit:,.0f}.")
