"""The base for everything that people and agents write: settings, tool arguments and action inputs."""

from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints, ValidationError, model_validator

from syncward.core.errors import BadValue, Refusal, suggest
from syncward.core.values import to_email

M = TypeVar("M", bound=BaseModel)

MOST_PROBLEMS_SHOWN = 5


class Strict(BaseModel):
    """Refuses an undeclared field, and offers the nearest declared one."""

    # Validators are built on first use, so a cold start pays only for the models that it needs.
    model_config = ConfigDict(extra="forbid", defer_build=True, serialize_by_alias=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_undeclared(cls, data: Any) -> Any:
        if isinstance(data, dict):
            declared = [field.alias or name for name, field in cls.model_fields.items()]
            for name in data:
                if name not in declared:
                    hint = suggest(str(name), declared) or f" Allowed: {', '.join(declared) or 'nothing'}."
                    raise ValueError(f"{str(name)[:60]!r} is not allowed here.{hint}")
        return data


def _checked_email(text: str) -> str:
    try:
        return to_email(text)
    except BadValue:
        raise ValueError("must be an email address, such as mira@example.com") from None


Email = Annotated[str, AfterValidator(_checked_email)]
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")]


def parse(model: type[M], data: object, *, where: str = "", code: str = "invalid_input") -> M:
    """Validate, or refuse with each wrong field's path. The wrong values themselves are not repeated."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problems = []
        for problem in error.errors(include_input=False)[:MOST_PROBLEMS_SHOWN]:
            path = ".".join(str(part)[:60] for part in (where, *problem["loc"]) if part != "")
            text = problem["msg"].removeprefix("Value error, ")
            if problem["type"] == "missing":
                text = "is required; add it"
            problems.append(f"{path}: {text}" if path else text)
        raise Refusal(code, " ".join(text if text[-1] in ".?" else f"{text}." for text in problems)) from None
