"""Whole processes, timed in turn, from one PostgreSQL table to one sink."""

import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import Any

import httpx
import orjson
import psycopg

from benchmarks.contenders import FIELDS, Contender, Timing, install_peers
from benchmarks.figure import Figure
from syncward.sandbox.server import serve
from tests.support.postgres import postgres_server

Run = tuple[str, str]  # The work, and who did it.

ROWS = 100_000
SLOW_SINK_SECONDS = 0.05
_TABLE = """
DROP TABLE IF EXISTS customers;
CREATE TABLE customers AS SELECT
    n::bigint AS id, 'customer' || n || '@example.com' AS email, 'First' || n % 977 AS first_name,
    'Last' || n % 9973 AS last_name, '+336' || lpad(n::text, 8, '0') AS phone, 'Town' || n % 211 AS city,
    (n % 50000 / 100.0)::float8 AS total_spent, n % 23 AS total_orders,
    now() - interval '30 days' + n * interval '1 second' AS updated_at
FROM generate_series(1, {rows}) n;
ALTER TABLE customers ADD PRIMARY KEY (id);
CREATE INDEX ON customers (updated_at, id);
ANALYZE customers
"""
# What happens to the table before each run, and which rows must then reach the sink.
WORK = {
    "first load": ("SELECT 1", "true"),
    "nothing changed": ("SELECT 1", "false"),
    "1% changed": (
        "UPDATE customers SET city = 'Moved', updated_at = clock_timestamp() WHERE id % 100 = 0",
        "city = 'Moved'",
    ),
    "all touched": ("UPDATE customers SET updated_at = clock_timestamp()", None),
}


class Bench:
    def __init__(self, contenders: list[Contender], database: psycopg.Connection[Any], bodies: list[bytes]) -> None:
        self.contenders = {contender.name: contender for contender in contenders}
        self.database = database
        self._bodies = bodies

    def received(self) -> list[tuple[Any, ...]]:
        records = [tuple(map(record.get, FIELDS)) for body in self._bodies for record in orjson.loads(body)["records"]]
        self._bodies.clear()
        return sorted(records)

    def rows(self, condition: str) -> list[tuple[Any, ...]]:
        return self.database.execute(
            f"SELECT {', '.join(FIELDS)} FROM customers WHERE {condition} ORDER BY id"
        ).fetchall()

    def fill(self, rows: int) -> None:
        self.database.execute(_TABLE.format(rows=rows))
        self.database.execute("VACUUM FREEZE customers")  # Or the first to read it would pay for that.
        for contender in self.contenders.values():
            contender.reset()


@contextmanager
def bench(names: tuple[str, ...] = ("syncward", "drt", "dlt", "floor"), latency: float = 0) -> Iterator[Bench]:
    bodies: list[bytes] = []

    def sink(request: httpx.Request) -> httpx.Response:
        bodies.append(request.content)  # Read later, so that the sink costs nobody time.
        time.sleep(latency)
        return httpx.Response(204)

    with (
        tempfile.TemporaryDirectory() as folder,
        postgres_server(autovacuum="off") as dsn,
        psycopg.connect(dsn, autocommit=True) as database,
        serve(sink) as url,
    ):
        yield Bench([Contender(name, Path(folder), dsn, url + "/") for name in names], database, bodies)


def measure(rounds: int) -> tuple[dict[Run, float], dict[Run, float], dict[Run, int]]:
    install_peers()
    timings: dict[Run, list[Timing]] = defaultdict(list)
    sent: dict[Run, int] = {}
    with bench() as at:
        for turn in range(rounds):
            at.fill(ROWS)
            for work, (change, expected) in WORK.items():
                at.database.execute(change)
                at.database.execute("VACUUM customers")
                names = [name for name in at.contenders if name != "floor" or work == "first load"]
                for name in names[turn % len(names) :] + names[: turn % len(names)]:
                    timings[work, name].append(at.contenders[name].run())
                    received = at.received()
                    assert not expected or received == at.rows(expected), f"{name} sent other records in {work!r}"
                    sent[work, name] = len(received)
        for _ in range(min(rounds, 3)):
            _measure_a_million(at, timings)
    _measure_a_slow_sink(min(rounds, 3), timings)
    seconds = {key: median(timing.seconds for timing in found) for key, found in timings.items()}
    megabytes = {key: median(timing.megabytes for timing in found) for key, found in timings.items()}
    return seconds, megabytes, sent


def _measure_a_slow_sink(rounds: int, timings: dict[Run, list[Timing]]) -> None:
    with bench(("syncward", "drt", "dlt"), latency=SLOW_SINK_SECONDS) as at:
        for _ in range(rounds):
            at.fill(ROWS)
            for name, contender in at.contenders.items():
                timings["slow sink", name].append(contender.run())
                assert at.received() == at.rows("true"), f"{name} sent other records to the slow sink"


def _measure_a_million(at: Bench, timings: dict[Run, list[Timing]]) -> None:
    syncward = at.contenders["syncward"]
    at.fill(10 * ROWS)
    timings["a million", "syncward"].append(syncward.run())
    assert at.received() == at.rows("true")
    at.database.execute("UPDATE customers SET city = 'Moved', updated_at = clock_timestamp() WHERE id % 100 = 0")
    timings["dry run", "syncward"].append(syncward.run("call", "syncs_dryRun", '{"sync": "customers"}'))
    assert '"update": 10000' in syncward.output


def report(rounds: int) -> list[Figure]:
    seconds, megabytes, sent = measure(rounds)
    for work in (*WORK, "slow sink", "a million", "dry run"):
        found = [
            f"{name} {seconds[key]:.2f} s, {megabytes[key]:.0f} MB"
            for key in seconds
            if key[0] == work
            for name in key[1:]
        ]
        print(f"  {work}: {'; '.join(sorted(found))}")

    def against_faster_peer(work: str) -> float:
        return min(seconds[work, "drt"], seconds[work, "dlt"]) / seconds[work, "syncward"]

    load = ("first load", "syncward")
    leaner = min(megabytes["first load", "drt"], megabytes["first load", "dlt"])
    peers_sent = f"drt {sent['all touched', 'drt']:,}, dlt {sent['all touched', 'dlt']:,}"
    return [
        ("First load, times as fast as the faster peer", against_faster_peer("first load"), ">=", 3),
        ("First load, times the floor's time", seconds[load] / seconds["first load", "floor"], None, None),
        ("1% changed, times as fast as the faster peer", against_faster_peer("1% changed"), ">=", 1.5),
        ("Nothing changed, times as fast as the faster peer", against_faster_peer("nothing changed"), ">=", 1.5),
        ("First load with 50 ms at the sink, likewise", against_faster_peer("slow sink"), ">=", 1),
        (f"Records sent when every row is touched ({peers_sent})", sent["all touched", "syncward"], "<=", 0),
        ("Peak memory, times the leaner peer's", megabytes[load] / leaner, "<=", 1),
        ("A million records, times the time of 100,000", seconds["a million", "syncward"] / seconds[load], "<=", 12),
        ("A million records, peak MB", megabytes["a million", "syncward"], "<=", 250),
        (
            "Dry run against a million, times drt's first load",
            seconds["dry run", "syncward"] / seconds["first load", "drt"],
            "<=",
            1,
        ),
    ]
