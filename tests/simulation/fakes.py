"""A platform and a network on which every call may be delayed, refused, lost, or the caller's last."""

from contextlib import contextmanager

import httpx

from tests.simulation.internals import Conflict, MailError
from tests.simulation.promises import require_no_value


class Store:
    def __init__(self, faults, before_commit):
        self.rows = {}
        self._faults, self._before_commit = faults, before_commit

    def get(self, partition, key):
        return self._faults.store_call(lambda: self.rows.get(partition, {}).get(key), writes=False)

    def query(self, partition, *, after, limit, descending):
        def query():
            rows = self.rows.get(partition, {})
            keys = sorted(rows, reverse=descending)
            if after:
                keys = [key for key in keys if (key < after if descending else key > after)]
            return [rows[key] for key in keys[:limit]]

        return self._faults.store_call(query, writes=False)

    def commit(self, writes):
        def commit():
            for write in writes:
                if getattr(self.rows.get(write.partition, {}).get(write.key), "stamp", None) != write.expected:
                    raise Conflict
            self._before_commit(writes)
            for write in writes:
                rows = self.rows.setdefault(write.partition, {})
                if write.row:
                    rows[write.key] = write.row
                else:
                    del rows[write.key]

        self._faults.store_call(commit, writes=True)


class Blobs:
    def __init__(self, faults):
        self._blobs, self._faults = {}, faults

    def get(self, name):
        return self._faults.store_call(lambda: self._blobs.get(name), writes=False)

    def put(self, name, *parts):
        content = b"".join(parts)
        require_no_value(content, "a blob")
        self._faults.store_call(lambda: self._blobs.update({name: content}), writes=True)

    def names(self, folder):
        return self._faults.store_call(lambda: [name for name in self._blobs if name.startswith(folder)], writes=False)

    def purge(self, name):
        self.delete([name])

    def delete(self, names):
        self._faults.store_call(lambda: [self._blobs.pop(name, None) for name in names], writes=True)


class Queue:
    def __init__(self, faults, chance, deliver):
        self._faults, self._chance, self._deliver = faults, chance, deliver

    def send(self, job):
        faults = self._faults
        faults.interrupt()
        require_no_value(repr(job).encode(), "a job")
        if faults.strikes("job lost"):
            return
        for _ in range(2 if faults.strikes("job twice") else 1):
            self._deliver(job, self._chance.uniform(0, 300 if faults.strikes("job late") else 1))


class Mailer:
    def __init__(self, faults):
        self.subjects, self.texts, self._faults = [], [], faults

    def send(self, message):
        self._faults.interrupt()
        if self._faults.strikes("mail failure"):
            raise MailError("simulated")
        self.subjects.append(message["Subject"])
        self.texts.append(message.get_body(("plain",)).get_content())
        self._faults.interrupt()


class Secrets:
    def resolve(self, reference):
        return "sandbox-key"

    def digest_secret(self):
        return "simulation"


class Network:
    """A request arrives within its time-out or never. No client can guard against one that is held up for longer."""

    def __init__(self, faults, handle):
        self._faults, self._handle = faults, handle

    @contextmanager
    def stream(self, method, url, timeout, **parts):
        request = httpx.Request(method, url, **parts)
        response = self._answer(request, timeout)
        response.request = request
        yield response

    def _answer(self, request, timeout):
        method, faults = request.method, self._faults
        scale = 0.2 if method == "GET" else 1
        faults.interrupt(3 * scale, may_freeze=False)
        if faults.strikes("provider 429", scale):
            return httpx.Response(429, headers={"x-sib-ratelimit-reset": "1"})
        if faults.strikes("provider time-out", scale):
            faults.loop.sleep(timeout)
            raise httpx.ReadTimeout("simulated")
        fails = faults.strikes("provider 5xx", scale)
        if fails and faults.strikes("provider 5xx", 10):
            return httpx.Response(503)
        response = self._handle(request)
        if method != "GET":
            faults.after_provider_write()
        faults.interrupt(10 * scale)
        if faults.strikes("provider reply lost", scale):
            raise httpx.ReadTimeout("simulated")
        return httpx.Response(502) if fails else response  # It took effect, and says that it failed.
