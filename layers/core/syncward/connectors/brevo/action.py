"""What Brevo's actions share."""

import re
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer, SerializationInfo

from syncward.connectors.actions import Action, Brief, ReadAction, WriteAction
from syncward.connectors.brevo.client import Brevo, segment
from syncward.connectors.brevo.names import Names
from syncward.connectors.brevo.pager import timestamp
from syncward.core.errors import BadValue, Fault, OutOfTime, ProviderError, Refusal
from syncward.core.values import to_moment


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):  # Python would take True for the id 1.
        raise ValueError("must be a number")
    return value


def _with_its_zone(text: str) -> str:
    """The zone is kept, so that the approver reads the hour that was meant."""
    try:
        if re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:?\d\d)", text):
            to_moment(text)
            return datetime.fromisoformat(text).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    except BadValue:
        pass
    raise ValueError("must be a time with its zone, such as 2026-03-01T18:00:00Z")


def _in_utc(text: str, info: SerializationInfo) -> str:
    return timestamp(to_moment(text).timestamp()) if info.context == _FOR_BREVO else text


_FOR_BREVO = "for Brevo"
Id = Annotated[int, Field(ge=1, lt=2**63), BeforeValidator(_not_boolean)]
Moment = Annotated[str, AfterValidator(_with_its_zone), PlainSerializer(_in_utc)]
Sort = Annotated[Literal["asc", "desc"] | None, Field(description="By creation; newest first if left out")]
Since = Annotated[str | None, Field(description="Such as 2026-03-01T00:00:00.000Z")]


def refused(reason: str, message: str) -> ProviderError:
    """Fails the proposal, with nothing written."""
    return ProviderError(Fault.RECORD, message, reason=reason)


class BrevoAction(Action):
    def body(self, *without: str) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True, exclude=set(without), context=_FOR_BREVO)


class BrevoRead(BrevoAction, ReadAction):
    """One GET. Fields that `path` names go into it, and the others become the query."""

    path: ClassVar[str]
    ours: ClassVar[tuple[str, ...]] = ()  # Fields that Brevo is not sent.

    def fetch(self, brevo: Brevo) -> dict[str, Any]:
        query = self.body("fields", *self.ours)
        path = re.sub(r"\{(\w+)\}", lambda named: segment(query.pop(named[1])), self.path)
        return dict(brevo.get(path, **query) or {})

    def next_input(self, reply: dict[str, Any], shown: int, was_cut: bool) -> dict[str, Any] | None:
        assert self.records
        return self.following(shown, was_cut, len(reply.get(self.records) or []), reply.get("count"))

    def following(self, shown: int, was_cut: bool, received: int, total: int | None) -> dict[str, int] | None:
        """Brevo pages by numbers, so the counts are all that is needed of a reply."""
        return None


class PagedRead(BrevoRead):
    limit: int = Field(50, ge=1, le=50)
    offset: int = Field(0, ge=0)

    def following(self, shown: int, was_cut: bool, received: int, total: int | None) -> dict[str, int] | None:
        has_more = self.offset + received < total if total is not None else received >= self.limit
        return {"offset": self.offset + shown} if shown and (was_cut or has_more) else None


class UnpagedRead(BrevoRead):
    """For an endpoint that has no offset. A reply that was cut at our cap is fetched again, and read further on."""

    ours = ("skip",)

    skip: int = Field(0, ge=0, description="Records of this reply to leave out; `next_input` sets it")

    def skipped(self) -> int:
        return self.skip

    def following(self, shown: int, was_cut: bool, received: int, total: int | None) -> dict[str, int] | None:
        return {"skip": self.skip + shown} if was_cut else None


class BrevoWrite(BrevoAction, WriteAction):
    """Its fields are Brevo's own, so `body` can be sent as it is."""

    @abstractmethod
    def sentence(self, names: Names) -> str: ...

    def lines(self, names: Names) -> list[str] | None:
        """See `Brief.lines`."""
        return None

    def summary(self) -> str:
        return self.sentence(Names())


def briefs_of(brevo: Brevo, writes: Sequence[BrevoWrite]) -> list[Brief]:
    names = Names(brevo.context.time_zone)

    def briefs() -> list[Brief]:
        return [Brief(write.sentence(names), write.lines(names)) for write in writes]

    briefs()  # This first time shows which names are wanted.
    with suppress(Refusal, OutOfTime):  # Ids are better than no page.
        names.fetch(brevo)
    return briefs()
