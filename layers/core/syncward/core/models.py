"""The base for everything that people and agents write: settings, tool arguments and action inputs."""

import re
from typing import Annotated, Any, TypeVar
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, StringConstraints, ValidationError, model_validator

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
    try:
        return model.model_validate(data)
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
