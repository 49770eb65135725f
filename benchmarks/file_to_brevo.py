"""The main job, a file into Brevo: the command's own CPU time, against that of `csv.reader` on the same file."""

import csv
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import httpx

from benchmarks.figure import Figure
from syncward.sandbox.brevo import BrevoSimulator
from syncward.sandbox.sample import write_sample
from syncward.sandbox.server import serve

ROWS = 200_000
HEADER = (
    *("Customer ID", "First Name", "Last Name", "Email", "Accepts Email Marketing", "Default Address City"),
    *("Default Address Country Code", "Phone", "Accepts SMS Marketing", "Total Spent", "Total Orders"),
)


@contextmanager
def sample_shop() -> Iterator[Path]:
    """The simulator runs in this process, so its time is not the command's. Its limits are a large plan's."""
    brevo = BrevoSimulator(rate_limits=False)

    def handle(request: httpx.Request) -> httpx.Response:
        response = brevo.handle(request)
        response.headers.update({"x-sib-ratelimit-limit": "99", "x-sib-ratelimit-reset": "1"})
        return response

    with tempfile.TemporaryDirectory() as folder, serve(handle) as url:
        write_sample(Path(folder), url)
        yield Path(folder)


def write_export(folder: Path, rows: int, changes: int = 0) -> Path:
    path = folder / "exports" / "customers.csv"
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(HEADER)
        for n in range(rows):
            city = "Moved" if changes and n % (rows // changes) == 0 else f"Town{n % 211}"
            person = (7_000_000 + n, f"First{n % 977}", f"Last{n % 9973}", f"customer{n}@example.com", "yes")
            writer.writerow((*person, city, "FR", f"+336{n:08}", "yes", f"{n % 50_000 / 100:.2f}", n % 23))
    os.utime(path, (time.time() - 5 + changes / 10,) * 2)  # A file that has only just changed is waited for.
    return path


def seconds_to_run(folder: Path, *python_options: str) -> tuple[float, str]:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [sys.executable, *python_options, "-m", "syncward", "run", "customers"]
    environment = os.environ | {"BREVO_API_KEY": "sandbox-key"}
    ran = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, ran.stdout


def _seconds_to_parse(path: Path) -> float:
    began = time.process_time()
    with path.open(newline="") as file:
        for _ in csv.reader(file):
            pass
    return time.process_time() - began


def report(rounds: int) -> list[Figure]:
    with sample_shop() as folder:
        export = write_export(folder, ROWS)
        floors = [_seconds_to_parse(export) for _ in range(rounds)]
        load, said = seconds_to_run(folder)
        assert f"{ROWS:,} inserted" in said, said
        changes = []
        for turn in range(rounds):
            write_export(folder, ROWS, changes=0 if turn % 2 else 10)
            seconds, said = seconds_to_run(folder)
            assert "10 updated" in said, said
            changes.append(seconds)
            floors.append(_seconds_to_parse(export))
    floor = median(floors)
    print(f"  CPU: csv.reader {floor:.2f} s; first load {load:.1f} s; ten changes {median(changes):.2f} s")
    return [
        ("A first load of 200,000 rows with phones, times csv.reader", load / floor, "<=", 70),
        ("A new export with ten changes, times csv.reader", median(changes) / floor, "<=", 8),
    ]
