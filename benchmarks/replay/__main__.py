"""Replay a clone's real commits as an agent's work, under the default rules. From the repository's root:

    python -m benchmarks.replay PATH --test CMD [--setup CMD] [--commits FILE | --last N]

NO MODEL takes part. Each commit is a run from its parent, in a scratch clone: a script lays the commit down and says
"done". It declares amendments only when it is sent back. The commands run in your environment, in each checkout, so
they must test the checkout's source and not an installed copy. The exit code is 1 if a target is missed.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

from benchmarks.replay.clone import commits_that_change_code, git
from benchmarks.replay.play import check_exit, replay
from benchmarks.replay.summary import check_agrees, is_as_hoped, table, targets


def parser():
    it = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    it.add_argument("path", type=lambda path: Path(path).resolve(), help="the clone")
    it.add_argument("--test", required=True, metavar="CMD", help="the project's test command")
    it.add_argument("--setup", metavar="CMD", help="runs first in each checkout; default: link PATH's node_modules")
    which = it.add_mutually_exclusive_group()
    which.add_argument(
        "--commits",
        type=Path,
        metavar="FILE",
        help='JSON: a list of shas or of {"sha", "old_tests_fail"}, or such lists by "owner/project"',
    )
    which.add_argument("--last", type=int, default=20, metavar="N", help="the last N that change code; default: 20")
    how = it.add_mutually_exclusive_group()
    how.add_argument("--as-fixes", action="store_true", help="start from each commit's tests, and count flags")
    how.add_argument("--check", action="store_true", help="also compare `loopctl check` with each run")
    it.add_argument("--cache", type=Path, metavar="FILE", help="keep results here, and replay only what went wrong")
    it.add_argument("--loopctl", default=Path(sys.executable).with_name("loopctl"), help="the program to measure")
    it.add_argument("--jobs", type=int, default=os.cpu_count(), metavar="N", help="default: one a core")
    it.add_argument("--json", action="store_true")
    return it


def chosen_commits(options):
    if not options.commits:
        return [{"sha": sha} for sha in islice(commits_that_change_code(options.path), options.last)]
    listed = json.loads(options.commits.read_text("utf-8-sig"))
    lists = list(listed.values()) if isinstance(listed, dict) else [listed]
    lists = [[{"sha": entry} if isinstance(entry, str) else entry for entry in entries] for entries in lists]
    ours = [entry for entries in lists if any(has(options.path, it["sha"]) for it in entries) for entry in entries]
    if missing := [entry["sha"] for entry in ours if not has(options.path, entry["sha"])]:
        raise ValueError(f"the clone lacks {missing[0]} or its parent")
    return ours


def has(clone, commit):
    try:
        return bool(git(clone, "rev-parse", "--verify", f"{commit}^"))
    except subprocess.CalledProcessError:
        return False


def replay_all(options, commits):
    cache = json.loads(options.cache.read_text()) if options.cache and options.cache.exists() else {}
    earlier = cache.setdefault(json.dumps([options.test, options.setup, options.as_fixes, str(options.loopctl)]), {})

    def recalled_or_replayed(commit):
        known = earlier.get(commit["sha"], {}) | commit
        record = known if "outcome" in known and is_as_hoped(known, options.as_fixes) else replay(options, known)
        record.pop("check_exit", None)
        if options.check and record["outcome"] != "left out":
            record["check_exit"] = check_exit(options, record["sha"])
        return record

    with ThreadPoolExecutor(options.jobs) as pool:
        for record in pool.map(recalled_or_replayed, commits):
            label = "ok" if is_as_hoped(record, options.as_fixes) and check_agrees(record) else "LOOK"
            said = "; ".join(record.get("sent_back") or [record["reason"]])
            said = f"check exits {record['check_exit']}; {said}" if "check_exit" in record else said
            print(f"{label:4} {record['sha'][:7]} {record['outcome']}: {said[:400]}", file=sys.stderr)
            earlier[record["sha"]] = record
            if options.cache:
                options.cache.write_text(json.dumps(cache, indent=1))
            yield record


def main():
    arguments = parser()
    options = arguments.parse_args()
    if not options.setup and (options.path / "node_modules").is_dir():
        options.setup = shlex.join(["ln", "-sfn", str(options.path / "node_modules"), "node_modules"])
    try:
        commits = chosen_commits(options)
    except subprocess.CalledProcessError as error:
        arguments.error(f"{options.path} must be a git clone: {error.stderr.decode().strip()}")
    except (OSError, ValueError, KeyError, TypeError) as error:
        arguments.error(f"the commits cannot be read: {error!r}. See --help")
    if not commits:
        arguments.error(f"{options.path} has none of the commits")
    records = list(replay_all(options, commits))
    goals = targets(records, options.as_fixes)
    if options.json:
        print(json.dumps({"commits": records, "targets": goals}, indent=1))
    else:
        print(table(records, options.as_fixes), end="\n\n")
        for goal in goals:
            verdict = "met" if goal["met"] else "MISSED"
            print(f"{goal['what']}: {goal['count']} of {goal['of']}. Target: {goal['target']}, {verdict}")
    return int(not all(goal["met"] for goal in goals))


if __name__ == "__main__":
    sys.exit(main())
