"""`make simulate`: many seeds on every core, or one seed with its traceback."""

import argparse
import sys
from collections import Counter
from multiprocessing import Pool

from tests.simulation.simulation import simulate


def attempt(seed):
    try:
        sim = simulate(seed)
    except AssertionError as failure:
        return str(failure), Counter()
    return None, sim.faults.struck + Counter(
        {"provider writes": len(sim.brevo.writes), "processes": len(sim.processes)}
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--seed", type=int, help="replay this one")
    parser.add_argument("--stop-after", type=int, default=10, help="failures")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    if options.seed is not None:
        print(f"Seed {options.seed} kept every promise, through {dict(simulate(options.seed).faults.struck)}")
        return 0
    failures, passed, totals = 0, 0, Counter()
    with Pool(options.workers) as pool:
        for failure, seen in pool.imap(attempt, range(options.first, options.first + options.seeds), chunksize=5):
            totals += seen
            passed += not failure
            if failure:
                print(failure, flush=True)
                if (failures := failures + 1) >= options.stop_after:
                    break
    print(
        f"{passed:,} seeds passed and {failures:,} failed, with",
        ", ".join(f"{n:,} {what}" for what, n in sorted(totals.items())),
    )
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
