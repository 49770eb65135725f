"""What a query says."""

from typing import Any, Literal, Self

from pydantic import model_validator

from syncward.core.errors import BadValue, suggest
from syncward.core.filters import Condition, Requirement, conditions_in
from syncward.core.models import Strict
from syncward.core.paths import value_at

PERIODS = {"year": 4, "month": 7, "day": 10}  # How much of an ISO date each keeps.
DOMAIN = ":domain"


def path_of(name: str) -> str:
    return name.removesuffix(DOMAIN)


def value_of(record: dict[str, Any], name: str) -> Any:
    """The value at a path. With `:domain` after it, the domain of the address that is there."""
    value = value_at(record, path_of(name))
    if not name.endswith(DOMAIN):
        return value
    return value.rpartition("@")[2].strip().lower() if isinstance(value, str) and "@" in value else None


def _keeps_zero(condition: Condition) -> bool:
    try:
        return condition.compile()(0)
    except BadValue:
        return False


class Aggregate(Strict):
    fn: Literal["count", "sum", "min", "max", "mean", "median", "count_distinct"]
    field: str | None = None

    @model_validator(mode="after")
    def _has_field(self) -> Self:
        if self.fn != "count" and not self.field:
            raise ValueError(f"{self.fn} needs a `field`")
        return self

    @property
    def column(self) -> str:
        return f"{self.fn}({self.field})" if self.field else self.fn


class Query(Strict):
    object: str
    filter: list[Requirement] = []
    fields: list[str] = []
    group: list[str] = []
    aggregates: list[Aggregate] = []
    having: list[Requirement] = []
    sort: list[str] = []
    limit: int = 100
    offset: int = 0
    select: bool = False

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.group and not self.aggregates:
            self.aggregates = [Aggregate(fn="count")]
        if self.aggregates and self.fields:
            raise ValueError("fields: cannot go with `group` or `aggregates`. Group by those fields instead")
        if self.having and not self.group:
            raise ValueError("having: tests groups, so it needs `group`. To test records, use `filter`")
        sorted_by = [name.removeprefix("-") for name in self.sort]
        if not self.aggregates:
            self.fields = list(dict.fromkeys([*self.fields, *sorted_by]))
        self._require_columns("sort", sorted_by)
        self._require_columns("having", [condition.field for condition in conditions_in(self.having)])
        if any(name.partition(":")[2] not in ("", "domain", *PERIODS) for name in self.group):
            raise ValueError("group: a date can be followed by :year, :month or :day only, and an address by :domain")
        return self

    def _require_columns(self, argument: str, names: list[str]) -> None:
        for name in names:
            if name not in self.columns:
                hint = suggest(name, self.columns) or f" The columns are {', '.join(self.columns)}."
                raise ValueError(f"{argument}: there is no column {name[:60]!r}.{hint}")

    @property
    def columns(self) -> list[str]:
        return [*self.group, *(aggregate.column for aggregate in self.aggregates)] or self.fields

    @property
    def streams(self) -> bool:
        """Whether its rows are handed over as they come, so that it can end before the records do."""
        return not (self.aggregates or self.sort or self.select)

    @property
    def asks_for_empty_groups(self) -> bool:
        """Whether `having` would keep a count of 0, as in "fewer than two orders"."""
        counts = [condition for condition in conditions_in(self.having) if condition.field == "count"]
        return any(condition.op in ("eq", "lt", "lte") and _keeps_zero(condition) for condition in counts)

    @property
    def plain_filter(self) -> list[Condition]:
        """The conditions that every match meets and that a provider could understand."""
        return [part for part in self.filter if isinstance(part, Condition) and not part.field.endswith(DOMAIN)]

    @property
    def paths(self) -> list[str]:
        """Every field that it reads."""
        names = [*self.fields, *(name.partition(":")[0] for name in self.group)]
        names += [condition.field for condition in conditions_in(self.filter)]
        names += [aggregate.field for aggregate in self.aggregates if aggregate.field]
        return list(dict.fromkeys(map(path_of, filter(None, names))))
