"""Syncward on one machine: a configuration file and a state folder."""

from collections.abc import Callable
from pathlib import Path

from syncward.config import Config
from syncward.core.clock import SystemClock
from syncward.core.errors import Refusal
from syncward.platform.local.folder import FolderBlobs, LocalSecrets, Outbox, disk_errors, write_once
from syncward.platform.local.queue import MemoryQueue
from syncward.platform.local.sqlite import SqliteStore
from syncward.platform.ports import Platform
from syncward.services import Services
from syncward.wiring.configuration import checked_config

DEFAULT_PORT = 8787


def read_config_file(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        advice = "Name your configuration with --config, or write one with `syncward init`."
        raise Refusal("invalid_config", f"{path} cannot be read: {error.strerror}. {advice}") from None


class LocalInstallation:
    """The configuration is read for every call, so that a removed approver is removed at once."""

    def __init__(
        self, config_file: Path | None, state: Path, adjust: Callable[[Config], Config] = lambda config: config
    ) -> None:
        self.state = state
        self.queue = MemoryQueue()
        self._config_file = config_file
        self._adjust = adjust
        self.read_config()  # Before anything is written.
        secrets, database, clock = LocalSecrets(state / "digest-secret"), state / "records.db", SystemClock()
        with disk_errors(state):
            if database.exists() and not (state / "digest-secret").exists():
                message = f"{state / 'digest-secret'} is missing, and the records are no use without it. Restore it."
                raise Refusal("store_unavailable", message)
            if not database.exists():
                write_once(state / ".gitignore", b"*\n")
                secrets.digest_secret()
            served = (state / "url").read_text() if (state / "url").exists() else ""
        self.platform = Platform(
            store=SqliteStore(database, clock),
            blobs=FolderBlobs(state / "blobs"),
            queue=self.queue,
            mailer=Outbox(state / "outbox"),
            secrets=secrets,
            url=served or f"http://127.0.0.1:{DEFAULT_PORT}",
            folder=config_file.absolute().parent if config_file else None,
            clock=clock,
        )

    def read_config(self) -> Config:
        if not self._config_file:
            return Config()
        return self._adjust(checked_config(read_config_file(self._config_file), str(self._config_file)))

    def services(self) -> Services:
        return Services(self.platform, self.read_config())

    def announce(self, url: str) -> None:
        """Leave the server's address for other processes, whose mail links to it."""
        self.platform.url = url
        with disk_errors(self.state):
            (self.state / "url").write_text(url)
