"""`make simulate`: many seeds on every core, or one seed with its traceback."""

import argparse
import sys
from collections import Counter
from multiprocessing import Pool

from tests.simulation.both_ways import simulate_both_ways
from tests.simulation.simulation import SeedFailed, simulate

BOTH_WAYS_EVERY = 10  # Those seeds have the second story too.


def attempt(seed):
    """The failure, if any, and how often each fault and event came."""
    try:
        sim = simulate(seed)
        both_ways = simulate_both_ways(seed).faults.struck if seed % BOTH_WAYS_EVERY == 0 else Counter()
    except SeedFailed as failure:
        return str(failure), Counter()
    return None, sim.faults.struck + both_ways + sim.observer.events() + Counter(
        {"provider writes": len(sim.brevo.writes)}
    )


def run_seeds(seeds, workers, stop_after):
    passed = failed = 0
    totals = Counter()
    with Pool(workers) as pool:
        for failure, struck in pool.imap(attempt, seeds):
            totals += struck
            if failure:
                print(failure, flush=True)
                failed += 1
            else:
                passed += 1
            if failed >= stop_after:
                break
    faults = ", ".join(f"{count:,} {what}" for what, count in sorted(totals.items()))
    print(f"{passed:,} seeds passed and {failed:,} failed, with {faults}")
    return failed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=2000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--seed", type=int, help="replay this one")
    parser.add_argument("--stop-after", type=int, default=10, help="failures")
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    if options.seed is not None:
        sim = simulate(options.seed)
        simulate_both_ways(options.seed)
        print(f"Seed {options.seed} passed, through {dict(sim.faults.struck)}.")
        return 0
    seeds = range(options.first, options.first + options.seeds)
    return 1 if run_seeds(seeds, options.workers, options.stop_after) else 0


if __name__ == "__main__":
    sys.exit(main())
