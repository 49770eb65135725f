"""Brevo's self-test from start to end."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from syncward.connectors.brevo.client import Brevo, BrevoError
from syncward.connectors.brevo.imports import Imports
from syncward.connectors.brevo.selftest import imports, listings, writes
from syncward.connectors.brevo.selftest.scratch import (
    DOMAIN,
    LIST_PREFIX,
    ROLES,
    lists_by_token,
    remove_contacts,
    remove_list,
)
from syncward.connectors.brevo.selftest.trial import Headers, Trial
from syncward.connectors.context import Context, RateLimiter
from syncward.connectors.selftest import Finding, Probe, SelfTest, Subject
from syncward.core.allowance import Allowance
from syncward.core.clock import Budget
from syncward.core.errors import Fault, Refusal


class BrevoSelfTest(SelfTest):
    def __init__(self, client: Callable[[Context], Brevo]) -> None:
        self._client = client
        self._trial: Trial | None = None

    def plan(self) -> list[str]:
        return [
            f'Make a few lists named "{LIST_PREFIX} ...", and up to {len(ROLES)} contacts at {DOMAIN}, '
            "with phone numbers that are kept for fiction.",
            "Update, import and blocklist those contacts. It changes no other, though listings show it some.",
            "Send no message. An automation or webhook of yours that starts for any contact will see these too.",
            "Use a few requests of the hourly allowance, and leave its reserve.",
            "Delete what it made, also after Ctrl-C, and whatever an earlier self-test left.",
        ]

    def run(self, context: Context) -> Iterator[Finding]:
        headers: dict[str, Headers] = {}

        def rate_limiter(name: str, limit: int, window_seconds: float) -> RateLimiter:
            return _Overheard(context.rate_limiter(name, limit, window_seconds), name, headers)

        trial = Trial(self._client(replace(context, rate_limiter=rate_limiter)), headers)
        _ = trial.fields  # A key that does not work fails here, while there is nothing to remove.
        self._trial = trial
        trial.begin()
        for probe in (*writes.probes, *listings.probes):
            yield _finding(probe, trial, trial)
        import_trial = imports.ImportTrial(trial)
        for import_probe in imports.probes:
            yield _finding(import_probe, import_trial, trial)

    def clean_up(self, context: Context) -> None:
        if not (trial := self._trial):
            return
        brevo = self._client(context)
        lists = lists_by_token(brevo)
        own_lists = lists.pop(trial.token, set()) | set(trial.list_ids)
        _remove(brevo, trial.token, own_lists, trial.import_may_be_running)
        for token, list_ids in lists.items():
            _remove(brevo, token, list_ids, import_may_be_running=True)


def _remove(brevo: Brevo, token: str, list_ids: set[int], import_may_be_running: bool) -> None:
    remove_contacts(brevo, token)
    if import_may_be_running:  # It would make its contacts again. If this wait fails, the lists lead a later run here.
        Imports(brevo).wait_for_all(None)
        remove_contacts(brevo, token)
    for list_id in sorted(list_ids, reverse=True):
        remove_list(brevo, list_id)


def _finding(probe: Probe[Subject], subject: Subject, trial: Trial) -> Finding:
    try:
        finding = probe.finding(subject)
    except BrevoError as error:
        if error.fault is not Fault.RECORD:
            raise
        finding = probe.untried(f"Brevo refused a step (HTTP {error.status}, {error.reason}).")
    if finding.result != "holds" and not trial.find(trial.address("first")):
        message = "The test's contacts were deleted meanwhile, perhaps by another self-test. Run one at a time."
        raise Refusal("provider_error", message)
    return finding


@dataclass(frozen=True)
class _Overheard:
    """A rate limiter that also notes what Brevo's headers said."""

    limiter: RateLimiter
    name: str
    headers: dict[str, Headers]

    def seconds_to_next_turn(self, budget: Budget) -> float:
        return self.limiter.seconds_to_next_turn(budget)

    def learn(self, limit: float | None, remaining: float | None, reset_seconds: float | None) -> None:
        self.headers[self.name] = Headers(limit, remaining, reset_seconds)
        self.limiter.learn(limit, remaining, reset_seconds)

    def allowance(self) -> Allowance | None:
        return self.limiter.allowance()
