"""How an action is declared: its input model, and what to do with that input."""

import re
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from syncward.connectors.brevo.client import Brevo, segment
from syncward.core.errors import BadValue, Fault, ProviderError
from syncward.core.models import Strict
from syncward.core.values import to_moment

if TYPE_CHECKING:
    from syncward.connectors.brevo.actions.erased import ErasedPeople, Traces

WhenInDoubt = Literal["repeat", "repeat_with_key", "ask"]


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):  # It would be read as the id 1.
        raise ValueError("must be a number")
    return value


def _in_utc(text: str) -> str:
    try:
        if re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:?\d\d)", text):
            return to_moment(text).astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    except (BadValue, OverflowError):
        pass
    raise ValueError("must be a time with its zone, such as 2026-03-01T18:00:00Z")


Id = Annotated[int, Field(ge=1, lt=2**63), BeforeValidator(_not_boolean)]
Moment = Annotated[str, AfterValidator(_in_utc)]
Sort = Annotated[Literal["asc", "desc"] | None, Field(description="By creation; newest first if left out")]
Since = Annotated[str | None, Field(description="Such as 2026-03-01T00:00:00.000Z")]


def refused(reason: str, message: str) -> ProviderError:
    """Fails the proposal, with nothing written."""
    return ProviderError(Fault.RECORD, message, reason=reason)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class Action(Strict):
    """The docstring is the description that agents and approvers read."""

    action: ClassVar[str]

    def body(self, *without: str) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True, exclude=set(without))


class Read(Action):
    """One GET. Fields that `path` names go into it, and the others become the query."""

    path: ClassVar[str]
    records: ClassVar[str | None] = None  # The key under which the reply lists them.
    ours: ClassVar[tuple[str, ...]] = ()  # Fields that Brevo is not sent.

    fields: list[str] | None = Field(None, description='Return only these, such as ["email", "attributes.CITY"]')

    def fetch(self, brevo: Brevo) -> dict[str, Any]:
        query = self.body("fields", *self.ours)
        path = re.sub(r"\{(\w+)\}", lambda named: segment(query.pop(named[1])), self.path)
        return dict(brevo.get(path, **query) or {})

    def skipped(self) -> int:
        """How many of the reply's records an earlier call has shown."""
        return 0

    def following(self, shown: int, was_cut: bool, received: int, total: int | None) -> dict[str, int] | None:
        """What to change in the input to read on, if there is more."""
        return None


class PagedRead(Read):
    limit: int = Field(50, ge=1, le=50)
    offset: int = Field(0, ge=0)

    def following(self, shown: int, was_cut: bool, received: int, total: int | None) -> dict[str, int] | None:
        has_more = self.offset + received < total if total is not None else received >= self.limit
        return {"offset": self.offset + shown} if shown and (was_cut or has_more) else None


class UnpagedRead(Read):
    """For an endpoint that has no offset. A reply that was cut at our cap is fetched again, and read further on."""

    ours = ("skip",)

    skip: int = Field(0, ge=0, description="Records of this reply to leave out; `next_input` sets it")

    def skipped(self) -> int:
        return self.skip

    def following(self, shown: int, was_cut: bool, received: int, total: int | None) -> dict[str, int] | None:
        return {"skip": self.skip + shown} if was_cut else None


@dataclass
class Preview:
    """What the approver sees beside the input. It is read live, and never stored."""

    headline: str | None = None  # Better than the summary, now that names and figures are known.
    facts: dict[str, object] = field(default_factory=dict)
    changes: list[tuple[str, object, object]] = field(default_factory=list)  # Field, before, after.
    envelope: dict[str, object] = field(default_factory=dict)  # A message's sender, subject and so on.
    html: str | None = None
    text: str | None = None
    warnings: list[str] = field(default_factory=list)
    content: object = None  # What the input points at. The decision binds its digest.


@dataclass(frozen=True)
class Attempt:
    step: int
    idempotency_key: str  # The same for every repeat of a write that is in doubt.
    in_doubt: bool
    erased: "ErasedPeople"
    forget: Callable[["Traces"], dict[str, Any]]  # Erases the stored inputs that name someone, and says how many.


class Write(Action):
    risk: ClassVar[Literal["low", "medium", "high"]]
    when_in_doubt: ClassVar[WhenInDoubt]
    only_withdraws: ClassVar[bool] = False  # It takes someone's data or consent away, and adds nothing.
    warning: ClassVar[str | None] = None

    @property
    def binds_content(self) -> bool:
        """Whether the input only points at what is sent. If so, `bound_content` equals the preview's `content`."""
        return False

    def bound_content(self, brevo: Brevo) -> object:
        return None

    def addresses(self) -> list[str]:
        """Those that this write would put into Brevo. For an erased one, policy is not enough."""
        return []

    @abstractmethod
    def summary(self) -> str:
        """One line for the approver."""

    def steps(self) -> int:
        """Each step makes one write. Progress is saved between them."""
        return 1

    @abstractmethod
    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        """Make this step's write, and return Brevo's answer."""

    def combined(self, responses: list[Any]) -> Any:
        """One answer from those of the steps that a call made."""
        return responses[-1]

    def preview(self, brevo: Brevo) -> Preview:
        return Preview()
