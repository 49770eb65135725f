"""The reads and writes that an agent may ask of a connection. Each is an input model with a few methods."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Protocol

from pydantic import Field

from syncward.core.models import Strict

WhenInDoubt = Literal["repeat", "repeat_with_key", "ask"]
# What stood for an id on a chain's page, by the action that has since created it and the id itself.
StandIns = Mapping[tuple[str, object], object]


class Action(Strict):
    """The docstring is the description that agents and approvers read. `client` is the connector's `client()`."""

    action: ClassVar[str]


class ReadAction(Action):
    records: ClassVar[str | None] = None  # The key under which the reply lists them, if it is a list.

    fields: list[str] | None = Field(None, description='Return only these, such as ["email", "attributes.CITY"]')

    @abstractmethod
    def fetch(self, client: Any) -> dict[str, Any]:
        """Make one request, and return the provider's answer."""

    def skipped(self) -> int:
        """How many of the reply's records an earlier call has shown."""
        return 0

    def next_input(self, reply: dict[str, Any], shown: int, was_cut: bool) -> dict[str, Any] | None:
        """What to change in the input to read on, if there is more.

        `reply` is all that `fetch` gave. After the skipped records, the agent was shown `shown` of them.
        If `was_cut`, the others did not fit, and the provider's own cursor would pass over them.
        """
        return None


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
    people: int | None = None  # How many it mails or puts on a list, at most.

    @property
    def will_fail(self) -> bool:
        """A warning of a write that cannot work as things stand uses these words."""
        return any("will fail" in warning for warning in self.warnings)


@dataclass(frozen=True)
class Brief:
    """A write in a few lines, with names in place of ids. It is true before the write and after it."""

    title: str
    lines: Sequence[str] | None = None  # What tells it from others of its kind. With None, its input is shown.


@dataclass(frozen=True)
class Traces:
    """What a stored input could name a person by, beside their address."""

    phones: tuple[str, ...] = ()
    # A bare number or word is taken for the person only in these fields: each field's name, with their id.
    ids: Mapping[str, object] = field(default_factory=dict)
    contact_id: str | None = None  # As `Found.id` gives it. A sync may know the person by nothing else.


class Erasures(Protocol):
    """What a write may know of erased people, and how an action that erases one tells Syncward."""

    def had_opted_out(self, address: str) -> bool: ...

    def record(self, address: str) -> None: ...

    def record_opt_out(self, address: str) -> None: ...

    def remember(self, traces: Traces) -> None:
        """Keep keyed digests of the phones and ids. Call it before deleting the contact that they came from."""

    def contact_outcome(self) -> str | None:
        """What an earlier call of this erasure passed to `record_contact_outcome`."""

    def record_contact_outcome(self, outcome: str) -> None: ...

    def erase_inputs(self, address: str) -> dict[str, Any]:
        """Take the person out of the stored inputs, and return a receipt. After OutOfTime, a repeat goes on."""


@dataclass(frozen=True)
class Attempt:
    step: int
    idempotency_key: str  # The same for every repeat of a write that is in doubt.
    in_doubt: bool  # An earlier try may have reached the provider.
    erasures: Erasures


class WriteAction(Action):
    risk: ClassVar[Literal["low", "medium", "high"]]
    gist: ClassVar[str | None] = None  # For a mail's subject, such as "send an SMS". It names nobody.
    where_to_look: ClassVar[str | None] = None  # Where a person can see whether it arrived.
    # After a lost reply: repeat it, repeat it under the same idempotency key, or ask a person.
    # "repeat_with_key" needs a provider that honours a key for ten minutes, since repeats go on for that long.
    when_in_doubt: ClassVar[WhenInDoubt]
    only_withdraws: ClassVar[bool] = False  # It takes someone's data or consent away, and adds nothing.
    # Its fields that list people. An erasure takes one person out of these, and the write goes on for the others.
    people_lists: ClassVar[tuple[str, ...]] = ()
    warning: ClassVar[str | None] = None
    binds_audience: ClassVar[bool] = False  # `audience` may not grow far past the preview's `people`.
    # It changes who is on a list. The page of a later send then calls `foresee`, with only a selection's `people`.
    changes_audiences: ClassVar[bool] = False
    stands_alone: ClassVar[bool] = False  # It cannot be a step of a chain.
    # If it creates something, the fields of a chain's later steps that may take the id: "name", or "action.name".
    id_goes_in: ClassVar[tuple[str, ...]] = ()
    id_type: ClassVar[type[int] | type[str]] = int

    @abstractmethod
    def summary(self) -> str:
        """One line for the approver."""

    @abstractmethod
    def send(self, client: Any, attempt: Attempt) -> Any:
        """Make this step's write, and return the provider's answer."""

    def preview(self, client: Any) -> Preview:
        return Preview()

    def show_message(self, client: Any) -> Preview:
        """Only the message that it sends or stores, for the page of a write that has ended."""
        return Preview()

    def counts_in(self, response: Any) -> Mapping[str, int]:
        """What one step did, such as {"added": 0, "not_found": 2}. `response` is None if it was already done."""
        return {}

    def sightings(self, client: Any, since: float) -> list[str] | None:
        """After a lost reply, a line for each thing at the provider that may be this write. None if it cannot look."""
        return None

    def who_gets_it(self) -> list[str]:
        """Who would get it twice if it were repeated, spelt one way."""
        return self.addresses()

    def addresses(self) -> list[str]:
        """Those that this write would put into the provider. For an erased one, policy is not enough."""
        return []

    @property
    def binds_content(self) -> bool:
        """Whether the input only points at what is sent. If so, `bound_content` equals the preview's `content`."""
        return False

    def bound_content(self, client: Any) -> object:
        return None

    def audience(self, client: Any) -> int | None:
        """How many it would mail now. It is asked only with `binds_audience`."""
        return None

    def steps(self) -> int:
        """Each step makes one write. Progress is saved between them."""
        return 1

    def combined(self, responses: list[Any]) -> Any:
        """One answer from those of the steps that a call made."""
        return responses[-1]

    def starts(self) -> str | None:
        """What it sets going that another action `stops`."""
        return None

    def stops(self) -> str | None:
        """A short name such as "campaign-7". It then waits behind no other write, and cancels those that start it."""
        return None

    def deleted_list(self) -> str | None:
        """As a destination's `mailing_list` would give it, so that the page can warn of a sync that fills it."""
        return None

    # The rest matters only in a chain.

    def created_id(self, response: Any) -> int | str | None:
        return response.get("id") if isinstance(response, dict) else None

    def foresee(self, client: Any, preview: Preview, new_id: object) -> Any:
        """A client for the previews of later steps, which answers as if this one had been carried out."""
        return client

    def new_fields(self) -> list[str]:
        """Those that it adds to the account's contacts, which a later bulk edit may then fill."""
        return []

    def comparable(self, content: object, stand_ins: StandIns) -> object:
        """Bound content in a form that is the same whether it was foreseen or read from the provider."""
        return content
