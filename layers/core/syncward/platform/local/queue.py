"""Jobs in memory. If the process dies with some, the scheduler finds their work again in the records."""

import threading

from syncward.platform.ports import Job


class MemoryQueue:
    def __init__(self) -> None:
        self._jobs: list[Job] = []
        self._arrived = threading.Condition()

    def send(self, job: Job) -> None:
        with self._arrived:
            if job not in self._jobs:
                self._jobs.append(job)
                self._arrived.notify()

    def take(self, wait_seconds: float = 0) -> Job | None:
        with self._arrived:
            self._arrived.wait_for(lambda: self._jobs, wait_seconds)
            return self._jobs.pop(0) if self._jobs else None
