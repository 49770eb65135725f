"""A platform and a provider on which every call may be delayed, refused, lost, or the caller's last."""

from collections import Counter

import httpx

from syncward.core.errors import StoreUnavailable
from syncward.platform.ports import MailError
from syncward.platform.store import Conflict
from tests.simulation.loom import Crash

RATES = {
    "crash": 0.004,
    "pause": 0.003,
    "store outage": 0.02,  # Throttling and transaction conflicts reach the product as this.
    "store reply lost": 0.02,
    "store down": 0.001,
    "provider 429": 0.03,
    "provider 5xx": 0.03,
    "provider time-out": 0.03,
    "provider reply lost": 0.06,
    "job lost": 0.1,
    "job late": 0.2,
    "job twice": 0.2,
    "mail failure": 0.3,
}


class Faults:
    """Each seed has its own mix: some faults are off, and some come far more often."""

    def __init__(self, loom, chance):
        self.loom, self._chance = loom, chance
        self.rates = {name: rate * chance.choice((0, 1, 1, 3)) for name, rate in RATES.items()}
        self.struck = Counter()
        self._down_until = 0

    def strikes(self, fault, scale=1):
        process = self.loom.current
        if struck := process.faulty and self._chance.random() < self.rates.get(fault, 0) * scale:
            self.struck[fault] += 1
        return struck

    def stop(self):
        self.rates, self._down_until = {}, 0

    def turn(self, scale=1, may_pause=True):
        """Let others run. The process may be paused past its lease here, or die."""
        paused = may_pause and self.strikes("pause", scale)
        self.loom.sleep(self._chance.uniform(50, 900) if paused else self._chance.uniform(0.001, 0.05))
        if self.strikes("crash", scale):
            self.loom.current.crashed = True
            raise Crash

    def store_call(self, call, *, writes):
        self.turn()
        if self.strikes("store down"):
            self._down_until = self.loom.time + self._chance.uniform(1, 90)
        if (self.loom.time < self._down_until and self.loom.current.faulty) or self.strikes(
            "store outage", 1 if writes else 0.2
        ):
            raise StoreUnavailable("simulated")
        result = call()
        if writes:
            self.turn()
            if self.strikes("store reply lost"):
                raise StoreUnavailable("simulated")
        return result


class Store:
    def __init__(self, faults, checks):
        self.rows = {}
        self._faults, self._checks = faults, checks

    def get(self, partition, key):
        return self._faults.store_call(lambda: self.rows.get(partition, {}).get(key), writes=False)

    def query(self, partition, *, after, limit, descending):
        def query():
            rows = self.rows.get(partition, {})
            keys = [
                key
                for key in sorted(rows, reverse=descending)
                if not after or ((key < after) == descending and key != after)
            ]
            return [rows[key] for key in keys[:limit]]

        return self._faults.store_call(query, writes=False)

    def commit(self, writes):
        def commit():
            for write in writes:
                if getattr(self.rows.get(write.partition, {}).get(write.key), "stamp", None) != write.expected:
                    raise Conflict
            self._checks.before_commit(writes)
            for write in writes:
                rows = self.rows.setdefault(write.partition, {})
                rows.update({write.key: write.row}) if write.row else rows.pop(write.key)

        self._faults.store_call(commit, writes=True)


class Blobs:
    def __init__(self, faults, checks):
        self._blobs, self._faults, self._checks = {}, faults, checks

    def get(self, name):
        return self._faults.store_call(lambda: self._blobs.get(name), writes=False)

    def put(self, name, *parts):
        content = b"".join(parts)
        self._checks.holds_no_value(content, "a blob")
        self._faults.store_call(lambda: self._blobs.update({name: content}), writes=True)

    def names(self, folder):
        return self._faults.store_call(lambda: [name for name in self._blobs if name.startswith(folder)], writes=False)

    def delete(self, names):
        self._faults.store_call(lambda: [self._blobs.pop(name, None) for name in names], writes=True)


class Queue:
    def __init__(self, faults, checks, chance, deliver):
        self._faults, self._checks, self._chance, self._deliver = faults, checks, chance, deliver

    def send(self, job):
        faults = self._faults
        faults.turn()
        self._checks.holds_no_value(repr(job).encode(), "a job")
        for _ in range(0 if faults.strikes("job lost") else 1 + faults.strikes("job twice")):
            self._deliver(job, self._chance.uniform(0, 300 if faults.strikes("job late") else 1))


class Mailer:
    def __init__(self, faults):
        self.texts, self._faults = [], faults

    def send(self, message):
        self._faults.turn()
        if self._faults.strikes("mail failure"):
            raise MailError("simulated")
        self.texts.append(message.get_body(("plain",)).get_content())
        self._faults.turn()


class Secrets:
    def resolve(self, reference):
        return "sandbox-key"

    def digest_secret(self):
        return "simulation"


class Network:
    """A request arrives within its time-out or never. No client can guard against one that is held up for longer."""

    def __init__(self, faults, checks, brevo):
        self._faults, self._checks, self._brevo = faults, checks, brevo

    def request(self, method, url, timeout, **parts):
        request, faults = httpx.Request(method, url, **parts), self._faults
        scale = 0.2 if method == "GET" else 1
        faults.turn(3 * scale, may_pause=False)
        if faults.strikes("provider 429", scale):
            return httpx.Response(429, headers={"x-sib-ratelimit-reset": "1"})
        if faults.strikes("provider time-out", scale):
            faults.loom.sleep(timeout)
            raise httpx.ReadTimeout("simulated")
        fails = faults.strikes("provider 5xx", scale)
        if fails and faults.strikes("provider 5xx", 10):
            return httpx.Response(503)
        self._checks.before_request(request)
        response = self._brevo.handle(request)
        self._checks.after_request(request, response)
        faults.turn(10 * scale)
        if faults.strikes("provider reply lost", scale):
            raise httpx.ReadTimeout("simulated")
        return httpx.Response(502) if fails else response  # It took effect, and says that it failed.
