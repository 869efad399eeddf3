"""Measure the runner's own cost against its targets. From the repository's root:

    python -m benchmarks.speed [NAME ...]

Each figure is a ratio of two things measured in turn. The exit code is 1 if any misses its target.
"""

import argparse
import sys
import tempfile

from benchmarks.speed import large_input, large_output, long_run, overhead, parallel, start_up, tasks_at_once
from tests.support.project import Project

BENCHMARKS = {
    "help": start_up.help_screen,
    "iteration-10k": lambda project: overhead.iteration(project, files=10_000, iterations=60),
    "iteration-100k": lambda project: overhead.iteration(project, files=100_000, iterations=20),
    "no-op": overhead.no_op,
    "long-run": long_run.thousand_iterations,
    "cases": large_output.many_cases,
    "output": large_output.a_gigabyte,
    "input": large_input.peak_memory,
    "parallel": parallel.four_attempts,
    "tasks": tasks_at_once.twelve_tasks,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    names = parser.parse_args().names or list(BENCHMARKS)
    if unknown := set(names) - BENCHMARKS.keys():
        parser.error(f"there is no benchmark {min(unknown)}")
    missed = 0
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            for figure in BENCHMARKS[name](Project(scratch)):
                print(figure, flush=True)
                missed += not figure.is_met
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
