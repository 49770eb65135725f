"""The syncs at a glance: what each does, how it is doing, and a button to pause it."""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple

from starlette.responses import Response

from syncward.core.clock import moment_in_words
from syncward.core.outcomes import counts_in_words
from syncward.core.values import to_moment
from syncward.jobs.writes import apply_queue
from syncward.proposals.repository import Draft
from syncward.records.control import get_control
from syncward.records.lease import Lease, RunSummary
from syncward.sync.standing import Standing, for_a_person, standing_of
from syncward.tools.sync_views import Problem, problem_of
from syncward.web.pages.activity import RUN_OUTCOMES
from syncward.web.pages.sync_words import in_one_sentence
from syncward.web.pages.visit import Note, Visit

SYNCS_PER_PAGE = 25
FAILURES_SHOWN = 5
NAMES_SECONDS = 8
BAR_HEIGHT = 36

_HEALTH = {"ok": "Healthy", "paused": "Paused", "failed": "Failed", "held": "Needs attention", "stale": "Out of date"}


class Bar(NamedTuple):
    height: int
    tone: str
    label: str


@dataclass
class SyncView:
    name: str
    sentence: str
    standing: Standing
    health: str
    step: str
    bars: list[Bar]  # Oldest first.
    failures: list[Problem]


def syncs_page(visit: Visit) -> Response:
    services = visit.services
    if visit.form is not None and (name := visit.form.get("pause")):
        _pause(visit, str(name))
    syncs = [(sync, control) for sync, control in services.syncs.all() if sync.name > visit.query.get("after", "")]
    runtime = replace(services.runtime(visit.budget(NAMES_SECONDS)), answers={})
    views = []
    for sync, control in syncs[:SYNCS_PER_PAGE]:
        standing = standing_of(services.proposals, sync, control, services.table.get(Lease, sync.name))
        failures = standing.cursor.failures[:FAILURES_SHOWN] if standing.cursor else []
        view = SyncView(
            name=sync.name,
            sentence=in_one_sentence(runtime, sync),
            standing=standing,
            health=_HEALTH[standing.health] if standing.lease.runs or standing.health != "ok" else "Not run yet",
            step=_step(visit, sync.name, standing),
            bars=_bars(visit, standing.lease.runs[::-1]),
            failures=[problem_of(services.digests, finding, sync.locator_name) for finding in failures],
        )
        views.append(view)
    after = views[-1].name if len(syncs) > SYNCS_PER_PAGE else None
    return visit.render("syncs.html", syncs=views, after=after, bar_height=BAR_HEIGHT)


def _pause(visit: Visit, name: str) -> None:
    """By the same proposal as an agent's pause, which needs no approval."""
    services = visit.services
    sync = services.syncs.get(name)
    if not get_control(services.table, name).paused:
        draft = Draft("sync", name, sync.connections, "pause", {}, visit.person, approved_in_advance=True)
        proposal, _ = services.proposals.submit(draft)
        apply_queue(services, proposal.queue, visit.budget(), visit.person, proposal.number)
    if get_control(services.table, name).paused:
        visit.notes.append(Note("good", f"{name} is paused. A run that is under way stops before its next batch."))
    else:
        visit.notes.append(
            Note("bad", f"{name} is not paused yet, because another change to it is under way. Try again.")
        )


def _step(visit: Visit, name: str, standing: Standing) -> str:
    zone = visit.services.platform.time_zone
    step = for_a_person(standing.next_step(), name)
    step = re.sub(r", as prop_\w+", " in the inbox", step)
    return re.sub(r"\d{4}-\d\d-\d\dT[\d:]+Z", lambda time: moment_in_words(to_moment(time[0]).timestamp(), zone), step)


def _bars(visit: Visit, runs: list[RunSummary]) -> list[Bar]:
    written = [run.counts.insert + run.counts.update + run.counts.delete + run.counts.failed for run in runs]
    bars = []
    for run, count in zip(runs, written, strict=True):
        tone = "bad" if run.outcome == "error" else "warn" if run.counts.failed or run.outcome != "complete" else "good"
        when = moment_in_words(run.ended_at, visit.services.platform.time_zone)
        label = f"On {when} it {RUN_OUTCOMES[run.outcome]}: {counts_in_words(run.tally()) or 'nothing was sent'}."
        bars.append(Bar(max(3, round(BAR_HEIGHT * count / (max(written) or 1))), tone, label))
    return bars
