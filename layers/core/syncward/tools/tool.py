"""What a tool is: an input model, an output model, one function, and what it may do."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Any, Generic, Literal, TypeVar

import orjson
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from syncward.core.callers import Caller, Permission
from syncward.core.clock import Budget
from syncward.core.models import Strict
from syncward.services import Services
from syncward.tools.needs import Needs


def _parsed_if_text(value: object) -> object:
    """Some clients send an object or a list as a string of JSON."""
    try:
        return orjson.loads(value) if isinstance(value, str) else value
    except orjson.JSONDecodeError:
        raise ValueError("is text that is not valid JSON; pass an object or a list") from None


FromJson = BeforeValidator(_parsed_if_text)
Object = Annotated[dict[str, Any], FromJson]
Id = Annotated[str, Field(min_length=1, max_length=200)]
Reason = Annotated[str | None, Field(max_length=2000, description="Why; shown to the approver")]


class Shown(BaseModel):
    model_config = ConfigDict(defer_build=True)


class Result(Shown):
    truncated: bool = False
    next: str = Field(description="What to do next")


@dataclass(frozen=True)
class Call:
    services: Services
    caller: Caller
    budget: Budget


_ONLY_READS = Needs()

In = TypeVar("In", bound=Strict)
Out = TypeVar("Out", bound=Result)


@dataclass(frozen=True)
class Tool(Generic[In, Out]):
    """The function's docstring is the description that agents read."""

    input: type[In]
    output: type[Out]
    run: Callable[[Call, In], Out]
    _: KW_ONLY
    permission: Permission  # What a caller's key must have. A tool for `admin` is not listed.
    # What it may change: nothing, only Syncward's own records, or a provider's data.
    changes: Literal["nothing", "records", "provider"]
    example: dict[str, Any]  # The arguments of its sample in events/, which a test runs.
    needs: Needs | None = _ONLY_READS  # None if its function and role are written by hand.
    destructive: bool = False  # A tool that changes a provider's data counts as destructive without this.
    reaches_provider: bool = False
    idempotent: bool = True
    when_cut: str = "Ask for less at a time to see the rest."
