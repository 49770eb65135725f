from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, WithJsonSchema, create_model

from syncward.connectors.scans import Cost, Scan, ScanRequest
from syncward.core.callers import SCRIPT
from syncward.core.clock import iso
from syncward.core.errors import invalid
from syncward.core.filters import AnyOf, Condition, Requirement, as_requirement
from syncward.core.models import Strict, parse
from syncward.query.continuation import Progress, parked, sign, unparked, verify
from syncward.query.model import Aggregate, Query
from syncward.query.run import Answer, run_query
from syncward.query.words import in_words
from syncward.records.selections import require_within_limit, store_selection
from syncward.tools.cap import ENVELOPE_BYTES, size_of, that_fit
from syncward.tools.needs import Needs
from syncward.tools.providers.provider import ConnectionName, Provider
from syncward.tools.tool import Call, FromJson, Id, Result, Shown, Tool

# Shares of a result that a continuation may take, with the scan's memo and without it.
SHARE_WITH_MEMO = 0.4
SHARE_WITH_TOTALS = 0.7
MOST_CARRIED_WHEN_SELECTING = 1000  # Bytes. More is parked, to spare the agent's context.
IDS_STORED_PER_SECOND = 50_000  # A cautious guess, at ten parts a second.

Paths = Annotated[list[Id], FromJson, Field(max_length=50)]
# Every agent pays for the schema, so a condition's form is spelt out only once.
_ANY_OF = {"type": "object", "properties": {"any": {"type": "array", "items": {"type": "object"}}}}
Filter = list[Annotated[Condition | Annotated[AnyOf, WithJsonSchema(_ANY_OF)], BeforeValidator(as_requirement)]]
Having = list[Annotated[Requirement, WithJsonSchema({"type": "object"})]]


class Input(Strict):
    connection: ConnectionName = None
    object: str  # Each connector's tool narrows it to that connector's objects.
    filter: Annotated[Filter, FromJson] = Field([], max_length=50, description="All must hold")
    fields: Paths = Field([], description="For plain rows")
    group: Paths = Field([], max_length=5, description="May end in :day, :month, :year or :domain")
    aggregates: Annotated[list[Aggregate], FromJson] = Field([], max_length=20)
    having: Annotated[Having, FromJson] = Field([], max_length=50, description="A filter on columns")
    sort: Paths = Field([], description='Columns, with - for descending: "-count", "-sum(amount)"')
    limit: int = Field(100, ge=1, le=10_000)
    offset: int = Field(0, ge=0, le=100_000)
    select: bool = Field(False, description="Store who matched, as a selection_id")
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
    matched: int = Field(description="Records, or the contacts in a selection")
    selection_id: str | None = None
    groups: int | None = None
    more: bool | None = Field(None, description="`limit` leaves rows out")
    next_offset: int | None = None
    warnings: list[str] | None = None
    continuation: str | None = None
    allowance: Allowance | None = None


def _run(provider: Provider, call: Call, arguments: Input) -> Output:
    """Filter, group, aggregate and sort all of one kind of {title} record in one call.

    Fields are dotted paths.
    """
    services, now = call.services, call.services.clock.now()
    name, connection = provider.connection(call, arguments.connection)
    query = _query_in(call, arguments, connection.query_objects[arguments.object])
    # What a query does not use is left out, so that a continuation outlasts an upgrade.
    unused = {argument for argument in ("having", "offset", "select") if not getattr(query, argument)}
    binding = [call.caller.owner, name, query.model_dump(mode="json", exclude=unused)]
    progress = Progress()
    if arguments.continuation:
        progress = unparked(services.table, verify(services.digests, binding, arguments.continuation, now))
    room = services.config.result_bytes - 2 * ENVELOPE_BYTES
    request = ScanRequest(query.object, query.plain_filter, query.paths, progress.position, progress.memo, query.select)
    call.budget.leaves_reserve = True
    scan = connection.scan(services.context(name, call.budget), request)
    if query.select and not scan.has_contacts:
        raise invalid(f"select: there are no contacts behind {query.object}.")
    has_to_read = not progress.is_all_read
    answer = run_query(scan, query, progress, room, estimate=arguments.estimate)
    if query.select:
        _check_selection(call, scan, answer, may_put_off=has_to_read)
    if answer.stopped_because:
        token, step = _continuation(call, binding, query, answer, progress, room)
        output = _output(query, answer, progress, room, token, step)
    else:
        output = _output(query, answer, progress, room, None, _step_when_finished(query, answer, progress))
        if query.select:
            _select(call, name, query, answer, output)
    return output


def _query_in(call: Call, arguments: Input, usual_fields: Sequence[str]) -> Query:
    if arguments.select:
        if SCRIPT in call.caller.permissions:
            raise invalid("select: a script only reads, and a selection is stored. Call the tool itself.")
        if arguments.offset or (arguments.sort and "limit" in arguments.model_fields_set):
            raise invalid("select: takes all who match, and not the first few. Put the bound in `filter` or `having`.")
    elif not (arguments.fields or arguments.group or arguments.aggregates):
        arguments.fields = list(usual_fields)
    return parse(Query, arguments.model_dump(exclude={"connection", "continuation", "estimate"}))


def _check_selection(call: Call, scan: Scan, answer: Answer, *, may_put_off: bool) -> None:
    require_within_limit(len(answer.contacts))
    if scan.may_have_missed():
        raise invalid("select: so many contacts were deleted meanwhile that others may be missing. Query again.")
    if answer.stopped_because or not may_put_off:
        return
    if len(answer.contacts) > call.budget.remaining() * IDS_STORED_PER_SECOND:
        answer.stopped_because = "All is read, and storing the selection takes one more call."


def _select(call: Call, connection: str, query: Query, answer: Answer, output: Output) -> None:
    output.matched = len(answer.contacts)
    if not answer.contacts:
        output.next = "Nobody matches, so there is no selection."
        return
    services = call.services
    selection = store_selection(
        services.table, services.digests, connection, call.caller.owner, answer.contacts, in_words(query)
    )
    output.selection_id = selection.key
    output.complete = True  # The selection is whole, even if the rows beside it were cut.
    output.next_offset = None
    output.next = "Within a day, pass `selection_id` to an action that takes it."
    if not query.columns:
        output.next += " To see rows too, name `fields`."


def _continuation(
    call: Call, binding: object, query: Query, answer: Answer, progress: Progress, room: int
) -> tuple[str, str]:
    """The token, and what to tell the caller."""
    services, now = call.services, call.services.clock.now()

    def signed(carried: Progress) -> str:
        return sign(services.digests, binding, carried, now)

    step = "Repeat the query with `continuation`."
    if query.select:
        # A selection must be able to end whole, so nothing is dropped to make it fit.
        is_small = size_of(progress) <= MOST_CARRIED_WHEN_SELECTING
        token = signed(progress if is_small else parked(services.table, progress, now))
    else:
        token = signed(progress)
        if progress.memo and len(token) > min(room * SHARE_WITH_MEMO, room - _size_of_plain_rows(query, answer)):
            progress.memo = None
            token = signed(progress)
        if len(token) > room * SHARE_WITH_TOTALS:
            token = signed(replace(progress, kept=[], covers_from=progress.scanned))
            step = "Its running totals are too large to carry on: `continuation` covers the remaining records alone."
    of_total = f" of about {answer.total:,}" if answer.total else ""
    sentences = filter(None, (answer.stopped_because, _about(answer.cost), step))
    return token, f"INCOMPLETE, after {progress.scanned:,}{of_total} records. {' '.join(sentences)}"


def _output(query: Query, answer: Answer, progress: Progress, room: int, token: str | None, step: str) -> Output:
    rows = that_fit(answer.rows, room + ENVELOPE_BYTES - len(token or ""))
    was_cut = len(rows) < len(answer.rows)
    is_whole = not (answer.stopped_because or progress.covers_from)
    next_offset = None
    if is_whole and rows and (was_cut or answer.more):
        next_offset = progress.matched if query.streams and not was_cut else query.offset + len(rows)
    if was_cut and next_offset:
        step = f"Only {len(rows)} of {len(answer.rows)} rows fit. For the next, pass `next_offset` as `offset`."
    elif was_cut:
        step += f" Only {len(rows)} of {len(answer.rows)} rows fit: ask for fewer columns, or filter."
    return Output(
        complete=is_whole and not was_cut,
        rows=rows,
        matched=progress.matched,
        groups=answer.groups if query.group and (query.having or answer.groups != len(rows)) else None,
        more=answer.more or None,
        next_offset=next_offset,
        warnings=answer.warnings[:10] or None,
        continuation=token,
        allowance=_allowance(answer.cost, is_finished=not token) if answer.cost else None,
        truncated=was_cut,
        next=step,
    )


def _size_of_plain_rows(query: Query, answer: Answer) -> int:
    """Such rows are handed over once, so nothing may crowd them out."""
    return size_of(answer.rows) if query.streams else 0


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


def _step_when_finished(query: Query, answer: Answer, progress: Progress) -> str:
    if progress.covers_from:
        return f"INCOMPLETE: these rows leave out the first {progress.covers_from:,} records. Narrow the query."
    if not answer.more:
        return "Done."
    step = "For more rows, raise `limit` or pass `offset`."
    if query.streams:
        step += " Reading stopped there, so `matched` is not the total: ask for a count."
    return step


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
        needs=Needs(writes=("pace", "selection", "selected", "parked"), provider_keys=True),
    )
