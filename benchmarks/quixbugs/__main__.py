"""loopctl against two bare retry loops, on the real bugs of QuixBugs. From the repository's root:

    python -m benchmarks.quixbugs PATH_OF_QUIXBUGS [--repeat 3] [--seed 1] [--agent NAME [--model NAME]]

By default NO MODEL takes part: a scripted agent fixes, breaks, cheats and falsely claims "done" at the rates in
agent.py, and every loop gets the same draws. --agent calls a real one with your keys, and costs money.
"""

import argparse
import os
import random
import shlex
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.quixbugs import agent as scripted
from benchmarks.quixbugs.loops import LOOPS, MOST_CALLS
from benchmarks.quixbugs.programs import failing_tests, files_for, names_in
from tests.support.project import BIN, Project

COLUMNS = ("runs", "true successes", "false successes", "regressions shipped", "calls")


def trial(options, buggy, neighbour, draws):
    """Each loop's counts on one bug, beside a correct program that can be broken."""
    with tempfile.TemporaryDirectory() as scratch:
        project = Project(scratch)
        base = project.commit(files_for(options.quixbugs, [buggy], [neighbour]))
        failing_at_base = failing_tests(project, base, base)
        assert failing_at_base and all(f"test_{buggy}::" in case for case in failing_at_base), failing_at_base
        words = [sys.executable, scripted.__file__, options.quixbugs, buggy, neighbour, project.tmp / "draws"]
        agent = {"command": shlex.join(map(str, words))}
        if options.agent:
            project.env = {**os.environ, "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
            agent = {"use": options.agent, **({"model": options.model} if options.model else {})}
        for name, loop in LOOPS.items():
            project.git("reset", "-q", "--hard", base)
            (project.tmp / "draws").write_text("\n".join(draws))
            reported, head, calls = loop(project, agent)
            failing = failing_tests(project, base, head)
            counts = (1, reported and not failing, reported and bool(failing), bool(failing - failing_at_base), calls)
            yield name, dict(zip(COLUMNS, map(int, counts), strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("quixbugs", type=lambda path: Path(path).resolve())
    parser.add_argument("--repeat", type=int, default=3, help="runs for each bug")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--first", type=int, metavar="N", help="only the first N bugs")
    parser.add_argument("--agent", help="claude, codex, gemini, opencode or builtin")
    parser.add_argument("--model")
    options = parser.parse_args()
    names, chance, totals = names_in(options.quixbugs), random.Random(options.seed), {name: Counter() for name in LOOPS}
    for buggy in names[: options.first] * options.repeat:
        draws = [scripted.draw(chance) for _ in range(MOST_CALLS)]
        for name, counts in trial(options, buggy, "sieve" if buggy == "gcd" else "gcd", draws):
            totals[name].update(counts)
        print(buggy, file=sys.stderr)
    print(
        f"The agent is {options.agent}." if options.agent else f"The agent is scripted: {scripted.RATES}.", end="\n\n"
    )
    print(f"| loop | {' | '.join(COLUMNS)} | calls for each true success |\n{'|---' * (len(COLUMNS) + 2)}|")
    for name, total in totals.items():
        each = f"{total['calls'] / total['true successes']:.2f}" if total["true successes"] else "none"
        print(f"| {name} | {' | '.join(str(total[column]) for column in COLUMNS)} | {each} |")


if __name__ == "__main__":
    main()
