"""Jobs that are too large for one call or one slice. Each is a whole process, under a cap on its memory."""

import json
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import psycopg

from benchmarks.contenders import PROGRAMS
from benchmarks.figure import Figure
from syncward.sandbox.server import serve
from tests.support.postgres import postgres_server

CAP_MEGABYTES = 1024  # The smallest of a stack's functions has this.
LONG_FILE_ROWS = 4_000_000
WIDE_ROWS = 2000
CELL_CHARACTERS = 90_000  # A wide row has two such cells.
WINDOW = 10_000

_CONFIGURATION = """
[connections]
exports = {{ type = "files", url = "." }}
db = {{ type = "postgres", dsn = "env:SHOP_DSN" }}
hook = {{ type = "http", url = "{sink_url}" }}

[syncs.large]
source = {source}
destination = {{ connection = "hook" }}
key = "id"
fields = {{ id = "id", first = "first", second = "second" }}
batch_size = 1000
"""
_FILE = '{ connection = "exports", path = "large.csv" }'
_TABLE = '{ connection = "db", table = "large" }'


class Ran(NamedTuple):
    seconds: float
    megabytes: float
    result: dict[str, Any]


def report(rounds: int) -> Iterator[Figure]:
    """Each job is run once, whatever the rounds: its targets are bounds, and not ratios."""
    for job in (wide_rows_in_a_file, wide_rows_in_a_table, one_deleted_customer, refused_rows, long_file):
        yield from job()


def long_file() -> Iterator[Figure]:
    with _project(_FILE) as folder:
        with (folder / "large.csv").open("w") as file:
            file.write("id,first,second\n")
            keys = (number * 7919 % 10_000_019 for number in range(LONG_FILE_ROWS))  # In no order.
            file.writelines(f"{key},customer{key}@example.com,Town{key % 211}\n" for key in keys)
        at_the_top = _syncward(folder, "call", "syncs_dryRun", '{"sync": "large"}')
        load = _syncward(folder, "run", "large", "--json", "--limit", str(LONG_FILE_ROWS - WINDOW))
        at_the_end = _syncward(folder, "call", "syncs_dryRun", '{"sync": "large"}')
    planned = at_the_end.result["counts"]["insert"]
    yield "4,000,000 rows: seconds to load all but the last 10,000", load.seconds, None, None
    yield "4,000,000 rows: peak MB of that load", load.megabytes, "<=", 600
    yield "4,000,000 rows: seconds for a dry run at the top", at_the_top.seconds, None, None
    yield "4,000,000 rows: seconds for a dry run at the end", at_the_end.seconds, "<=", 10
    yield "4,000,000 rows: records in its plan", planned, ">=", WINDOW
    yield "4,000,000 rows: peak MB of that dry run", at_the_end.megabytes, "<=", 500


def wide_rows_in_a_file() -> Iterator[Figure]:
    with _project(_FILE) as folder:
        with (folder / "large.csv").open("w") as file:
            file.write("id,first,second\n")
            file.writelines(f"{key},{'a' * CELL_CHARACTERS},{'b' * CELL_CHARACTERS}\n" for key in range(WIDE_ROWS))
        yield from _wide_rows("a file", folder)


def wide_rows_in_a_table() -> Iterator[Figure]:
    with postgres_server() as dsn, psycopg.connect(dsn, autocommit=True) as database, _project(_TABLE) as folder:
        database.execute("CREATE TABLE large (id int PRIMARY KEY, first text, second text)")
        cells = f"repeat('a', {CELL_CHARACTERS}), repeat('b', {CELL_CHARACTERS})"
        database.execute(f"INSERT INTO large SELECT id, {cells} FROM generate_series(1, {WIDE_ROWS}) id")
        yield from _wide_rows("PostgreSQL", folder, dsn)


def one_deleted_customer() -> Iterator[Figure]:
    ran = _sliced("one_deleted_customer")
    what = "60,000 Shopify customers, one deleted"
    yield f"{what}: slices until it is unlinked", ran.result["slices"], "<=", 10
    yield f"{what}: requests, times those of an uncut run", ran.result["requests"] / ran.result["uncut"], "<=", 2
    yield f"{what}: peak MB, with both simulators", ran.megabytes, "<=", 700


def refused_rows() -> Iterator[Figure]:
    ran = _sliced("refused_rows")
    what = "15,000 refused rows, a new export before each slice"
    yield f"{what}: slices until the last row's withdrawal arrives", ran.result["slices"], "<=", 3
    yield f"{what}: requests to Brevo until then", ran.result["requests"], None, None
    yield f"{what}: peak MB, with the simulator", ran.megabytes, "<=", 300


def _wide_rows(source: str, folder: Path, dsn: str = "") -> Iterator[Figure]:
    planned = _syncward(folder, "call", "syncs_dryRun", '{"sync": "large"}', dsn=dsn)
    ran = _syncward(folder, "run", "large", "--json", dsn=dsn)
    assert ran.result["counts"]["insert"] == WIDE_ROWS, ran.result
    yield f"2,000 rows of 180 KB from {source}: peak MB of a dry run", planned.megabytes, "<=", 250
    yield f"2,000 rows of 180 KB from {source}: peak MB of a run", ran.megabytes, "<=", 250
    yield f"2,000 rows of 180 KB from {source}: seconds for that run", ran.seconds, None, None


@contextmanager
def _project(source: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder, serve(lambda request: httpx.Response(204)) as sink_url:
        Path(folder, "syncward.toml").write_text(_CONFIGURATION.format(sink_url=sink_url, source=source))
        yield Path(folder)


def _syncward(folder: Path, *arguments: str, dsn: str = "") -> Ran:
    return _capped([Path(sys.executable).with_name("syncward"), *arguments], folder, SHOP_DSN=dsn)


def _sliced(job: str) -> Ran:
    return _capped([sys.executable, "-m", "benchmarks.programs.sliced", job], PROGRAMS.parents[1])


def _capped(command: list[str | Path], folder: Path, **variables: str) -> Ran:
    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_DATA, (CAP_MEGABYTES * 2**20, CAP_MEGABYTES * 2**20))

    launch = [sys.executable, "-S", PROGRAMS / "launch.py", *command]
    environment = {"PATH": os.environ["PATH"], **variables}
    ran = subprocess.run(launch, cwd=folder, env=environment, capture_output=True, text=True, preexec_fn=cap)
    assert ran.returncode in (0, 3), ran.stderr[-3000:]  # 3 is a run that stopped at its limit.
    seconds, megabytes = map(float, ran.stdout.split())
    output = "\n" + ran.stderr
    return Ran(seconds, megabytes, json.JSONDecoder().raw_decode(output, output.rindex("\n{") + 1)[0])
