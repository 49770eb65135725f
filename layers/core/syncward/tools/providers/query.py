from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import Field, create_model

from syncward.connectors.scans import Cost, ScanRequest
from syncward.core.clock import iso
from syncward.core.filters import Condition
from syncward.core.models import Strict, parse
from syncward.query.continuation import Progress, sign, verify
from syncward.query.model import Aggregate, Query
from syncward.query.run import Answer, run_query
from syncward.tools.cap import ENVELOPE_BYTES, size_of, that_fit
from syncward.tools.needs import Needs
from syncward.tools.providers.provider import ConnectionName, Provider
from syncward.tools.tool import Call, FromJson, Id, Result, Shown, Tool

# Shares of a result that a continuation may take, with the scan's memo and without it.
SHARE_WITH_MEMO = 0.4
SHARE_WITH_TOTALS = 0.7

Paths = Annotated[list[Id], FromJson, Field(max_length=50)]


class Input(Strict):
    connection: ConnectionName = None
    object: str  # Each connector's tool narrows it to that connector's objects.
    filter: Annotated[list[Condition], FromJson] = Field([], max_length=50, description="All must hold")
    fields: Paths = Field([], description="For plain rows")
    group: Paths = Field([], max_length=5, description="A date may end in :day, :month or :year")
    aggregates: Annotated[list[Aggregate], FromJson] = Field([], max_length=20)
    sort: Paths = Field([], description='Columns, with - for descending: "-count", "-sum(amount)"')
    limit: int = Field(100, ge=1, le=10_000)
    continuation: str | None = Field(None, description="From an incomplete answer to this same query")
    estimate: bool = Field(False, description="Stop once its cost in an hourly allowance is known")


class Allowance(Shown):
    needed: int = Field(description="Requests that the rest of the query takes, at least")
    left: int
    reserved: int = Field(description="Of those left, kept for writes and syncs")
    renews_at: str


class Output(Result):
    complete: bool = Field(description="If false, `rows` is not the answer yet")
    rows: list[dict[str, Any]]
    matched: int
    more: bool | None = Field(None, description="`limit` leaves rows out")
    warnings: list[str] | None = None
    continuation: str | None = None
    allowance: Allowance | None = None


def _run(provider: Provider, call: Call, arguments: Input) -> Output:
    """Filter, group, aggregate and sort all of one kind of {title} record in one call.

    Fields are dotted paths into those records.
    """
    services, now = call.services, call.services.clock.now()
    name, connection = provider.connection(call, arguments.connection)
    if not (arguments.fields or arguments.group or arguments.aggregates):
        arguments.fields = list(connection.query_objects[arguments.object])
    query = parse(Query, arguments.model_dump(exclude={"connection", "continuation", "estimate"}))
    binding = [call.caller.owner, name, query.model_dump(mode="json")]
    progress = verify(services.digests, binding, arguments.continuation, now) if arguments.continuation else Progress()
    room = services.config.result_bytes - 2 * ENVELOPE_BYTES
    request = ScanRequest(query.object, query.filter, query.paths, progress.position, progress.memo)
    call.budget.leaves_reserve = True
    scan = connection.scan(services.context(name, call.budget), request)
    answer = run_query(scan, query, progress, room, estimate=arguments.estimate)
    token, step = None, _step_when_finished(answer, progress)
    if answer.stopped_because:
        token = sign(services.digests, binding, progress, now)
        step = "Repeat the query with `continuation`."
        if progress.memo and len(token) > min(room * SHARE_WITH_MEMO, room - _size_of_plain_rows(query, answer)):
            progress.memo = None
            token = sign(services.digests, binding, progress, now)
        if len(token) > room * SHARE_WITH_TOTALS:
            token = sign(services.digests, binding, replace(progress, kept=[], covers_from=progress.scanned), now)
            step = "Its running totals are too large to carry on: `continuation` covers the remaining records alone."
        of_total = f" of about {answer.total:,}" if answer.total else ""
        sentences = filter(None, (answer.stopped_because, _about(answer.cost), step))
        step = f"INCOMPLETE, after {progress.scanned:,}{of_total} records. {' '.join(sentences)}"
    rows = that_fit(answer.rows, room + ENVELOPE_BYTES - len(token or ""))
    was_cut = len(rows) < len(answer.rows)
    if was_cut:
        step += f" Only {len(rows)} of {len(answer.rows)} rows fit: ask for fewer columns, or filter."
    return Output(
        complete=not (answer.stopped_because or was_cut or progress.covers_from),
        rows=rows,
        matched=progress.matched,
        more=answer.more or None,
        warnings=answer.warnings[:10] or None,
        continuation=token,
        allowance=_allowance(answer.cost, is_finished=not token) if answer.cost else None,
        truncated=was_cut,
        next=step,
    )


def _size_of_plain_rows(query: Query, answer: Answer) -> int:
    """Such rows are handed over once, so nothing may crowd them out."""
    return 0 if query.aggregates or query.sort else size_of(answer.rows)


def _about(cost: Cost | None) -> str | None:
    if not (cost and cost.requests):
        return None
    allowance = cost.allowance
    return (
        f"The rest takes about {cost.requests:,} requests of an hourly allowance. {allowance.left:,} are left until "
        f"{iso(allowance.renews_at)}, and the last {allowance.reserve:,} are kept for writes and syncs."
    )


def _allowance(cost: Cost, *, is_finished: bool) -> Allowance:
    left, reserve, renews_at = cost.allowance
    return Allowance(needed=0 if is_finished else cost.requests, left=left, reserved=reserve, renews_at=iso(renews_at))


def _step_when_finished(answer: Answer, progress: Progress) -> str:
    if progress.covers_from:
        return f"INCOMPLETE: these rows leave out the first {progress.covers_from:,} records. Narrow the query."
    return "Raise `limit` for more rows." if answer.more else "Done."


def tool_for(provider: Provider) -> Tool[Input, Output]:
    objects: Any = Literal[tuple(provider.connector.query_objects)]
    return Tool(
        create_model("Input", __base__=Input, object=(objects, ...)),
        Output,
        provider.bind("query", _run),
        permission="read",
        changes="nothing",
        reaches_provider=True,
        example={"object": "contacts", "aggregates": [{"fn": "count"}]},
        needs=Needs(writes=("pace",), provider_keys=True),
    )
