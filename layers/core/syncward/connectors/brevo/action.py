"""How an action is declared: its input model, and what to do with that input."""

import re
from abc import abstractmethod
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from pydantic import Field

from syncward.connectors.brevo.client import Brevo, segment
from syncward.core.models import Strict

WhenInDoubt = Literal["repeat", "repeat_with_key", "ask"]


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


@dataclass
class Preview:
    """What the approver sees beside the input. It is read live, and never stored."""

    facts: dict[str, object] = field(default_factory=dict)
    changes: list[tuple[str, object, object]] = field(default_factory=list)  # Field, before, after.
    html: str | None = None
    warnings: list[str] = field(default_factory=list)
    content: object = None  # What the input points at. The decision binds its digest.


@dataclass(frozen=True)
class Attempt:
    step: int
    idempotency_key: str  # The same for every repeat of a write that is in doubt.
    in_doubt: bool


class Write(Action):
    risk: ClassVar[Literal["low", "medium", "high"]]
    when_in_doubt: ClassVar[WhenInDoubt]
    binds_content: ClassVar[bool] = False

    @abstractmethod
    def summary(self) -> str:
        """One line for the approver."""

    def steps(self) -> int:
        """Each step makes one write. Progress is saved between them."""
        return 1

    @abstractmethod
    def send(self, brevo: Brevo, attempt: Attempt) -> Any:
        """Make this step's write, and return Brevo's answer."""

    def preview(self, brevo: Brevo) -> Preview:
        return Preview()
