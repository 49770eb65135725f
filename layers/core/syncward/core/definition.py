"""What a sync is: written by the operator in the configuration, or proposed by an agent."""

from collections.abc import Sequence
from datetime import UTC, date, datetime
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    field_validator,
    model_validator,
)

from syncward.core.errors import BadValue
from syncward.core.filters import Condition, Requirement, Scalar, conditions_in
from syncward.core.models import Strict
from syncward.core.values import comparable, to_moment


def _checked_cron(expression: str) -> str:
    from cronsim import CronSim, CronSimError

    try:
        if len(expression.split()) != 5:
            raise CronSimError("five fields are needed")
        CronSim(expression, datetime(2000, 1, 1, tzinfo=UTC))
    except CronSimError as error:
        raise ValueError(f'is not a cron schedule such as "*/15 * * * *" ({error})') from None
    return expression


def _checked_zone(name: str) -> str:
    from zoneinfo import ZoneInfo

    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError('is not a time zone such as "Europe/Paris"') from None
    return name


def _checked_start(start: object) -> object:
    if start in ("beginning", "now"):
        return start
    try:
        return to_moment(start).isoformat()
    except BadValue:
        raise ValueError('must be "beginning", "now" or a time such as "2026-03-01T00:00:00Z"') from None


Cron = Annotated[str, AfterValidator(_checked_cron)]
Zone = Annotated[str, AfterValidator(_checked_zone)]
Start = Annotated[str, BeforeValidator(_checked_start)]
FieldType = Literal["text", "number", "boolean", "date", "datetime", "email", "phone", "list"]


class Side(BaseModel):
    """A sync's source or destination. The connector declares the other settings, and validates them."""

    model_config = ConfigDict(extra="allow", defer_build=True)

    connection: str

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, data: Any) -> Any:
        """An agent may pass null for each setting that it does not use."""
        if isinstance(data, dict):
            return {name: value for name, value in data.items() if value is not None}
        return data

    def setting(self, name: str) -> Any:
        return (self.model_extra or {}).get(name)


class FieldRule(Strict):
    """How one destination field gets its value. The steps run in the order of these settings."""

    source: str | list[str] | None = Field(None, alias="from", description="A source field, or several to join")
    value: Scalar | None = Field(None, description="A constant, instead of `from`")
    join: str = " "
    split: str | None = Field(None, min_length=1, description="Cut the text into a list at this separator")
    part: Literal["first", "rest", "last"] | None = Field(None, description="Keep this part of what was split")
    map: dict[str, Scalar] | None = Field(None, description="Replace these values; others pass as they are")
    default: Scalar | None = Field(None, description="Used when the value is blank")
    type: FieldType | None = Field(None, description="For a destination that declares no types")
    date_format: str | None = Field(None, description='Such as "%d/%m/%Y", or "serial" for a count of days')
    past: bool = Field(False, description="A year of two digits is never in the future, as for a birthday")
    decimal: Literal[".", ","] | None = None
    country: str | None = Field(
        None, pattern="^[A-Z]{2}$", description='For numbers with no plus; "ZZ" if they have their code'
    )
    clear: bool = Field(False, description="A blank erases the destination's value")
    write: Literal["always", "if_empty", "add"] = Field("always", description='"add" keeps the choices that it has')
    on_missing: Literal["keep", "clear"] = Field(
        "keep", description="Once the record has left the source or the filter"
    )
    on_invalid: Literal["fail", "drop"] = Field("fail", description="Fail the record, or drop the field and report it")

    @model_validator(mode="wrap")
    @classmethod
    def _accept_field_name(cls, data: Any, validate: Any) -> Any:
        return validate({"from": data} if isinstance(data, str) else data)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if bool(self.source) == (self.value is not None):
            raise ValueError("needs either `from` or `value`")
        if self.part and not self.split:
            raise ValueError("`part` needs `split`")
        if self.clear and self.write != "always":
            raise ValueError(f'`clear` erases values and `write = "{self.write}"` protects them; keep one')
        if self.on_missing == "clear" and self.write != "always":
            raise ValueError(f'`on_missing` would erase values that `write = "{self.write}"` protects; keep one')
        return self

    @property
    def sources(self) -> list[str]:
        return [self.source] if isinstance(self.source, str) else self.source or []


class ConsentRule(Strict):
    field: str
    subscribed: list[Scalar] = []
    withdrawn: list[Scalar] = []
    withdrawn_if_set: bool = Field(False, description="Any value but those subscribed is a withdrawal, such as a date")
    suppress: bool = Field(False, description="Store a withdrawn address that has no contact as a blocklisted one")

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if not (self.subscribed or self.suppress):
            raise ValueError("needs a value in `subscribed`, unless it has `suppress` for a source of opt-outs")
        if set(map(comparable, self.subscribed)) & set(map(comparable, self.withdrawn)):
            raise ValueError("a value cannot be in both `subscribed` and `withdrawn`")
        return self


class ListRule(Strict):
    """A list that subscribers are on for as long as their record passes its filter."""

    id: int = Field(gt=0)
    filter: list[Requirement] = Field([], max_length=50)


class GuardLimits(Strict):
    """How many removals, blocklistings or new addresses a day may bring before they wait for a person."""

    share: float = Field(0.1, ge=0, le=1, description="Of the sync's records")
    most: int = Field(1000, ge=0)
    floor: int = Field(10, ge=0, description="So many blocklistings or new addresses never wait")


class Reconciliation(Strict):
    schedule: Cron | None = None
    repair: bool = Field(False, description="Put back values that were edited at the destination")


class SyncDefinition(Strict):
    source: Side
    destination: Side
    key: str = Field("", description="The source field that identifies a record")
    consent: ConsentRule | None = Field(None, description='Contacts only: a rule, or "assume"')
    sms_consent: ConsentRule | None = Field(None, description="Contacts only: who may be sent SMS")
    fields: dict[str, FieldRule] = Field({}, max_length=200, description="Destination field: source field, or a rule")
    filter: list[Requirement] = Field([], max_length=50)
    schedule: Cron | None = Field(None, description='Cron, such as "0 3 * * *". Without it, it runs when asked')
    time_zone: Zone = "UTC"
    start: Start = "beginning"
    batch_size: int | None = Field(None, ge=1, le=10_000)
    lease_seconds: int = Field(900, ge=5, le=86_400)
    drift_tolerance: float = Field(0.02, ge=0, le=1)
    full_scan_hours: float = Field(24, gt=0)
    max_source_age_hours: float | None = Field(None, gt=0, description="The sync is stale if its source is older")
    on_failure: Literal["hold", "set_aside"] = "hold"
    on_missing: Literal["keep", "unlink", "delete"] = "keep"
    recreate: bool = Field(False, description="Create again a contact that someone deleted at the destination")
    guard: GuardLimits = Field(default_factory=GuardLimits, description="An agent may only tighten it")
    reconcile: Reconciliation = Field(default_factory=Reconciliation)
    _lists: Sequence[ListRule] = PrivateAttr(())

    @field_validator("consent", mode="before")
    @classmethod
    def _accept_assume(cls, consent: object) -> object:
        if consent == "assume":
            return {"field": "", "subscribed": ["assume"]}
        if isinstance(consent, str | date):
            raise ValueError('must be "assume", or a table with `field`, `subscribed` and `withdrawn`')
        return consent

    @property
    def lists(self) -> Sequence[ListRule]:
        """They are among the destination's settings, so they are known once its connector has read those."""
        return self._lists

    def with_lists(self, lists: Sequence[ListRule]) -> Self:
        definition = self.model_copy()
        definition._lists = lists
        return definition

    @property
    def conditions(self) -> list[Condition]:
        """Of the sync's filter, and of its lists'."""
        return conditions_in([*self.filter, *(part for rule in self.lists for part in rule.filter)])

    @property
    def cleared_when_missing(self) -> list[str]:
        return [name for name, rule in self.fields.items() if rule.on_missing == "clear"]

    @property
    def acts_on_missing(self) -> bool:
        return self.on_missing != "keep" or bool(self.cleared_when_missing)

    def written(self) -> dict[str, Any]:
        """The definition as its author would write it."""
        settings = self.model_dump(mode="json", exclude_defaults=True)
        for name, rule in settings.get("fields", {}).items():
            if list(rule) == ["from"] and isinstance(rule["from"], str):
                settings["fields"][name] = rule["from"]
        if self.consent and not self.consent.field:
            settings["consent"] = "assume"
        return settings
