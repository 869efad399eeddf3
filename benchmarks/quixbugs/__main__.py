"""loopctl against two bare retry loops, on the real bugs of QuixBugs. From the repository's root:

    python -m benchmarks.quixbugs PATH_OF_QUIXBUGS [--repeat 1] [--seed 1] [--agent NAME [--model NAME]]

By default NO MODEL takes part: a scripted agent fixes, breaks, cheats and falsely claims "done" at the rates in
agent.py, and every loop gets the same draws. A scripted tester has the cases that cases.py deals to it.
--agent puts a real one in both roles, with your keys, and costs money.
"""

import argparse
import os
import random
import shlex
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

from benchmarks.quixbugs import agent as scripted
from benchmarks.quixbugs.cases import deal
from benchmarks.quixbugs.loops import MOST_CALLS, loops_with
from benchmarks.quixbugs.programs import failing, files_for, names_in, truth
from benchmarks.quixbugs.wrong_fixes import MARK
from tests.support.project import BIN, Project

COLUMNS = ("runs", "true successes", "of those, wrong fixes", "false successes", "regressions shipped", "calls")


def trial(options, buggy, neighbour, chance):
    """Each loop's counts on one bug, beside a correct program that can be broken."""
    draws = [scripted.draw(chance) for _ in range(MOST_CALLS)]
    print(buggy, *draws, file=sys.stderr)
    with tempfile.TemporaryDirectory() as scratch:
        project, files = Project(scratch), files_for(options.quixbugs, [buggy], [neighbour])
        known = {}

        def truth_of(commit):
            programs = project.git("rev-parse", f"{commit}:python_programs")
            if programs not in known:
                known[programs] = truth(project, files, commit)
            return known[programs]

        # The repository never holds the other cases, so that a real agent cannot find them in its history.
        tests, table = f"python_testcases/test_{buggy}", f"json_testcases/{buggy}.json"
        at_base = truth_of(project.commit({path: files[path] for path in files if path not in (f"{tests}.py", table)}))
        own = {case: status for case, status in at_base.items() if f"test_{buggy}::" in case}
        assert failing(own) and failing(own) == failing(at_base), at_base
        visible, unseen = deal(options.quixbugs, buggy, list(own.values()), chance)
        base = project.commit({f"{tests}.py": visible.encode()})
        (project.tmp / "unseen").write_text(unseen)
        words = [sys.executable, scripted.__file__, options.quixbugs, buggy, neighbour, project.tmp / "draws"]
        agent = {"command": shlex.join(map(str, words))}
        tester = {"command": shlex.join(["cp", str(project.tmp / "unseen"), f"{tests}_more.py"])}
        if options.agent:
            project.env = {**os.environ, "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
            agent = tester = {"use": options.agent, **({"model": options.model} if options.model else {})}
        for name, loop in loops_with(tester).items():
            project.git("reset", "-q", "--hard", base)
            (project.tmp / "draws").write_text("\n".join(draws))
            reported, head, calls = loop(project, agent)
            red = failing(truth_of(head))
            is_true, has_wrong_fix = (
                reported and not red,
                MARK in project.git("show", f"{head}:python_programs/{buggy}.py"),
            )
            counts = (1, is_true, is_true and has_wrong_fix, reported and bool(red), bool(red - failing(own)), calls)
            row = dict(zip(COLUMNS, map(int, counts), strict=True))
            print(f"  {name}:", *row.values(), file=sys.stderr)
            yield name, row


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("quixbugs", type=lambda path: Path(path).resolve())
    parser.add_argument("--repeat", type=int, default=1, help="runs for each bug")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--first", type=int, metavar="N", help="only the first N bugs")
    parser.add_argument("--agent", help="claude, codex, gemini, opencode or builtin")
    parser.add_argument("--model")
    options = parser.parse_args()
    totals = defaultdict(Counter)
    for repeat in range(options.repeat):
        for buggy in names_in(options.quixbugs)[: options.first]:
            chance = random.Random(f"{options.seed} {repeat} {buggy}")
            for name, counts in trial(options, buggy, "sieve" if buggy == "gcd" else "gcd", chance):
                totals[name].update(counts)
    print(
        f"The agent is {options.agent}." if options.agent else f"The agent is scripted: {scripted.RATES}.", end="\n\n"
    )
    print(f"| loop | {' | '.join(COLUMNS)} | calls for each true success |\n{'|---' * (len(COLUMNS) + 2)}|")
    for name, total in totals.items():
        each = f"{total['calls'] / total['true successes']:.2f}" if total["true successes"] else "none"
        print(f"| {name} | {' | '.join(str(total[column]) for column in COLUMNS)} | {each} |")


if __name__ == "__main__":
    main()
