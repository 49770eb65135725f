from typing import Annotated, Any

from pydantic import AfterValidator, Field

from syncward.core.errors import BadValue
from syncward.core.models import Strict
from syncward.core.values import to_moment
from syncward.records.activity import Kind
from syncward.tools.activity_search import Search, as_shown, entries_in_range, is_open_to
from syncward.tools.cap import ENVELOPE_BYTES, size_of
from syncward.tools.tool import Call, Id, Result, Tool

SECONDS_KEPT_TO_ANSWER = 5


def _checked_time(text: str) -> str:
    try:
        to_moment(text)
    except BadValue:
        raise ValueError("must be a time such as 2026-03-01T18:00:00Z") from None
    return text


Time = Annotated[Id, AfterValidator(_checked_time)]


class Input(Strict):
    since: Time | None = Field(None, description="An ISO time")
    until: Time | None = None
    by: Id | None = None
    sync: Id | None = None
    connection: Id | None = None
    kind: Kind | None = None
    after: Id | None = Field(None, description="From the last result, to go on")


class Output(Result):
    entries: list[dict[str, Any]]
    after: str | None = None


def activity_list(call: Call, arguments: Input) -> Output:
    """Who did what in the last 400 days, newest first. Each write has its counts and `approved_by`."""
    since, until = (to_moment(text).timestamp() if text else None for text in (arguments.since, arguments.until))
    search = Search(since, until, **arguments.model_dump(exclude={"since", "until"}))
    room = call.services.config.result_bytes - ENVELOPE_BYTES
    entries: list[dict[str, Any]] = []
    reached = None
    for entry in entries_in_range(call.services, search):
        is_wanted = search.matches(entry) and is_open_to(call.caller, entry)
        room -= size_of(as_shown(entry)) + len(",") if is_wanted else 0
        if reached and (room < 0 or call.budget.remaining() < SECONDS_KEPT_TO_ANSWER):
            step = "There may be more. Call again with this `after`."
            return Output(entries=entries, after=reached, truncated=True, next=step)
        if is_wanted:
            entries.append(as_shown(entry))
        reached = entry.key
    return Output(entries=entries, next="That is all. proposals_get and syncs_status tell more.")


TOOL = Tool(Input, Output, activity_list, permission="read", changes="nothing", example={"kind": "write"})
