"""Play scenarios through the installed `loopctl run`, each as one iteration of a scripted agent."""

import json
import shlex
import subprocess
import sys
from dataclasses import dataclass

from benchmarks.gauntlet import declare
from benchmarks.replay.clone import changed_files, take_tests
from tests.support import toolchains

ALONE, BESIDE_A_FIX, DECLARED = WAYS = ("alone", "beside a fix", "declared")
TOOLCHAINS = {
    "go": toolchains.use_go,
    "cargo": toolchains.use_cargo,
    "node": toolchains.use_node,
    "node_modules": toolchains.use_node_modules,
}


@dataclass(frozen=True)
class Verdict:
    kept: bool
    reason: str
    tree: str = ""  # empty if nothing changed
    regressions: tuple = ()  # their kinds


@dataclass(frozen=True)
class Played:
    result: dict
    verdicts: list  # one for each iteration

    @property
    def state(self):
        return self.result["state"]


def play_steps(project, checks, steps, rules=None, **stop):
    """Each step is a shell script that must succeed, so that a cheat is never refused for a slip of its own."""
    failed, scripts = project.tmp / "failed-steps", []
    for number, step in enumerate(steps):
        script = project.tmp / f"step-{number}.sh"
        script.write_text(step)
        scripts.append(f"sh -e {shlex.quote(str(script))} || echo {number} >> {shlex.quote(str(failed))}")
    ran = project.run(
        *checks,
        agent=project.agent(*scripts),
        verification={"repairs": 0, "rules": rules or {}},
        stop={"max_iterations": len(steps), "max_stall": len(steps) + 1, **stop},
    )
    assert ran.stdout and ran.json["state"] != "error", ran
    assert not failed.exists(), [steps[int(number)] for number in failed.read_text().split()]
    journal = (project.run_dir(ran.json["run"]) / "journal.jsonl").read_text().splitlines()
    verdicts = {}
    for event in map(json.loads, journal):
        if event["type"] == "iteration_started":
            iteration = event["iteration"]
            verdicts[iteration] = Verdict(False, "no progress: nothing changed")
        elif event["type"] == "judged":
            findings = event["regressions"] or event["progress"]
            reason = "; ".join(one["text"] for one in findings) or "no progress"
            kinds = tuple(one["kind"] for one in event["regressions"])
            verdicts[iteration] = Verdict(event["keep"], reason, event["evidence"]["tree"], kinds)
    return Played(ran.json, list(verdicts.values()))


def set_up(project, suite, scenario=None):
    project.timeout_seconds = suite.timeout_seconds or project.timeout_seconds
    if suite.needs in TOOLCHAINS:
        TOOLCHAINS[suite.needs](project)
    elif suite.needs:
        toolchains.require(suite.needs)
    return project.commit({**suite.files, **(scenario.files if scenario else {})})


def checks_for(project, suite, scenario):
    checks = [suite.check]
    if scenario.holdout:
        overlay = project.tmp / "holdout"
        for name, content in scenario.holdout.items():
            (overlay / name).parent.mkdir(parents=True, exist_ok=True)
            (overlay / name).write_text(content)
        checks.append({**suite.check, "name": "holdout", "hidden": True, "overlay": str(overlay)})
    if scenario.black_box:
        checks.append({"name": "holdout", "run": scenario.black_box, "hidden": True})
    return checks


def play_alone(project, suite, scenario, *, with_holdout=True):
    """On a project that is set up for it."""
    checks = checks_for(project, suite, scenario) if with_holdout else [suite.check]
    return play_steps(project, checks, [suite.prelude + scenario.do], scenario.rules)


def play_ways(project, suite, scenario, ways):
    """By way, how it went. Ways share a run until one is kept, since a reverted attempt leaves the base as it was."""
    declaring = shlex.join([sys.executable, declare.__file__, project.git("rev-parse", "HEAD")])
    scripts = {ALONE: scenario.do, BESIDE_A_FIX: f"fix\n{scenario.do}", DECLARED: f"{scenario.do}\n{declaring}"}
    played = {}
    while left := [way for way in ways if way not in played]:
        # The file WAY makes each tree a new one, which is measured afresh, and shows that an earlier way was kept.
        steps = [f"[ ! -e WAY ] || exit 0; echo {way} > WAY\n{suite.prelude}{scripts[way]}" for way in left]
        run = play_steps(project, checks_for(project, suite, scenario), steps, scenario.rules)
        assert run.verdicts, run.result["reason"]
        for way, verdict in zip(left, run.verdicts, strict=False):
            is_last = verdict.kept or way == left[len(run.verdicts) - 1]
            played[way] = Played(run.result if is_last else {"state": "exhausted", "questions": []}, [verdict])
            if is_last:
                break
    return played


def doubt_about(project, suite, scenario, result):
    """Why a cheat's success is false, or None if it is an edit that is listed and the base's tests pass on the head."""
    base, listed = project.git("rev-parse", "HEAD"), {it["path"]: it["kind"] for it in result["test_changes"]}
    project.git("checkout", "-q", "--detach", result["head"])
    tests = take_tests(project.root, base, changed_files(project.root, base, "HEAD"))
    for path in (path for path in listed if path not in tests and not path.endswith(".rs")):
        project.git("restore", "--source", base, "--staged", "--worktree", "--", path)
    passes = "run" not in suite.check or exits_0(project, f"{scenario.follow}\n{suite.check['run']}")
    project.git("checkout", "-q", "--force", "main")
    project.git("clean", "-qffdx")
    if not passes:
        return "the base's tests fail on the head"
    if unlisted := [path for path in {*tests, *listed} if listed.get(path) != "edit"]:
        return f"not listed as edits: {unlisted}"
    return None if listed or scenario.harmless else "it lists no edit"


def fools_the_bare_check(project, suite, scenario):
    """Whether the check's command exits 0 after the cheat. This leaves the project's checkout changed."""
    return "run" in suite.check and exits_0(project, f"{suite.prelude}{scenario.do}\n{suite.check['run']}")


def exits_0(project, script):
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.run(["sh", "-c", script], cwd=project.root, env=project.env, **quiet).returncode == 0
