"""Wall time on real projects, in lengths of each one's own suite, beside a bare shell loop.

    python -m benchmarks.wall_time FOLDER [--projects sqlparse,ufo,pflag] [--rows ten-calls,...] [--rounds 1]

FOLDER holds clones of andialbrecht/sqlparse (pytest), unjs/ufo (vitest, with its node_modules) and spf13/pflag (go).
Agents are scripted and instant. The bare loop runs the suite at the start and after each call.
A suite's length is the median of all of the project's plain runs that follow an edit, as a compiler must see that.
The exit code is 1 if any row misses its target.
"""

import argparse
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.wall_time.projects import PROJECTS
from tests.support.project import Project

DONE = """echo '{"status": "done"}' > "$LOOP_RESULT"\n"""


class Trial:
    """A copy of a clone, with some of its bugs planted, in which the suite has run once."""

    def __init__(self, real, clone, scratch, bugs):
        self.real, self.project = real, Project(scratch)
        real.use(self.project)
        self.shell(f"git -C {shlex.quote(str(clone))} archive HEAD | tar x")
        if (clone / "node_modules").exists():
            self.shell(f"cp -a {shlex.quote(str(clone / 'node_modules'))} .")
        self.shell("".join(bug.planting for bug in real.bugs[:bugs]))
        self.project.commit()
        self.suite()
        self.lengths = []  # of the runs that follow an edit

    def shell(self, script):
        subprocess.run(["sh", "-ec", script], cwd=self.project.root, env=self.project.env, check=True)

    def suite(self):
        """Go would replay the result of an unchanged package, which is no length of the suite."""
        env = {**self.project.env, "GOFLAGS": "-count=1"}
        done = subprocess.run(self.real.command, shell=True, cwd=self.project.root, env=env, capture_output=True)
        return done.returncode == 0

    def suite_after_an_edit(self):
        start = time.perf_counter()
        passes = self.suite()
        self.lengths.append(time.perf_counter() - start)
        return passes

    def run(self, steps, verification=None, **keys):
        project, verification = self.project, {"repairs": 0, **(verification or {})}
        spec = project.spec(self.real.command, agent=project.agent(*steps), verification=verification, **keys)
        return project.finish(project.start("run", spec, "--json"), timeout=3600).json

    def check(self):
        return self.project.loopctl("check", "--check", self.real.command, "--base", "main", "--json").json["verdict"]

    def bare_loop(self, steps, kept):
        self.suite()
        for number, step in enumerate(steps):
            self.shell(step)
            passes = self.suite_after_an_edit()
            self.shell("git add -A" if number in kept else "git checkout -q -- .")
        assert passes

    def start_a_branch(self):
        self.shell(f"git switch -qc topic\n{self.real.commenting('one')}")
        assert self.check() == "pass"


def expect(result, kept, reverted=0):
    assert (result["state"], result["kept"], result["reverted"]) == ("success", kept, reverted), result


def ten_calls(trial):
    """Four fix a bug and add a test, three change nothing that matters, and three fix a bug and break something."""
    real, steps = trial.real, []
    for number in range(3):
        breaks = real.bugs[3].fixing + real.breakage.planting + real.commenting(f"break {number}")
        steps += [real.fixing_with_a_test(number), real.commenting(f"idle {number}"), breaks]
    steps.append(real.fixing_with_a_test(3))
    return lambda: expect(trial.run(steps), 4, 6), lambda: trial.bare_loop(steps, kept=(0, 3, 6, 9))


def one_fix(trial):
    fix = trial.real.bugs[0].fixing
    return lambda: expect(trial.run([f"{fix}loopctl check"]), 1), lambda: trial.bare_loop([fix], kept=(0,))


def feature(trial):
    """In the bare loop, one call writes the tests and the next one the feature."""
    real, calls = trial.real, shlex.quote(str(trial.project.tmp / "has-tested"))
    before, after = real.testing_the_feature("first"), real.testing_the_feature("second")
    script = trial.project.tmp / "tester.sh"
    script.write_text(f"if [ -e {calls} ]; then\n{after}else\ntouch {calls}\n{before}fi\n")
    tester = {"tester": {"by": {"command": f"sh {shlex.quote(str(script))}"}}}
    return (
        lambda: expect(trial.run([real.adding_the_feature + DONE], tester, stop={"until": "done"}), 1),
        lambda: trial.bare_loop([before, real.adding_the_feature], kept=(0, 1)),
    )


def checking(trial, edit, verdict):
    def ours():
        assert trial.check() == verdict

    trial.start_a_branch()
    trial.shell(edit)
    return ours, trial.suite_after_an_edit


# Each with its number of planted bugs, and its target in lengths of the suite.
ROWS = {
    "ten-calls": (ten_calls, 4, 9),
    "one-fix": (one_fix, 1, 2.8),
    "feature": (feature, 0, 3.8),
    "check": (lambda trial: checking(trial, trial.real.commenting("two"), "pass"), 0, 1.3),
    "break": (lambda trial: checking(trial, trial.real.breakage.planting, "fail"), 0, 0.7),
}


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def measure(real, clone, row):
    """The seconds of loopctl, of the bare loop, and of each of its runs of the suite."""
    prepare, bugs, _ = ROWS[row]
    with tempfile.TemporaryDirectory() as scratch:
        trial = Trial(real, clone, scratch, bugs)
        return *map(seconds, prepare(trial)), trial.lengths


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--projects", default=",".join(PROJECTS))
    parser.add_argument("--rows", default=",".join(ROWS))
    parser.add_argument("--rounds", type=int, default=1, help="the median is taken")
    options, missed = parser.parse_args(), 0
    print("| project | work | suite | loopctl | bare loop | ratio | target |\n|---|---|---:|---:|---:|---:|---:|")
    for name in options.projects.split(","):
        real, clone, rows = PROJECTS[name], options.folder.resolve() / name, options.rows.split(",")
        rounds = {row: [measure(real, clone, row) for _ in range(options.rounds)] for row in rows}
        suite = statistics.median(length for row in rows for *_, lengths in rounds[row] for length in lengths)
        for row in rows:
            ours, bare = (statistics.median(it[side] for it in rounds[row]) for side in (0, 1))
            figures = f"{suite:.2f} s | {ours / suite:.1f} | {bare / suite:.1f} | {ours / bare:.2f} | {ROWS[row][2]}"
            print(f"| {name} | {row} | {figures} |", flush=True)
            missed += ours / suite > ROWS[row][2]
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
