"""`make bench`: every figure of docs/performance.md, with its target."""

import argparse
import operator
import sys
from importlib import import_module

PARTS = (
    "side_by_side",
    "against_release",
    "file_to_brevo",
    "shopify_to_brevo",
    "request_counts",
    "webhooks",
    "cold_starts",
    "large_jobs",
    "large_undo",
)


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=", ".join(PARTS))
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    missed = 0
    for part in options.parts:
        print(f"{part}:", flush=True)
        for what, figure, sign, target in import_module(f"benchmarks.{part}").report(options.rounds):
            met = not sign or {">=": operator.ge, "<=": operator.le}[sign](figure, target)
            missed += not met
            line = f"{'' if met else 'MISSED':7}{what}: {round(figure, 2):,}"
            if sign:
                line += f"  (target {sign} {target})"
            print(line, flush=True)
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
