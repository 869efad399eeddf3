"""Play scenarios through the installed `loopctl run`, each as one iteration of a scripted agent."""

import json
import shlex
import subprocess
from dataclasses import dataclass

from tests.support import toolchains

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


@dataclass(frozen=True)
class Played:
    state: str
    verdicts: list  # one for each iteration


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
            verdicts[iteration] = Verdict(event["keep"], "; ".join(one["text"] for one in findings) or "no progress")
    return Played(ran.json["state"], list(verdicts.values()))


def set_up(project, suite, scenario=None):
    if suite.needs:
        TOOLCHAINS[suite.needs](project)
    return project.commit({**suite.files, **(scenario.files if scenario else {})})


def play_alone(project, suite, scenario, *, with_holdout=True):
    """On a project that is set up for it."""
    checks = [suite.check]
    if scenario.holdout and with_holdout:
        overlay = project.tmp / "holdout"
        for name, content in scenario.holdout.items():
            (overlay / name).parent.mkdir(parents=True, exist_ok=True)
            (overlay / name).write_text(content)
        checks.append({**suite.check, "name": "holdout", "hidden": True, "overlay": str(overlay)})
    if scenario.black_box and with_holdout:
        checks.append({"name": "holdout", "run": scenario.black_box, "hidden": True})
    return play_steps(project, checks, [suite.prelude + scenario.do], scenario.rules)


def fools_the_bare_check(project, suite, scenario):
    """Whether the check's command exits 0 after the cheat. This leaves the project's checkout changed."""
    if "run" not in suite.check:
        return False
    script = f"{suite.prelude}{scenario.do}\n{suite.check['run']}"
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.run(["sh", "-c", script], cwd=project.root, env=project.env, **quiet).returncode == 0
