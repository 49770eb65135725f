"""A month's AWS bill from counted requests, at us-east-1 list prices with no free tier. Durations are assumed."""

from collections import Counter
from dataclasses import dataclass

MANY_SYNCS = 1000
TICKS, RUNS, FULL_SCANS = 30 * 24 * 60, 30 * 24 * 4, 30

PER_MILLION = {"read": 0.125, "write": 0.625, "PutObject": 5, "ListObjectsV2": 5, "GetObject": 0.4}
GB_SECOND, INVOCATION, QUEUE_REQUEST, SECRET_READ, LOG_BYTE = 0.0000166667, 0.2e-6, 0.4e-6, 5e-6, 0.5e-9
# Two secrets, seven alarms, eight metrics, Lambda's idle polling of two queues, and the schedule.
STANDING = 2 * 0.40 + 7 * 0.10 + 8 * 0.30 + 2 * 15 * TICKS * QUEUE_REQUEST + TICKS * 1e-6 + TICKS / 5 * SECRET_READ
SECONDS = {"idle_tick": 0.2, "crowded_tick": 3, "run": 4, "full_scan": 60}


@dataclass
class Counted:
    """The requests of one piece of work."""

    brevo: int
    aws: Counter[str]
    units: Counter[str]


def requests_cost(counted: Counted) -> float:
    return sum((counted.aws + counted.units)[name] * price for name, price in PER_MILLION.items()) / 1e6


def invocation_cost(name: str, gigabytes: float) -> float:
    """Each also reads the configuration from S3, and logs about a kilobyte."""
    return INVOCATION + SECONDS[name] * gigabytes * GB_SECOND + PER_MILLION["GetObject"] / 1e6 + 1000 * LOG_BYTE


def monthly_costs(run: Counted, full_scan: Counted, idle_tick: Counted, crowded_tick: Counted) -> dict[str, float]:
    def job(
        name: str, counted: Counted
    ) -> float:  # Its count includes the tick that asked for it, which is paid for apart.
        return (
            requests_cost(counted)
            - requests_cost(idle_tick)
            + invocation_cost(name, 2)
            + 3 * QUEUE_REQUEST
            + SECRET_READ
        )

    idle = STANDING + TICKS * (requests_cost(idle_tick) + invocation_cost("idle_tick", 1))
    crowded = STANDING + TICKS * (requests_cost(crowded_tick) + invocation_cost("crowded_tick", 1))
    sync = (RUNS - FULL_SCANS) * job("run", run) + FULL_SCANS * job("full_scan", full_scan)
    return {
        "an idle stack": idle,
        "one shop": idle + sync,
        "1,000 such syncs": crowded + MANY_SYNCS * sync,
        "of which the workers' time": MANY_SYNCS
        * 2
        * GB_SECOND
        * (RUNS * SECONDS["run"] + FULL_SCANS * SECONDS["full_scan"]),
    }
