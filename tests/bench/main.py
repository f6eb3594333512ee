"""Measures Mayfly beside its baselines. docs/performance.md has the method."""

import argparse
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterator

import disk
import driving
import lifetime
import overhead
import report
from figures import Figure
from pages import Pages
from product import Bench, serve

Row = Callable[[Bench], Iterator[Figure]]
USUAL: list[Row] = [
    driving.png,
    driving.unchanged,
    driving.step,
    driving.click,
    driving.typing,
    driving.viewer,
    lifetime.cold,
    lifetime.warm,
    lifetime.fork,
    disk.vault,
    overhead.idle,
    overhead.recording,
    overhead.crowd,
]
ROWS = {row.__name__: row for row in [*USUAL, disk.scale]}


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tests/bench/run",
        description=__doc__,
        epilog="rows:\n" + "\n".join(f"  {name:10} {row.__doc__}" for name, row in ROWS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("rows", nargs="*", metavar="ROW", help="by default, all but scale")
    parser.add_argument("--publish", action="store_true", help="rewrite docs/performance.md")
    parser.add_argument("--quick", action="store_true", help="a fifth of the samples and the crowd")
    given = parser.parse_args()
    if unknown := set(given.rows) - set(ROWS):
        parser.error(f"no row is called {min(unknown)}; choose from {', '.join(ROWS)}")
    if given.publish and given.rows:
        parser.error("--publish takes no rows: the page's figures come from one whole run")
    return given


def measure(row: Row, bench: Bench) -> list[Figure] | None:
    """None if the row broke, which should not cost the other rows their figures."""
    began, figures = time.monotonic(), []
    try:
        for figure in row(bench):
            figures.append(figure)
            print(report.line(figure), flush=True)
    except Exception:
        traceback.print_exc()
        return None
    print(f"== {row.__name__} took {time.monotonic() - began:.0f} s", flush=True)
    return figures


def main() -> int:
    given = read_arguments()
    rows = [ROWS[name] for name in given.rows] or USUAL
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # sessions outlive their daemon
    began, load = time.monotonic(), os.getloadavg()[0]
    with serve() as daemon, Pages() as pages:
        results = {row.__name__: measure(row, Bench(daemon, pages, given.quick)) for row in rows}
    figures = [figure for result in results.values() for figure in result or []]
    conditions = (
        f"Measured on {report.machine()}, in one run of {time.monotonic() - began:.0f} s.\n"
        f"The load average was {load:.1f} before it, and {os.getloadavg()[1]:.1f} over its last "
        "five minutes, with the run's own work."
    )
    if given.quick:
        conditions += "\nIt was a `--quick` run, with a fifth of the samples."
    if load > len(os.sched_getaffinity(0)):
        conditions += "\n**The machine was overloaded: times are inflated and ratios distorted.**"
    print(conditions, report.score(figures))
    if broken := [name for name, result in results.items() if result is None]:
        print(f"These rows broke, so nothing is published: {', '.join(broken)}", file=sys.stderr)
        return 1
    if given.publish:
        report.publish(figures, conditions)
    return 0


if __name__ == "__main__":
    sys.exit(main())
