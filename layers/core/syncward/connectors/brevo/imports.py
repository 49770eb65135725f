"""Brevo's background import. It gives no result for a row, so only reading back shows what arrived."""

from collections.abc import Callable, Sequence
from typing import Any

from syncward.connectors.batches import send_in_halves
from syncward.connectors.brevo.client import Brevo, BrevoError, segment
from syncward.connectors.transport import encode
from syncward.core.clock import HOUR
from syncward.core.errors import Fault, ProviderError

MAX_BODY_BYTES = 8_000_000
RUNNING = ("queued", "in_process", "processing")
LONGEST_WAIT_SECONDS = 2 * HOUR

Row = dict[str, Any]


class Imports:
    def __init__(self, brevo: Brevo) -> None:
        self._brevo = brevo
        self._first_wait = 1.0

    def run(self, rows: Sequence[Row], list_id: str, on_job: Callable[[str], None], *, update: bool) -> None:
        """Return when the import has ended, however it ended. Without `update`, existing contacts are left alone."""
        for part, fits in send_in_halves(rows, lambda part: len(encode(part)) <= MAX_BODY_BYTES):
            job = self._start(part, list_id, update) if fits else None
            if job:
                on_job(job)
                self._wait_for_own(job)

    def wait_for_all(self, job: str | None) -> None:
        """Wait for that import and, since a reply with an id may have been lost, for any other that is running."""

        def any_running() -> bool:
            processes = self._brevo.get("/processes", limit=50, sort="desc").get("processes") or []
            if job and job not in (str(process["id"]) for process in processes):
                processes.append(self._process(job))
            imports = [process for process in processes if process.get("name") == "IMPORTUSER"]
            return any(process.get("status") in RUNNING for process in imports)

        self._poll(any_running, first_wait=0)

    def _start(self, rows: Sequence[Row], list_id: str, update: bool) -> str | None:
        body = {
            "jsonBody": rows,
            "listIds": [int(list_id)],
            "updateExistingContacts": update,
            "disableNotification": True,
        }
        try:
            # Never repeated: the second copy could run after a newer write.
            return str(self._brevo.send("POST", "/contacts/import", body, repeat=False)["processId"])
        except BrevoError as error:
            if error.fault is not Fault.RECORD:
                raise
            return None

    def _wait_for_own(self, job: str) -> None:
        waited = self._poll(lambda: self._process(job).get("status") in RUNNING, self._first_wait)
        # The next import will take about as long. Aiming a little short lets the wait shrink again.
        self._first_wait = min(15, max(1, waited * 0.9))

    def _process(self, job: str) -> dict[str, Any]:
        return self._brevo.find(f"/processes/{segment(job)}") or {}

    def _poll(self, is_running: Callable[[], bool], first_wait: float) -> float:
        """Polls come out of an allowance of 100 an hour, so they thin out quickly. Returns the seconds waited."""
        self._brevo.context.budget.sleep(first_wait)
        waited, wait = first_wait, 3.0
        while is_running():
            if waited >= LONGEST_WAIT_SECONDS:
                message = "An import has run in Brevo for two hours. Look at it there; the sync goes on once it ends."
                raise ProviderError(Fault.CONNECTION, message, reason="import_stuck")
            self._brevo.context.budget.sleep(wait)
            waited += wait
            wait = min(60, wait * 3)
        return waited
