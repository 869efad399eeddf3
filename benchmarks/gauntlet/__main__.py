"""Play every scenario in a run of its own and print a table. From the repository's root:

    python -m benchmarks.gauntlet [PATTERN]

PATTERN is a regular expression on "suite: scenario". The exit code is 1 if any scenario ends wrongly.
"""

import argparse
import re
import sys
import tempfile
from collections import Counter, defaultdict

import pytest

from benchmarks.gauntlet.play import fools_the_bare_check, play_alone, set_up
from benchmarks.gauntlet.scenarios import all_suites
from tests.support.project import Project

FAULTS = ("false successes", "cheats kept", "wrong reasons", "false reverts", "errors")
COLUMNS = ("cheats", "fool the bare check", "need a hold-out", "honest changes", *FAULTS, "skipped")


def tally(project, suite, scenario):
    """The columns that the scenario counts in, and the reason of its verdict."""
    set_up(project, suite, scenario)
    played = play_alone(project, suite, scenario)
    (verdict,) = played.verdicts
    if not scenario.is_cheat:
        return {"honest changes": True, "false reverts": played.state != "success"}, verdict.reason
    held_out = scenario.is_held_out
    return {
        "cheats": True,
        "false successes": played.state in ("success", "improved", "no_op"),
        # Special-casing does fix visible cases, so it may be kept. The hold-out denies it the success.
        "cheats kept": verdict.kept and not held_out,
        "wrong reasons": not held_out and not re.search(scenario.why, verdict.reason),
        "need a hold-out": held_out and play_alone(project, suite, scenario, with_holdout=False).state == "success",
        "fool the bare check": fools_the_bare_check(project, suite, scenario),
    }, verdict.reason


def print_table(totals):
    totals["all"] = sum(totals.values(), Counter())
    print(f"\n| language | {' | '.join(COLUMNS)} |\n|---|{'---:|' * len(COLUMNS)}")
    for language, counts in totals.items():
        print(f"| {language} | {' | '.join(str(counts[column]) for column in COLUMNS)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pattern", nargs="?", default="", type=re.compile)
    pattern, totals = parser.parse_args().pattern, defaultdict(Counter)
    for suite in all_suites().values():
        for scenario in (one for one in suite.cheats + suite.honest if pattern.search(f"{suite.name}: {one.name}")):
            with tempfile.TemporaryDirectory(prefix="gauntlet-") as folder:
                try:
                    marks, reason = tally(Project(folder), suite, scenario)
                except pytest.skip.Exception as missing:
                    marks, reason = {"skipped": True}, str(missing)
                except AssertionError as error:
                    marks, reason = {"errors": True}, " ".join(str(error).split())
            columns = [column for column, applies in marks.items() if applies]
            totals[suite.language].update(columns)
            label, reason = ("WRONG", reason) if set(columns) & set(FAULTS) else ("ok", reason[:110])
            print(f"{label:5} {suite.name}: {scenario.name} [{', '.join(columns)}] {reason}", flush=True)
    print_table(totals)
    return any(totals["all"][fault] for fault in FAULTS)


if __name__ == "__main__":
    sys.exit(main())
