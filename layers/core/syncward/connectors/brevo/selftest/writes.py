"""What Syncward assumes about writing one contact."""

from syncward.connectors.brevo.client import BrevoError
from syncward.connectors.brevo.selftest.scratch import remove_list
from syncward.connectors.brevo.selftest.trial import Trial
from syncward.connectors.selftest import Probes, Untried
from syncward.core.errors import Fault, ProviderError

probes = Probes[Trial]()

NOT_STORED = "Brevo did not keep it as sent. Records with such a field will fail."


@probes.rests_on("An update stores true and false", "Yes-or-no fields sync.", NOT_STORED)
def stores_booleans(trial: Trial) -> bool:
    name = trial.attribute("boolean")
    return trial.stores("first", name, True) and trial.stores("first", name, False)


@probes.rests_on("A date is stored as YYYY-MM-DD", "Dates sync.", NOT_STORED)
def stores_dates(trial: Trial) -> bool:
    return trial.stores("first", trial.attribute("date"), "2001-02-03")


@probes.rests_on("A number keeps its decimals", "Amounts sync.", NOT_STORED)
def stores_numbers(trial: Trial) -> bool:
    return trial.stores("first", trial.attribute("number"), 12.25)


@probes.rests_on("A category is set by its number", "Categories sync.", NOT_STORED)
def stores_categories(trial: Trial) -> bool:
    name = trial.attribute("category")
    options = trial.fields[name].options or {}
    return trial.stores("first", name, next(iter(options.values())))


@probes.copes_without(
    "A multiple choice is replaced by what is sent",
    "A record can lose an option.",
    "The earlier option stayed. A record that loses an option is reported as failed, until you remove it in Brevo.",
)
def replaces_choices(trial: Trial) -> bool:
    name = trial.attribute("list")
    options = list((trial.fields[name].options or {}).values())
    if len(options) < 2:
        raise Untried("The account's multiple choice has fewer than two options.")
    trial.give("first", name, options[:1])
    return trial.stores("first", name, options[1:2])


@probes.rests_on(
    "An empty value clears a text field",
    "`clear = true` works.",
    "The value stayed. With `clear = true`, a record whose field is blank will fail.",
)
def clears_text(trial: Trial) -> bool:
    name = trial.attribute("text")
    trial.give("first", name, "Selftest")
    return trial.stores("first", name, "")


@probes.copes_without(
    "An empty value clears an SMS number",
    "A number goes when its consent does.",
    "The number stayed, so someone who no longer says yes can still be texted. Their record is reported as "
    "failed. List such values under `sms_consent.withdrawn`, which blocklists them for SMS.",
)
def clears_sms(trial: Trial) -> bool:
    trial.give("first", "SMS", trial.unused_number())
    return trial.stores("first", "SMS", "")


@probes.rests_on(
    "A number that another contact has is refused, and the refusal says so",
    "A shared number is reported as phone_taken.",
    "Brevo took it, or gave no reason. A shared number can change hands, or fail its whole record.",
)
def refuses_taken_number(trial: Trial) -> bool:
    number = trial.unused_number()
    trial.give("first", "SMS", number)
    try:
        trial.update("second", attributes={"SMS": number})
    except BrevoError as error:
        if error.fault is not Fault.RECORD:
            raise
        return "SMS" in error.clashes
    return False


@probes.rests_on(
    "Creating a contact that exists is refused",
    "Someone who signs up during a run is not overwritten.",
    "Brevo took it. Someone who signs up during a run can be overwritten.",
)
def refuses_second_create(trial: Trial) -> bool:
    try:
        trial.brevo.send("POST", "/contacts", {"email": trial.address("first"), "updateEnabled": False}, repeat=False)
    except ProviderError as error:
        if error.status == 204:  # An update's answer, which has no id.
            return False
        if error.fault is not Fault.RECORD:
            raise
        return True
    return False


@probes.rests_on(
    "Capitals in an address make no difference",
    "Each person has one contact.",
    "A contact with capitals was not found without them. It could be made twice, and its opt-out missed.",
)
def ignores_case(trial: Trial) -> bool:
    contact_id = trial.id_of("CAPITALS")
    found = trial.find(trial.address("CAPITALS").lower())
    return found is not None and found.id == str(contact_id)


@probes.rests_on(
    "A contact keeps its id when its address changes",
    "A new address reaches the same contact.",
    "The contact did not get the new address. Records whose address changes will fail.",
)
def changes_address(trial: Trial) -> bool:
    if not trial.accepts("moving", attributes={"EMAIL": trial.address("moved")}):
        return False
    found = trial.find(trial.address("moved"))
    return found is not None and found.id == str(trial.id_of("moving"))


@probes.rests_on(
    "An update blocklists for email and for SMS",
    "Withdrawals arrive.",
    "A flag was not set. Withdrawals will fail, and those people can still be reached.",
)
def blocklists(trial: Trial) -> bool:
    if "SMS" in trial.fields:
        trial.give("blocked", "SMS", trial.unused_number())
    if not trial.accepts("blocked", emailBlacklisted=True, smsBlacklisted=True):
        return False
    contact = trial.read("blocked")
    return contact.blocklisted and contact.blocklisted_sms


@probes.rests_on(
    "An update that does not name the blocklisting leaves it",
    "Changing a field undoes no opt-out.",
    "The blocklisting was lifted. A sync can resubscribe people: pause every sync to contacts.",
)
def update_keeps_blocklisting(trial: Trial) -> bool:
    trial.blocklist("blocked")
    trial.update("blocked", attributes={trial.attribute("text"): "Selftest"}, listIds=[trial.list_id])
    return trial.read("blocked").blocklisted


@probes.rests_on(
    "Deleting a list keeps its contacts",
    "The temporary list of a bulk update is safe to delete.",
    "The contact went with the list. Updating 100 contacts or more at once would delete them: pause every sync.",
)
def list_deletion_keeps_contacts(trial: Trial) -> bool:
    list_id = trial.new_list("doomed")
    trial.update("member", listIds=[list_id], unlinkListIds=[trial.list_id])
    remove_list(trial.brevo, list_id)
    trial.let_time_pass()
    return trial.find(trial.address("member")) is not None
