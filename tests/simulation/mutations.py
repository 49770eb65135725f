"""`make mutations`: takes one guard at a time out of a copy of the package, and expects its own promise to break."""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from multiprocessing import Pool
from pathlib import Path

from tests.simulation.both_ways import simulate_both_ways
from tests.simulation.internals import PACKAGE_FILE
from tests.simulation.mutation_table import MUTATIONS
from tests.simulation.promises import UNCHECKED, Promise
from tests.simulation.simulation import SeedFailed, simulate

PACKAGE = Path(PACKAGE_FILE).parent
MAX_SEEDS = 300


def stale_entries(names):
    for name in names:
        mutation = MUTATIONS[name]
        path = PACKAGE / mutation.file
        count = path.read_text(encoding="utf-8").count(mutation.text) if path.exists() else 0
        if count != 1:
            yield f"ERROR   {name}: its text is in {mutation.file} {count} times, and must be there once"


def broken_promise(mutation, seed):
    try:
        (simulate_both_ways if mutation.both_ways else simulate)(seed)
    except SeedFailed as failure:
        return failure.promise
    return None


def search(name):
    """Runs on the mutated copy, and prints the first seed that breaks the right promise."""
    mutation = MUTATIONS[name]
    UNCHECKED.update(set(Promise) - set(mutation.breaks))
    for seed in dict.fromkeys([mutation.seed, *range(MAX_SEEDS)]):
        promise = broken_promise(mutation, seed)
        if promise in mutation.breaks:
            print(seed, promise.name)
            return


def judge(name):
    """Whether the mutation is caught, and a line that says how."""
    mutation = MUTATIONS[name]
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        path = shutil.copytree(PACKAGE, Path(folder, PACKAGE.name)) / mutation.file
        source = path.read_text(encoding="utf-8")
        path.write_text(source.replace(mutation.text, mutation.replacement), encoding="utf-8")
        command = [sys.executable, "-m", "tests.simulation.mutations", "--search", name]
        ran = subprocess.run(command, env=os.environ | {"PYTHONPATH": folder}, capture_output=True, text=True)
    if ran.returncode:
        return False, f"ERROR   {name}: the search failed\n{ran.stderr}"
    if not ran.stdout:
        return False, f"MISSED  {name}: none of {MAX_SEEDS} seeds broke its promise"
    seed, promise = ran.stdout.split()
    if broken_promise(mutation, int(seed)):
        return False, f"ERROR   {name}: seed {seed} also fails without the mutation"
    advice = "" if int(seed) == mutation.seed else " (put this seed in the table)"
    return True, f"caught  {name}: {promise}, seed {seed}, {time.monotonic() - began:.0f} s{advice}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(MUTATIONS))
    parser.add_argument("--workers", type=int)
    parser.add_argument("--search", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.search:
        search(options.search)
        return 0
    if errors := list(stale_entries(options.names)):
        print(*errors, sep="\n")
        return 1
    caught = 0
    with Pool(options.workers) as pool:
        for is_caught, line in pool.imap(judge, options.names):
            print(line, flush=True)
            caught += is_caught
    print(f"{caught} of {len(options.names)} mutations were caught.")
    return 0 if caught == len(options.names) else 1


if __name__ == "__main__":
    sys.exit(main())
