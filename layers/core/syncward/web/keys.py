"""Bearer keys. Only a hash is stored, so the store can confirm a key and never give one away."""

import hashlib
from dataclasses import dataclass

import orjson

from syncward.core.callers import Caller
from syncward.core.clock import iso
from syncward.core.errors import Refusal
from syncward.platform.ports import Platform
from syncward.records.activity import Activity, activity_id
from syncward.records.monitoring import last_config
from syncward.records.table import FORMAT, Table, require_known_format

PREFIX = "sw_"
ACCESS_TOKEN_PREFIX = "swa_"  # Of the built-in OAuth server.
ID_LENGTH = 12
_FOLDER = "keys"


@dataclass(frozen=True)
class Key:
    id: str
    caller: Caller
    created_at: str


def fingerprint(key: str) -> str:
    """A key is 256 random bits, so a fast hash is as safe as a slow one."""
    return hashlib.sha256(key.encode()).hexdigest()


def create_key(platform: Platform, caller: Caller, by: str = "cli") -> str:
    key = PREFIX + platform.random_hex(32)
    _log(platform, by, "created", fingerprint(key)[:ID_LENGTH], caller)  # First, so that no key exists unlogged.
    stored = {"format": FORMAT, "caller": caller.to_json(), "created_at": iso(platform.clock.now())}
    platform.blobs.put(f"{_FOLDER}/{fingerprint(key)}", orjson.dumps(stored))
    return key


def find_key(platform: Platform, key: str) -> Key | None:
    return _read(platform, f"{_FOLDER}/{fingerprint(key)}")


def list_keys(platform: Platform) -> list[Key]:
    keys = filter(None, (_read(platform, name) for name in platform.blobs.names(_FOLDER)))
    return sorted(keys, key=lambda key: key.created_at)


def revoke_key(platform: Platform, key_id: str, by: str = "cli") -> None:
    names = [name for name in platform.blobs.names(_FOLDER) if _id_of(name) == key_id]
    if not names:
        raise Refusal("not_found", "There is no key with that id. `syncward keys list` shows them.")
    key = _read(platform, names[0])
    platform.blobs.delete(names)  # First, so that a key can be ended while the store is down.
    if key:
        _log(platform, by, "revoked", key_id, key.caller)


def activity_of_key(key_id: str, caller: Caller, by: str, what: str, at: float) -> Activity:
    """The log's entry about a key or a grant, without the configuration's digest."""
    entry = Activity(key=activity_id(at, key_id, what == "revoked"), at=at, by=by, kind="key", what=what)
    entry.subject = key_id
    entry.action = f"{caller.owner}: {', '.join(caller.permissions)}"
    return entry


def _log(platform: Platform, by: str, what: str, key_id: str, caller: Caller) -> None:
    table, entry = Table(platform), activity_of_key(key_id, caller, by, what, platform.clock.now())
    entry.config = last_config(table)
    table.save(entry)


def _id_of(name: str) -> str:
    return name.removeprefix(f"{_FOLDER}/")[:ID_LENGTH]


def _read(platform: Platform, name: str) -> Key | None:
    if not (content := platform.blobs.get(name)):
        return None
    stored = orjson.loads(content)
    require_known_format(stored.get("format"), "key")
    return Key(_id_of(name), Caller.from_json(stored["caller"]), stored["created_at"])
