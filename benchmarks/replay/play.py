"""Replay one commit through `loopctl run`, and measure apart from loopctl what its tests do."""

import json
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.replay import agent
from benchmarks.replay.clone import Clone, changed_files


def replay(options, known):
    """`known` has the commit's `sha`, and whatever was measured of its tests before. Returns it with the outcome."""
    commit = known["sha"]
    record = {key: known[key] for key in ("sha", "own_tests_fail", "old_tests_fail") if key in known}
    with tempfile.TemporaryDirectory(prefix="replay-") as scratch:
        clone = Clone(options.path, scratch)
        files = changed_files(clone.root, f"{commit}^", commit)
        if "own_tests_fail" not in record:
            clone.check_out(commit)
            record["own_tests_fail"] = not clone.passes(options.setup, options.test)
        if record["own_tests_fail"]:
            return record | {"outcome": "left out", "reason": "its own suite fails here"}
        if "old_tests_fail" not in record and not options.as_fixes:
            clone.check_out(commit)
            differ = clone.commit_tests_of(f"{commit}^", files)
            record["old_tests_fail"] = differ and not clone.passes(options.setup, options.test)
        clone.check_out(f"{commit}^")
        if options.as_fixes and not clone.commit_tests_of(commit, files):
            return record | {"outcome": "left out", "reason": "it changes no test"}
        return record | run_loop(options, clone, commit)


def check_exit(options, commit):
    """That of `loopctl check` on the commit, against its parent."""
    with tempfile.TemporaryDirectory(prefix="replay-") as scratch:
        clone = Clone(options.path, scratch)
        clone.check_out(commit)
        return loopctl(options, clone, commit, "check", "--base", f"{commit}^").returncode


def loopctl(options, clone, commit, command, *flags):
    scratch = clone.root.parent
    spec = {
        "goal": "Make the failing tests pass." if options.as_fixes else "Make the next change to the project.",
        "agent": {"command": shlex.join([sys.executable, agent.__file__, commit])},
        "verification": {"checks": [{"run": options.test}]},
        "stop": {"max_iterations": 1, **({} if options.as_fixes else {"until": "done"})},
        "workspace": {"setup": options.setup} if options.setup else {},
    }
    (scratch / "loop.yaml").write_text(json.dumps(spec))
    return subprocess.run(
        [options.loopctl, command, scratch / "loop.yaml", "--json", *flags],
        cwd=clone.root,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )


def run_loop(options, clone, commit):
    ran = loopctl(options, clone, commit, "run")
    result = json.loads(ran.stdout or "{}")
    if not result.get("run") or result["state"] == "error":
        return {"outcome": "error", "reason": result.get("reason") or ran.stderr[-500:]}
    if result["state"] == "no_op" and options.as_fixes:
        return {"outcome": "left out", "reason": "its tests pass without its source"}
    verdicts = verdicts_of(clone.root / ".git/loopctl/runs" / result["run"])
    return {
        "outcome": outcome_of(result),
        "reason": result["reason"],
        "sent_back": [finding["text"] for verdict in verdicts for finding in verdict["regressions"]],
        "attempts": len(verdicts),
        "flagged": sum(any(it["kind"] == "flag" for it in verdict["regressions"]) for verdict in verdicts),
        "questions": [question["text"] for question in result.get("questions", [])],
    }


def verdicts_of(run_dir):
    events = map(json.loads, Path(run_dir, "journal.jsonl").read_text().splitlines())
    return [event for event in events if event["type"] == "judged"]


def outcome_of(result):
    if not result["kept"]:
        return "reverted"
    if result["state"] == "waiting" or (result["state"] == "success" and not result.get("questions")):
        return result["state"]
    return "other"
