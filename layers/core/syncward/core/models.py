"""The base for everything that people and agents write: settings, tool arguments and action inputs."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    StringConstraints,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic.fields import FieldInfo

from syncward.core.errors import BadValue, Refusal, suggest
from syncward.core.values import to_email

M = TypeVar("M", bound=BaseModel)

MAX_PROBLEMS_SHOWN = 5
LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")

_UNION_MEMBER = re.compile(r"str|bool|int|float|(list|dict|literal)\[.*\]")
# In place of the messages in which pydantic speaks of its own workings.
_ADVICE = {
    "missing": "is required; add it",
    "model_type": "Input should be a table or object",
}


@dataclass(frozen=True)
class _Blanks:
    """Which of the `null` and `""` in an agent's input stand for a field that was left out."""

    # The model in which no blank is a value. In any other, one that the field can hold is.
    meaningless_in: type[BaseModel] | None

    def without(self, model: type[BaseModel], data: dict[str, Any]) -> dict[str, Any]:
        kept = dict(data)
        for name, field in model.model_fields.items():
            key = field.alias or name
            if field.is_required() or key not in data or data[key] not in (None, ""):
                continue
            if model is self.meaningless_in or not _can_hold(field, data[key]):
                del kept[key]
        return kept


def _can_hold(field: FieldInfo, value: object) -> bool:
    try:
        TypeAdapter(field.rebuild_annotation()).validate_python(value)
    except ValidationError:
        return False
    return True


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

    @model_validator(mode="before")
    @classmethod
    def _leave_out_blanks(cls, data: Any, info: ValidationInfo) -> Any:
        if isinstance(data, dict) and isinstance(info.context, _Blanks):
            return info.context.without(cls, data)
        return data


def _checked_email(text: str) -> str:
    try:
        return to_email(text)
    except BadValue:
        raise ValueError("must be an email address, such as mira@example.com") from None


def _checked_reference(reference: str) -> str:
    if not re.fullmatch(r"(env|secret):[A-Za-z0-9_.-]+", reference):
        raise ValueError('must name where the secret is kept, as "env:NAME" or "secret:NAME", and never hold it')
    return reference


def _checked_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        plain = "@" not in parts.netloc and parts.port != 0 and url.isprintable()
    except ValueError:  # Its text would quote the address, password and all.
        plain = False
    if not plain:
        raise ValueError("must be a plain address, without a user name or password")
    is_secure = parts.scheme == "https" and parts.hostname
    is_local = parts.scheme == "http" and parts.hostname in LOOPBACK_HOSTS
    if not (is_secure or is_local):
        raise ValueError("must be an https:// address (http:// is for this machine only)")
    return url


SecretReference = Annotated[str, AfterValidator(_checked_reference)]
Url = Annotated[str, AfterValidator(_checked_url)]
Email = Annotated[str, AfterValidator(_checked_email)]
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$")]


def parse(model: type[M], data: object, *, where: str = "", code: str = "invalid_input") -> M:
    """Validate, or refuse with each wrong field's path. The wrong values themselves are not repeated."""
    return _parse(model, data, where, code, None)


def parse_arguments(model: type[M], data: object, *, where: str = "") -> M:
    """For a tool's or a read's arguments. Many clients send `null` or `""` for each one that they do not use."""
    return _parse(model, data, where, "invalid_input", _Blanks(meaningless_in=model))


def parse_change(model: type[M], data: object, *, where: str = "") -> M:
    """For a write or a definition from an agent. Blank text may clear something, so a field that takes it keeps it."""
    return _parse(model, data, where, "invalid_input", _Blanks(meaningless_in=None))


def _parse(model: type[M], data: object, where: str, code: str, blanks: _Blanks | None) -> M:
    try:
        return model.model_validate(data, context=blanks)
    except ValidationError as error:
        problems: dict[str, list[str]] = {}
        for problem in error.errors(include_input=False):
            place = list(map(str, problem["loc"]))
            text = _ADVICE.get(problem["type"]) or problem["msg"].removeprefix("Value error, ")
            # pydantic reports a union once per member, each under a name that the input does not have.
            while place[1:] and (place[-1] == "[key]" or _is_union_member(place[-1], problem["type"])):
                if place.pop() == "[key]":
                    text = f"is not a valid name. {text}"
            path = ".".join(part[:60] for part in (where, *place) if part)
            problems.setdefault(path, []).append(text)
        shown = [_sentence(path, texts) for path, texts in problems.items()][:MAX_PROBLEMS_SHOWN]
        raise Refusal(code, " ".join(shown)) from None


def _is_union_member(name: str, problem_type: str) -> bool:
    return problem_type != "missing" and bool(_UNION_MEMBER.fullmatch(name))


def _sentence(path: str, texts: list[str]) -> str:
    others = [text.removeprefix("Input should be ") for text in texts[1:] if text != texts[0]]
    text = ", or ".join([texts[0], *dict.fromkeys(others)])
    if not text.endswith((".", "?")):
        text += "."
    return f"{path}: {text}" if path else text
