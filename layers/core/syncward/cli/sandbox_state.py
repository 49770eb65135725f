"""A state folder that belongs to a sandbox. Whatever opens it writes to the simulators, and mails the outbox."""

import os
from functools import partial
from pathlib import Path

import orjson

from syncward.cli.console import say
from syncward.cli.paths import DEFAULT_CONFIG
from syncward.config import Config
from syncward.core.errors import Refusal
from syncward.core.mail_settings import MailSettings
from syncward.wiring.local import LocalInstallation

SANDBOX_KEY = "sandbox-key"
_KEY_VARIABLE = "SYNCWARD_SANDBOX_KEY"


def sandbox_marker(state: Path) -> Path:
    return state / "sandbox.json"


def sample_folder(state: Path) -> Path:
    """Beside the state folder, which never holds a customer's values, even made-up ones."""
    return state.absolute().with_name(f"{state.absolute().name}-sandbox")


def uses_sample(config: Path) -> bool:
    return config == DEFAULT_CONFIG and not config.exists()


def open_sandbox(config: Path, state: Path, urls: dict[str, str] | None = None) -> LocalInstallation:
    if urls is None:
        urls = orjson.loads(sandbox_marker(state).read_bytes())["urls"]
        say(
            f"{state} belongs to a sandbox, so providers are simulated, and answer only while `syncward serve "
            "--sandbox` runs. For real ones, delete that folder or use another --state.",
            stderr=True,
        )
    os.environ[_KEY_VARIABLE] = SANDBOX_KEY
    config = sample_folder(state) / "syncward.toml" if uses_sample(config) else config
    return LocalInstallation(config, state, partial(_redirected, urls or {}))


def _redirected(urls: dict[str, str], config: Config) -> Config:
    key = f"env:{_KEY_VARIABLE}"
    changes: dict[str, dict[str, object]] = {
        "brevo": {"base_url": f"{urls['brevo']}/v3", "api_key": key},
        "shopify": {"url": urls.get("shopify"), "access_token": key, "client_id": None, "client_secret": None},
        "http": {"url": urls["http"], "headers": {}},
    }
    for name, found in config.connections.items():
        if found.is_writable() and found.type not in changes:
            message = f"connections.{name}: the sandbox cannot simulate {found.title}, so its writes would be real."
            raise Refusal("invalid_config", f"{message} Use a configuration without it.")
    connections = {name: found.model_copy(update=changes.get(found.type)) for name, found in config.connections.items()}
    kept_here: dict[str, object] = {"mail": MailSettings(), "alert_webhook": None, "public_url": None}
    return config.model_copy(update=kept_here | {"connections": connections})
