"""The operator's configuration. No tool can change it."""

import re
import tomllib
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from syncward.core.definition import SyncDefinition, Zone
from syncward.core.errors import Refusal
from syncward.core.models import Email, Name, Strict, parse

LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")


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
    if not (parts.hostname and parts.scheme == "https") and not (
        parts.scheme == "http" and parts.hostname in LOOPBACK_HOSTS
    ):
        raise ValueError("must be an https:// address (http:// is for this machine only)")
    return url


SecretReference = Annotated[str, AfterValidator(_checked_reference)]
Url = Annotated[str, AfterValidator(_checked_url)]


class BrevoConnection(Strict):
    type: Literal["brevo"]
    api_key: SecretReference
    base_url: Url = "https://api.brevo.com/v3"
    auto_approve: list[str] = Field([], description="Actions that need no person")
    apply_on_approval: bool = Field(False, description="Send a write as soon as a person approves it")


class FilesConnection(Strict):
    type: Literal["files"]
    url: str = Field(description="A folder, relative to this file, or s3://bucket/prefix")


class PostgresConnection(Strict):
    type: Literal["postgres"]
    dsn: SecretReference
    time_zone: Zone = Field("UTC", description="The zone of columns that are `timestamp without time zone`")
    tables: list[str] | None = Field(None, description="If set, the only tables that an agent's sync may read")

    def offers(self, table: str) -> bool:
        """Whether an agent may read it. The catalogs hold roles, settings and other sessions' queries."""
        in_catalog = any(part.startswith("pg_") or part == "information_schema" for part in table.split("."))
        return not in_catalog and (self.tables is None or table in self.tables)


class ShopifyConnection(Strict):
    type: Literal["shopify"]
    url: Url = Field(description="Such as https://my-shop.myshopify.com")
    access_token: SecretReference | None = None
    client_id: str | None = None
    client_secret: SecretReference | None = None

    @model_validator(mode="after")
    def _one_credential(self) -> Self:
        if bool(self.access_token) == bool(self.client_id and self.client_secret):
            raise ValueError("needs either `access_token`, or `client_id` and `client_secret`")
        return self


class HttpConnection(Strict):
    type: Literal["http"]
    url: Url
    headers: dict[str, SecretReference] = {}


Connection = BrevoConnection | FilesConnection | PostgresConnection | ShopifyConnection | HttpConnection


class MailSettings(Strict):
    sender: Email = "syncward@localhost.localdomain"
    smtp_host: str | None = None
    smtp_port: int = Field(587, ge=1, le=65535, description="465 means TLS from the start; any other, STARTTLS")
    smtp_user: str | None = None
    smtp_password: SecretReference | None = None

    @model_validator(mode="after")
    def _whole_login(self) -> Self:
        if bool(self.smtp_user) != bool(self.smtp_password):
            raise ValueError("needs both `smtp_user` and `smtp_password`, or neither")
        return self


class OAuthSettings(Strict):
    issuer: Url
    audience: str | None = Field(None, description="The endpoint's own address if unset")
    scope_prefix: str = Field("", description='What the issuer puts before each scope, such as "syncward/"')


class Config(Strict):
    approvers: list[Email] = []
    operators: list[Email] = Field([], description="Who hears of failing syncs; the approvers if unset")
    public_url: Url | None = Field(None, description="Where agents and approvers reach Syncward")
    result_bytes: int = Field(24_000, ge=8_000, le=1_000_000, description="The cap on a tool's result")
    mail: MailSettings = Field(default_factory=MailSettings)
    oauth: OAuthSettings | None = None
    connections: dict[Name, Annotated[Connection, Field(discriminator="type")]] = {}
    syncs: dict[Name, SyncDefinition] = {}


def parse_config(content: bytes, origin: str) -> Config:
    try:
        return parse(Config, tomllib.loads(content.decode("utf-8-sig")))
    except UnicodeDecodeError:
        problem = "it is not UTF-8 text. Save it as UTF-8."
    except tomllib.TOMLDecodeError as error:
        problem = f"it is not valid TOML: {error}."
    except Refusal as refusal:
        # pydantic puts a connection's type into the path, where the file has none.
        problem = re.sub(r"(connections\.[\w-]+)\.(brevo|files|postgres|shopify|http)\b", r"\1", refusal.message)
    raise Refusal("invalid_config", f"{origin}: {problem}")


def config_schema() -> dict[str, Any]:
    """A JSON Schema for editors. It adds the short spellings, which the models accept before they validate."""
    schema = Config.model_json_schema()
    definitions = schema["$defs"]
    definitions["FieldRule"] = {"anyOf": [{"type": "string"}, definitions["FieldRule"]]}
    definitions["ConsentRule"] = {"anyOf": [{"const": "assume"}, definitions["ConsentRule"]]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema | {"title": "Syncward's configuration"}
