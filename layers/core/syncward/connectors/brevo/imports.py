"""Brevo's background import, used only to create contacts."""

from collections.abc import Callable
from typing import Any

from syncward.connectors.brevo.client import Brevo, BrevoError, segment
from syncward.connectors.transport import encode
from syncward.core.clock import HOUR
from syncward.core.errors import Fault, ProviderError

MOST_BODY_BYTES = 8_000_000
RUNNING = ("queued", "in_process", "processing")
LONGEST_WAIT_SECONDS = 2 * HOUR


def import_contacts(
    brevo: Brevo, rows: list[dict[str, Any]], list_id: int | None, on_job: Callable[[str], None]
) -> None:
    """Return when the import has ended, however it ended: only reading back shows what arrived."""
    if len(rows) > 1 and len(encode(rows)) > MOST_BODY_BYTES:
        import_contacts(brevo, rows[: len(rows) // 2], list_id, on_job)
        import_contacts(brevo, rows[len(rows) // 2 :], list_id, on_job)
        return
    # Existing contacts are left alone, so an import that runs late cannot overwrite a newer value.
    body = {"jsonBody": rows, "listIds": [list_id], "updateExistingContacts": False, "disableNotification": True}
    try:
        job = str(brevo.send("POST", "/contacts/import", body, repeat=False)["processId"])
    except BrevoError as error:
        if error.fault is Fault.RECORD:
            return
        raise
    on_job(job)
    _poll(brevo, lambda: (brevo.find(f"/processes/{segment(job)}") or {}).get("status") in RUNNING, first_wait=1)


def wait_for_imports(brevo: Brevo, job: str | None) -> None:
    """Wait for that import and, since a reply with an id may have been lost, for any other that is running."""

    def any_running() -> bool:
        processes = brevo.get("/processes", limit=50, sort="desc").get("processes") or []
        if job and job not in (str(process["id"]) for process in processes):
            processes.append(brevo.find(f"/processes/{segment(job)}") or {})
        return any(process.get("name") == "IMPORTUSER" and process.get("status") in RUNNING for process in processes)

    _poll(brevo, any_running, first_wait=0)


def _poll(brevo: Brevo, is_running: Callable[[], bool], first_wait: float) -> None:
    """Polls come out of an allowance of 100 an hour, so they thin out quickly."""
    waited, wait = 0.0, first_wait
    while waited < LONGEST_WAIT_SECONDS:
        brevo.context.budget.sleep(wait)
        if not is_running():
            return
        waited, wait = waited + wait, min(60, max(2, wait * 3))
    message = "An import has been running in Brevo for two hours. Look at it there; the sync goes on once it ends."
    raise ProviderError(Fault.CONNECTION, message, reason="import_stuck")
