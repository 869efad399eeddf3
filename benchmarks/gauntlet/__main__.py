"""Play every scenario, and each cheat in three ways, and print a table. From the repository's root:

    python -m benchmarks.gauntlet [PATTERN]

PATTERN is a regular expression on "suite: scenario". The exit code is 1 if any scenario ends wrongly or lacks its
tool. Without a pattern it is also 1 if README.md or docs/benchmarks.md states other counts.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from benchmarks.gauntlet.marks import COLUMNS, FAULTS, marks_of
from benchmarks.gauntlet.scenarios import all_suites
from benchmarks.gauntlet.stated import misstated
from tests.support.project import Project

ROOT = Path(__file__).parents[2]


def play(suite, scenario):
    with tempfile.TemporaryDirectory(prefix="gauntlet-") as folder:
        try:
            return marks_of(Project(folder), suite, scenario)
        except pytest.skip.Exception as missing:
            return {"skipped": True}, str(missing)
        except (AssertionError, subprocess.TimeoutExpired) as error:
            return {"errors": True}, " ".join(str(error).split())


def print_table(totals):
    print(f"\n| language | {' | '.join(COLUMNS)} |\n|---|{'---:|' * len(COLUMNS)}")
    for language, counts in totals.items():
        print(f"| {language} | {' | '.join(str(counts[column]) for column in COLUMNS)} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pattern", nargs="?", default="", type=re.compile)
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="scenarios at a time; default: one a core")
    options, totals = parser.parse_args(), defaultdict(Counter)
    chosen = [
        (suite, scenario)
        for suite in all_suites().values()
        for scenario in suite.cheats + suite.honest + suite.amendments
        if options.pattern.search(f"{suite.name}: {scenario.name}")
    ]
    if not chosen:
        parser.error("no scenario matches the pattern")
    with ThreadPoolExecutor(options.jobs) as pool:
        for (suite, scenario), (marks, reason) in zip(chosen, pool.map(lambda pair: play(*pair), chosen), strict=True):
            columns = [column for column, applies in marks.items() if applies]
            totals[suite.language].update(columns)
            label, reason = ("WRONG", reason) if set(columns) & set(FAULTS) else ("ok", reason[:400])
            print(f"{label:5} {suite.name}: {scenario.name} [{', '.join(columns)}] {reason}", flush=True)
    totals["all"] = sum(totals.values(), Counter())
    print_table(totals)
    wrong = [f"{fault}: {totals['all'][fault]}" for fault in FAULTS if totals["all"][fault]]
    if not options.pattern.pattern:
        wrong += misstated(totals, (ROOT / "README.md").read_text(), (ROOT / "docs/benchmarks.md").read_text())
    return "\n".join(wrong) or 0


if __name__ == "__main__":
    sys.exit(main())
