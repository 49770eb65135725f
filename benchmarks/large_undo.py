"""An undo of 100,000 contacts by real processes, two of which are killed. Brevo is simulated, with no rate limit."""

import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx

from benchmarks.figure import Figure
from syncward.sandbox.brevo import BrevoSimulator
from syncward.sandbox.server import serve
from tests.support.command import Shop

CONTACTS = 100_000
CONFIGURATION = """
approvers = ["ops@shop.example"]
connections.brevo = {{ type = "brevo", api_key = "env:BREVO_API_KEY", base_url = "{url}/v3", undo_days = 7 }}
connections.exports = {{ type = "files", url = "exports" }}

[syncs.customers]
source = {{ connection = "exports", path = "customers.csv" }}
destination = {{ connection = "brevo", object = "contacts", list_id = 2 }}
key = "id"
consent = "assume"
fields = {{ email = "Email", FIRSTNAME = "Wrong", CITY = "City" }}
"""


def report(rounds: int, contacts: int = CONTACTS) -> list[Figure]:
    os.environ["BREVO_API_KEY"] = "sandbox-key"
    brevo = BrevoSimulator(rate_limits=False)

    def handle(request: httpx.Request) -> httpx.Response:
        response = brevo.handle(request)
        response.headers.update({"x-sib-ratelimit-limit": "99", "x-sib-ratelimit-reset": "1"})
        return response

    with tempfile.TemporaryDirectory() as folder, serve(handle) as url:
        shop = Shop(Path(folder), brevo, url)
        expected = _fill(shop, contacts)
        run_id = re.findall(r"run_\w{23}", shop.syncward("run", "customers").out)[0]
        for number in range(0, contacts, 100):  # These are not to go back.
            brevo.edit_contact(f"person{number}@example.com", FIRSTNAME="Edited since")
            expected[f"person{number}@example.com"]["FIRSTNAME"] = "Edited since"
        shop.approve(shop.syncward("undo", run_id, "--json").json["proposal_id"])
        began = time.monotonic()
        for _ in range(2):
            _kill_during_an_import(shop, run_id)
        finished = subprocess.run(
            [sys.executable, "-m", "syncward", "undo", run_id],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
        assert finished.returncode == 0, finished
    found = {contact.email: contact.attributes for contact in brevo.contacts.values() if contact.list_ids == {2}}
    wrong = sum(found.get(address) != values for address, values in expected.items()) + len(brevo.contacts) - contacts
    return [
        (f"Contacts that are not as they should be after an undo of {contacts:,} and two kills", wrong, "<=", 0),
        ("Seconds for it, with two waits of a minute for a lapsed claim", time.monotonic() - began, None, None),
    ]


def _fill(shop: Shop, contacts: int) -> dict[str, dict[str, str]]:
    """Returns each contact's values."""
    shop.config.write_text(CONFIGURATION.format(url=shop.brevo_url))
    shop.export.parent.mkdir()
    rows = [f"{number},person{number}@example.com,Wrong,Lyon" for number in range(contacts)]
    shop.export.write_text("\n".join(["id,Email,Wrong,City", *rows, ""]))
    values = {
        f"person{number}@example.com": {"FIRSTNAME": f"Typed{number}", "CITY": "Lyon"} for number in range(contacts)
    }
    for address, attributes in values.items():
        shop.brevo.add_contact(address, attributes, [2])
    return values


def _kill_during_an_import(shop: Shop, run_id: str) -> None:
    imports = len(shop.brevo.processes)
    with shop.start("undo", run_id, stdin=subprocess.DEVNULL) as process:
        while len(shop.brevo.processes) < imports + 2:
            assert process.poll() is None, process.communicate()
            time.sleep(0.01)
        process.kill()
