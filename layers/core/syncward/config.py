"""The operator's configuration. No tool can change it."""

import re
import tomllib
from hashlib import sha256
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SerializeAsAny, model_validator

from syncward.connectors.connector import Connector
from syncward.connectors.registry import connector_types, find_connector
from syncward.core.definition import SyncDefinition, Zone
from syncward.core.errors import Refusal, suggest
from syncward.core.mail_settings import MailSettings
from syncward.core.models import LOOPBACK_HOSTS, Email, Name, SecretReference, Strict, Url, parse


def _connector_for(settings: object) -> Connector:
    """A connection's `type` says whose model validates the rest of it."""
    if isinstance(settings, Connector):
        return settings
    if not isinstance(settings, dict):
        raise ValueError("Input should be a table or object")
    if "type" not in settings:
        raise ValueError("needs a `type`; add it")
    name = str(settings["type"])
    connector = find_connector(name)
    if not connector:
        known = connector_types()
        hint = suggest(name, known) or f" Install its package, or use one of: {', '.join(known)}."
        raise ValueError(f"there is no connector of type {name[:40]!r}.{hint}")
    return connector.model_validate(settings)


Connection = Annotated[SerializeAsAny[Connector], BeforeValidator(_connector_for)]


def _checked_origin(text: str) -> str:
    """In the form that a browser sends, since origins are compared as text."""
    origin = text.lower().removesuffix("/")
    if not re.fullmatch(r"[a-z][a-z0-9+.-]*://([a-z0-9_.-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?", origin):
        raise ValueError('must be an origin such as "https://agent.shop.example", with no path and no wildcard')
    if origin.startswith("https://"):
        return origin.removesuffix(":443")
    if origin.startswith("http://"):
        return origin.removesuffix(":80")
    return origin


Origin = Annotated[str, AfterValidator(_checked_origin)]


def _checked_document(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme != "https" or parts.path in ("", "/") or "#" in url or {".", ".."} & {*parts.path.split("/")}:
        raise ValueError(
            'must be the whole https:// address of one document, such as "https://app.example/client.json"'
        )
    return url


class OAuthSettings(Strict):
    built_in: bool = Field(False, description="Let approvers connect agents by signing in to Syncward itself")
    client_documents: list[Annotated[Url, AfterValidator(_checked_document)]] = Field(
        [], description="Client metadata documents to accept, beside those of Claude, ChatGPT and VS Code"
    )
    issuer: Url | None = Field(None, description="An outside OpenID Connect issuer")
    audience: str | None = Field(None, description="The endpoint's own address if unset")
    scope_prefix: str = Field("", description='What the issuer puts before each scope, such as "syncward/"')

    @model_validator(mode="after")
    def _has_an_issuer(self) -> Self:
        if not self.issuer and "built_in" not in self.model_fields_set:
            raise ValueError("needs `built_in = true`, an `issuer`, or both")
        return self


class Config(Strict):
    approvers: list[Email] = []
    require_passkey: bool = Field(False, description="A decision needs a passkey, and not only the mailed link")
    operators: list[Email] = Field([], description="Who hears of failing syncs; the approvers if unset")
    alert_webhook: SecretReference | None = Field(None, description="Names a Slack-style address that hears it too")
    public_url: Url | None = Field(None, description="Where agents and approvers reach Syncward")
    allowed_origins: list[Origin] = Field([], description="Beside the server's own, claude.ai and chatgpt.com")
    time_zone: Zone | None = Field(None, description="For the pages. If unset, that of the syncs where they agree")
    result_bytes: int = Field(24_000, ge=8_000, le=1_000_000, description="The cap on a tool's result")
    mail: MailSettings = Field(default_factory=MailSettings)
    oauth: OAuthSettings | None = None
    connections: dict[Name, Connection] = {}
    syncs: dict[Name, SyncDefinition] = {}

    @model_validator(mode="after")
    def _serves_oauth_at_the_root(self) -> Self:
        if self.has_built_in_oauth and urlsplit(self.public_url or "").path.strip("/"):
            raise ValueError("`oauth.built_in` needs a `public_url` with no path, since clients look at the root")
        return self

    @model_validator(mode="after")
    def _has_a_name_for_passkeys(self) -> Self:
        host = urlsplit(self.public_url or "").hostname or ""
        is_address = ":" in host or host.replace(".", "").isdecimal()
        if self.require_passkey and is_address and host not in LOOPBACK_HOSTS:
            raise ValueError("`require_passkey` needs a host name in `public_url`, since browsers refuse an IP address")
        return self

    @property
    def has_built_in_oauth(self) -> bool:
        return self.oauth is not None and self.oauth.built_in

    def approver_named(self, email: str) -> str | None:
        """As the configuration spells it."""
        return next((one for one in self.approvers if one.lower() == email.strip().lower()), None)

    @property
    def zone(self) -> str:
        zones = {self.time_zone} if self.time_zone else {sync.time_zone for sync in self.syncs.values()} - {"UTC"}
        return zones.pop() if len(zones) == 1 else "UTC"

    @property
    def digest(self) -> str:
        """Of the settings, so that neither a comment in the file nor a new default changes it."""
        return sha256(self.model_dump_json(exclude_defaults=True).encode()).hexdigest()[:12]

    @property
    def people(self) -> list[str]:
        """All for whom the pages open."""
        return list(dict.fromkeys([*self.approvers, *self.operators]))


def parse_config(content: bytes, origin: str) -> Config:
    try:
        return parse(Config, tomllib.loads(content.decode("utf-8-sig")))
    except UnicodeDecodeError:
        problem = "it is not UTF-8 text. Save it as UTF-8."
    except tomllib.TOMLDecodeError as error:
        problem = f"it is not valid TOML: {error}."
    except Refusal as refusal:
        problem = refusal.message
    raise Refusal("invalid_config", f"{origin}: {problem}")


def alert_settings(content: bytes) -> Config:
    """Only whom to tell and how, from a configuration that may be wrong elsewhere. Empty if those are wrong too."""
    try:
        settings = tomllib.loads(content.decode("utf-8-sig"))
        wanted = ("approvers", "operators", "alert_webhook", "mail")
        return parse(Config, {name: settings[name] for name in wanted if name in settings})
    except (UnicodeDecodeError, tomllib.TOMLDecodeError, Refusal):
        return Config()
