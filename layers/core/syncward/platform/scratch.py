"""A platform that reads another's records and keeps its own writes in memory, to try work out."""

from collections.abc import Sequence
from dataclasses import replace

from syncward.platform.ports import Blobs, Bytes, Job, Platform
from syncward.platform.store import Row, Store, Write


def scratch_copy(platform: Platform) -> Platform:
    return replace(platform, store=_ScratchStore(platform.store), blobs=_ScratchBlobs(platform.blobs), queue=_NoQueue())


class _ScratchStore:
    """It has one writer, so it checks no condition. Queries see only the real rows."""

    def __init__(self, real: Store) -> None:
        self._real = real
        self._written: dict[tuple[str, str], Row | None] = {}

    def get(self, partition: str, key: str) -> Row | None:
        return self._written[partition, key] if (partition, key) in self._written else self._real.get(partition, key)

    def query(self, partition: str, *, after: str | None, limit: int, descending: bool) -> list[Row]:
        return self._real.query(partition, after=after, limit=limit, descending=descending)

    def commit(self, writes: Sequence[Write]) -> None:
        self._written |= {(write.partition, write.key): write.row for write in writes}


class _ScratchBlobs:
    def __init__(self, real: Blobs) -> None:
        self._real = real
        self._written: dict[str, bytes] = {}

    def get(self, name: str) -> bytes | None:
        return self._written.get(name) or self._real.get(name)

    def put(self, name: str, *parts: Bytes) -> None:
        self._written[name] = b"".join(parts)

    def names(self, folder: str) -> list[str]:
        return []

    def delete(self, names: Sequence[str]) -> None:
        pass

    def purge(self, name: str) -> None:
        pass


class _NoQueue:
    def send(self, job: Job) -> None:
        pass
