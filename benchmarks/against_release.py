"""The first load of this checkout and of the last release, timed in turn."""

from statistics import median

from benchmarks.contenders import Timing, install_release
from benchmarks.figure import Figure
from benchmarks.side_by_side import ROWS, bench

NAMES = ("syncward", "release")


def report(rounds: int) -> list[Figure]:
    install_release()
    timings: dict[str, list[Timing]] = {name: [] for name in NAMES}
    with bench(NAMES) as at:
        for turn in range(rounds):
            at.fill(ROWS)
            for name in NAMES[::-1] if turn % 2 else NAMES:
                timings[name].append(at.contenders[name].run())
                assert at.received() == at.rows("true"), f"{name} sent other records"
    seconds = {name: median(timing.seconds for timing in found) for name, found in timings.items()}
    megabytes = {name: median(timing.megabytes for timing in found) for name, found in timings.items()}
    for name in NAMES:
        print(f"  {name}: {seconds[name]:.2f} s, {megabytes[name]:.0f} MB")
    return [
        ("First load, times the last release's time", seconds["syncward"] / seconds["release"], "<=", 1),
        ("Peak memory, times the last release's", megabytes["syncward"] / megabytes["release"], None, None),
    ]
