"""Kill a run with SIGKILL at seeded moments, resume it, and compare it with an unbroken one.

    python -m benchmarks.kill_and_resume [--kills 200] [--seed 1]

The agent is scripted. Every other kill hits the runner's whole process group. A moment that falls after the
run's end does not count, and another is drawn. The exit code is 1 if any run ends differently.
"""

import argparse
import random
import sys
import tempfile

from tests.support import killing
from tests.support.project import Project


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    chance, kills, wrong = random.Random(options.seed), 0, 0
    with tempfile.TemporaryDirectory() as scratch:
        project = Project(scratch)
        expected, seconds = killing.unbroken(project, killing.eventful_spec(project))
    while kills < options.kills:
        moment = chance.uniform(0, seconds)
        with tempfile.TemporaryDirectory() as scratch:
            project = Project(scratch)
            try:
                spec = killing.eventful_spec(project)
                outcome, was_killed = killing.killed_and_resumed(project, spec, moment, whole_group=kills % 2)
            except AssertionError as error:
                outcome, was_killed = error, True
        kills += was_killed
        if outcome != expected:
            wrong += 1
            print(f"killed after {moment:.3f} s: {outcome}", flush=True)
    print(f"{kills} kills within a run of {seconds:.2f} s: {wrong} ended differently from the unbroken run")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
