"""What a query says."""

from typing import Literal, Self

from pydantic import model_validator

from syncward.core.errors import suggest
from syncward.core.filters import Condition
from syncward.core.models import Strict

PERIODS = {"year": 4, "month": 7, "day": 10}  # How much of an ISO date each keeps.


class Aggregate(Strict):
    fn: Literal["count", "sum", "min", "max", "mean"]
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
    filter: list[Condition] = []
    fields: list[str] = []
    group: list[str] = []
    aggregates: list[Aggregate] = []
    sort: list[str] = []
    limit: int = 100

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.group and not self.aggregates:
            self.aggregates = [Aggregate(fn="count")]
        if self.aggregates and self.fields:
            raise ValueError("fields: cannot go with `group` or `aggregates`. Group by those fields instead")
        if not self.aggregates:
            sorted_by = [name.removeprefix("-") for name in self.sort]
            self.fields = list(dict.fromkeys([*self.fields, *sorted_by]))
        for name in [name.removeprefix("-") for name in self.sort]:
            if name not in self.columns:
                hint = suggest(name, self.columns) or f" The columns are {', '.join(self.columns)}."
                raise ValueError(f"sort: there is no column {name[:60]!r}.{hint}")
        if any(name.partition(":")[2] not in ("", *PERIODS) for name in self.group):
            raise ValueError("group: a date can be followed by :year, :month or :day only")
        return self

    @property
    def columns(self) -> list[str]:
        return [*self.group, *(aggregate.column for aggregate in self.aggregates)] or self.fields

    @property
    def paths(self) -> list[str]:
        """Every field that it reads."""
        grouped = (name.partition(":")[0] for name in self.group)
        others = (part.field for part in (*self.filter, *self.aggregates) if isinstance(part, Condition | Aggregate))
        return list(dict.fromkeys(filter(None, (*self.fields, *grouped, *others))))
