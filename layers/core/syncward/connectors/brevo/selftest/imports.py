"""What Syncward assumes about imports. They are slow and their polls are scarce, so several probes share each."""

from dataclasses import dataclass
from functools import cached_property

from syncward.connectors.brevo.selftest.trial import Trial
from syncward.connectors.selftest import Probes, Untried
from syncward.core.errors import Fault, ProviderError


@dataclass(frozen=True)
class Updated:
    """What became of the contacts in an import of updates."""

    has_new_value: bool
    kept_other_value: bool
    kept_list: bool
    is_listed_as_changed: bool
    kept_blocklisting: bool | None  # None: there was none to keep.
    has_booleans: bool | None  # None: the account has no such attribute.


class ImportTrial:
    def __init__(self, trial: Trial) -> None:
        self.trial = trial

    @property
    def updated(self) -> Updated:
        if isinstance(self._updated_or_error, Exception):
            raise self._updated_or_error
        return self._updated_or_error

    @cached_property
    def _updated_or_error(self) -> Updated | Exception:
        """A failure is kept too, or each probe would start the import again."""
        try:
            return self._import_updates()
        except Untried as untried:
            return untried
        except ProviderError as error:
            if error.fault is not Fault.RECORD:
                raise
            return error

    def _import_updates(self) -> Updated:
        trial = self.trial
        changed, other = trial.attributes("text", 2)
        flags = [name for name, spec in trial.fields.items() if spec.type == "boolean"][:1]
        trial.update("updated", attributes={changed: "Before", other: "Kept"} | dict.fromkeys(flags, True))
        trial.update("opted-out", attributes=dict.fromkeys(flags, False), emailBlacklisted=True)
        was_blocklisted = trial.read("opted-out").blocklisted
        since = trial.mark("updated")
        # Only the second row names `other`, which an import could take as a blank in the first.
        rows = [
            {"email": trial.address("updated"), "attributes": {changed: "After"} | dict.fromkeys(flags, False)},
            {"email": trial.address("opted-out"), "attributes": {other: "After"} | dict.fromkeys(flags, True)},
        ]
        trial.run_import("import-2", rows, trial.new_list("import"), updateExistingContacts=True)
        updated, opted_out = trial.read("updated"), trial.read("opted-out")
        booleans = [(updated.values.get(name), opted_out.values.get(name)) for name in flags]
        return Updated(
            has_new_value=updated.values.get(changed) == "After",
            kept_other_value=updated.values.get(other) == "Kept",
            kept_list=str(trial.list_id) in updated.lists,
            is_listed_as_changed=trial.id_of("updated") in trial.listed(listIds=None, modifiedSince=since),
            kept_blocklisting=opted_out.blocklisted if was_blocklisted else None,
            has_booleans=booleans == [(False, True)] if flags else None,
        )

    @property
    def applied(self) -> Updated:
        """An import that changed nothing says nothing about what else it would change."""
        if not self.updated.has_new_value:
            raise Untried("The import updated nobody.")
        return self.updated


probes = Probes[ImportTrial]()


@probes.rests_on(
    "An import of new contacts leaves existing ones alone",
    "Someone who signs up during a first load is not overwritten.",
    "The contact was changed. Someone who signs up during a first load can be overwritten.",
)
def import_leaves_existing(imports: ImportTrial) -> bool:
    trial = imports.trial
    name = trial.attribute("text")
    trial.give("existing", name, "Before")
    rows = [{"email": trial.address("existing"), "attributes": {name: "After"}}]
    trial.run_import("import-1", rows, trial.list_id, updateExistingContacts=False)
    return trial.read("existing").values.get(name) == "Before"


@probes.copes_without(
    "An import updates existing contacts when asked to",
    "Thousands of updates take a few requests.",
    "The value did not arrive. Syncward then sends each update by itself, at about ten a second.",
)
def import_updates(imports: ImportTrial) -> bool:
    return imports.updated.has_new_value


@probes.rests_on(
    "An import keeps the fields that a row leaves out",
    "A bulk update changes only what it names.",
    "The field was cleared. Updating 100 contacts or more at once erases values: pause every sync to contacts.",
)
def import_keeps_fields(imports: ImportTrial) -> bool:
    return imports.applied.kept_other_value


@probes.rests_on(
    "An import keeps a contact's other lists",
    "A bulk update takes nobody off a list.",
    "The contact left its list. Updating 100 contacts or more at once empties lists: pause every sync to contacts.",
)
def import_keeps_lists(imports: ImportTrial) -> bool:
    return imports.applied.kept_list


@probes.rests_on(
    "An import keeps a blocklisting",
    "Someone who opts out while an import waits stays out.",
    "The blocklisting was lifted. Someone who opts out while an import waits is subscribed again.",
)
def import_keeps_blocklisting(imports: ImportTrial) -> bool:
    if imports.applied.kept_blocklisting is None:
        raise Untried("Brevo did not store the blocklisting to start from.")
    return imports.applied.kept_blocklisting


@probes.copes_without(
    "An import stores true and false",
    "Yes-or-no fields cost no extra request.",
    "The import dropped one or both. Syncward repairs that, with one more request for each such contact.",
)
def import_stores_booleans(imports: ImportTrial) -> bool:
    if imports.applied.has_booleans is None:
        raise Untried("The account has no attribute of the type boolean.")
    return imports.applied.has_booleans


@probes.copes_without(
    "An import moves `modifiedAt`",
    "A bulk update is read back in a few requests.",
    "It was not listed as changed. Syncward reads a bulk update back by id, which takes more requests.",
)
def import_moves_modified(imports: ImportTrial) -> bool:
    return imports.applied.is_listed_as_changed


@probes.copes_without(
    "An import can blocklist its contacts",
    "Nothing rests on it: Syncward sends each blocklisting by itself.",
    "The flag was not set. It costs nothing: Syncward sends each blocklisting by itself.",
)
def import_blocklists(imports: ImportTrial) -> bool:
    trial = imports.trial
    trial.run_import("import-3", [], trial.list_id, emailBlacklist=True)
    contact = trial.find(trial.address("import-3"))
    return contact is not None and contact.blocklisted


@probes.rests_on(
    "An import's rows are there once it says that it has completed",
    "No import overtakes a later write.",
    "They arrived later. An import can overwrite a newer value.",
)
def import_ends_when_it_says(imports: ImportTrial) -> bool:
    _ = imports.updated  # At least one import must have run.
    return not imports.trial.import_was_late
