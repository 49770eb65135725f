"""Real processes on the embedded store: killed, raced, and out of disk or memory."""

import gzip
import resource
import threading
import time
from collections import Counter

import orjson
import pytest

from syncward.core.clock import SystemClock
from tests.support.world import SMS

BATCH = 5


@pytest.fixture
def shop(shop):
    shop.edit(shop.config, 'key = "Customer ID"', f'key = "Customer ID"\nbatch_size = {BATCH}')
    return shop


def kill_at_write(shop, number, *arguments):
    """The write takes effect, and the process dies before it hears so."""
    arrived, killed = threading.Event(), threading.Event()

    def handle(request):
        response = shop.brevo.handle(request)
        if request.method != "GET" and len(shop.brevo.writes) == number:
            arrived.set()
            killed.wait()
        return response

    shop.on_request = handle
    process = shop.start(*arguments)
    assert arrived.wait(60)
    process.kill()
    process.communicate()
    killed.set()
    shop.on_request = shop.brevo.handle


@pytest.fixture
def later(monkeypatch):
    """Moves this process's clock past a dead one's lease or claim."""
    return lambda: monkeypatch.setattr(SystemClock, "now", lambda clock: time.time() + 1000)


def times_sent(shop):
    return Counter(write.body["email"] for write in shop.brevo.writes if write.status != 429)


@pytest.mark.parametrize("work", ["run", "plan"])
def test_after_a_kill_at_most_one_batch_is_sent_again_and_nothing_is_lost(shop, later, work):
    command = ("run", "customers")
    if work == "plan":
        plan_id = shop.call("syncs_dryRun", sync="customers")["plan_id"]
        command = ("call", "syncs_apply", orjson.dumps({"plan_id": plan_id}).decode())
    kill_at_write(shop, 12, *command)
    refused = shop.syncward(*command)
    assert (refused.code, "lease_held" in refused.out + refused.err, len(shop.brevo.contacts)) == (1, True, 12)
    later()
    assert shop.syncward(*command).code == 0
    assert len(shop.brevo.contacts) == 34 and sum(times_sent(shop).values()) <= 34 + BATCH
    if work == "plan":
        assert shop.call("plans_get", plan_id=plan_id)["result"]["counts"]["insert"] == 34


def test_a_send_whose_process_was_killed_is_not_sent_again(shop, later):
    proposal_id = shop.call("brevo_propose", action="sms.send", input=SMS)["proposal_id"]
    assert shop.approve(proposal_id).status_code == 200
    kill_at_write(shop, 1, "call", "brevo_apply")
    assert shop.call("brevo_apply")["stopped"]["reason"] == "claimed"
    later()
    assert (shop.call("brevo_apply")["stopped"]["status"], len(shop.brevo.sms)) == ("unknown", 1)


def test_four_runs_at_once_on_a_new_state_folder_send_each_record_once(shop):
    processes = [shop.start("run", "customers") for _ in range(4)]
    endings = [(process.communicate()[1], process.returncode) for process in processes]
    assert all(code == 0 or "lease_held" in errors for errors, code in endings), endings
    assert list(times_sent(shop).values()) == [1] * 34


def limited(kind, most):
    return {"preexec_fn": lambda: resource.setrlimit(kind, (most, most))}


def test_a_full_disk_stops_the_run_with_its_cause_and_loses_nothing(shop, later):
    assert shop.syncward("run", "customers", "--limit", "1").code == 3
    limit = limited(resource.RLIMIT_FSIZE, 1)  # No file may grow, as on a disk that has no room.
    process = shop.start("run", "customers", **limit)
    errors = process.communicate()[1]
    assert (process.returncode, "store_unavailable" in errors, "Traceback" in errors) == (1, True, False), errors
    assert len(shop.brevo.contacts) == 1
    later()
    assert (shop.syncward("run", "customers").code, list(times_sent(shop).values())) == (0, [1] * 34)


@pytest.mark.parametrize("filling", [b"x", b" " * 99 + b"\n"], ids=["one line", "blank lines"])
def test_a_small_file_that_unpacks_into_gigabytes_is_refused_within_a_cap_on_memory_and_time(shop, filling):
    shop.edit(shop.config, "customers.csv", "customers.csv.gz")
    start = gzip.compress(shop.export.read_bytes())
    shop.export.with_suffix(".csv.gz").write_bytes(start + gzip.compress(filling * (10**7 // len(filling))) * 300)

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (300 * 2**20, 300 * 2**20))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    process = shop.start("run", "customers", preexec_fn=cap)
    assert ("too_large" in process.communicate()[1], process.returncode) == (True, 1)
