"""Replay a clone's merges through `loopctl sync`. From the repository's root:

    python -m benchmarks.replay.merges PATH --test CMD

A run from the fork lays down the branch's side, and is synced onto the other. If that calls the agent, it lays down
the merge as its authors made it. The exit code is 1 unless each branch ends as their merge, with both parents.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from itertools import islice
from pathlib import Path
from shlex import join

from benchmarks.replay import agent
from benchmarks.replay.clone import CODE, Clone, changed_files, git
from benchmarks.replay.play import loopctl
from tests.support.project import LOOPCTL


def merges_of_code(folder):
    """Newest first, those where both sides changed code: the merge, its two parents and their fork."""
    for line in (
        git(folder, "rev-list", "--parents", "--min-parents=2", "--max-parents=2", "HEAD").decode().splitlines()
    ):
        merge, *sides = line.split()
        fork = git(folder, "merge-base", *sides).decode().strip()
        if all(any(CODE.search(name) for name in changed_files(folder, fork, side)) for side in sides):
            yield merge, *sides, fork


def replay(options, merge, main, branch, fork):
    with tempfile.TemporaryDirectory(prefix="merge-") as scratch:
        clone = Clone(options.path, scratch)
        clone.check_out(merge)
        if not clone.passes(options.setup, options.test):
            return "left out: its own suite fails here"
        clone.check_out(fork)
        first = json.loads(loopctl(options, clone, branch, "run").stdout)
        if first["state"] not in ("success", "waiting"):
            return f"left out: the branch's side ends {first['state']}"
        maker = f"command:{join([sys.executable, agent.__file__, merge])}"
        command = [options.loopctl, "sync", "--onto", main, "--agent", maker, "--json"]
        result = json.loads(subprocess.run(command, cwd=clone.root, capture_output=True, text=True).stdout)
        parents = git(clone.root, "log", "-1", "--format=%P", result["head"]).decode().split()
        is_theirs = not changed_files(clone.root, merge, result["head"])
        if result["state"] not in ("success", "waiting") or parents != [first["head"], main] or not is_theirs:
            return f"WRONG: {result['state']}, {result['reason']}"
        how = "by the agent" if result["agent_calls"] > first["agent_calls"] else "with no call"
        return f"merged {how}" + ", with a new question" * (len(result["questions"]) > len(first["questions"]))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("path", type=lambda path: Path(path).resolve())
    parser.add_argument("--test", required=True, metavar="CMD")
    parser.add_argument("--setup", metavar="CMD")
    parser.add_argument("--last", type=int, default=10, metavar="N")
    parser.set_defaults(loopctl=LOOPCTL, as_fixes=False)
    options, outcomes = parser.parse_args(), Counter()
    for commits in islice(merges_of_code(options.path), options.last):
        outcomes[outcome := replay(options, *commits)] += 1
        print(commits[0][:7], outcome, flush=True)
    print(dict(outcomes))
    return any(outcome.startswith("WRONG") for outcome in outcomes)


if __name__ == "__main__":
    sys.exit(main())
