"""`make simulate`: many seeds on every core, or one seed with its traceback."""

import argparse
import sys
from collections import Counter, defaultdict
from functools import partial
from multiprocessing import Pool

from tests.simulation.known_gaps import KNOWN_GAPS
from tests.simulation.simulation import SeedFailed, simulate


def attempt(known_gaps, seed):
    """The failure, if any, the faults that struck, and the known gaps that were met."""
    try:
        sim = simulate(seed, known_gaps)
    except SeedFailed as failure:
        return str(failure), Counter(), set()
    return None, sim.faults.struck + Counter({"provider writes": len(sim.brevo.writes)}), sim.gaps_met


def run_seeds(seeds, known_gaps, workers, stop_after):
    passed = failed = 0
    totals = Counter()
    seeds_by_gap = defaultdict(list)
    with Pool(workers) as pool:
        for seed, (failure, struck, gaps) in zip(seeds, pool.imap(partial(attempt, known_gaps), seeds), strict=True):
            totals += struck
            for gap in gaps:
                seeds_by_gap[gap].append(seed)
            if failure:
                print(failure, flush=True)
                failed += 1
            else:
                passed += 1
            if failed >= stop_after:
                break
    faults = ", ".join(f"{count:,} {what}" for what, count in sorted(totals.items()))
    print(f"{passed:,} seeds passed and {failed:,} failed, with {faults}")
    for gap, met_by in sorted(seeds_by_gap.items()):
        print(f"Known gap {gap}: met by {len(met_by):,} seeds, such as {met_by[:3]}")
    return failed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=2000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--seed", type=int, help="replay this one")
    parser.add_argument("--stop-after", type=int, default=10, help="failures")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--forbid", action="append", default=[], choices=KNOWN_GAPS, help="fail at this known gap")
    options = parser.parse_args()
    known_gaps = KNOWN_GAPS.keys() - options.forbid
    if options.seed is not None:
        sim = simulate(options.seed, known_gaps)
        print(f"Seed {options.seed} passed, through {dict(sim.faults.struck)}. Known gaps met: {sorted(sim.gaps_met)}")
        return 0
    seeds = range(options.first, options.first + options.seeds)
    return 1 if run_seeds(seeds, known_gaps, options.workers, options.stop_after) else 0


if __name__ == "__main__":
    sys.exit(main())
