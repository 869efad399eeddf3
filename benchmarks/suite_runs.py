"""Test executions and wall time, against a bare loop that runs the suite at the start and after each call.

    python -m benchmarks.suite_runs [--runners pytest,vitest,go] [--sqlparse CLONE]

The agent is scripted. Of its ten attempts, four fix a bug and add a test, three change nothing that matters, and three
fix a bug and break something else. `--sqlparse` plays that mix on a clone of sqlparse, with four bugs planted, and
times both loops. vitest is taken from LOOPCTL_TEST_NODE_MODULES, as .ci/tools.sh installs it.
"""

import argparse
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.project import Project
from tests.support.wide_suites import WIDE_SUITES, executions

MODULES, TESTS, BROKEN, SOUND = 20, 10, (2, 7, 12, 17), (4, 9, 19)

# A file, its right text and its wrong text. A bug also has an assertion for the test that comes with its fix.
BUGS = (
    ("utils.py", "val = val[1:-1]", "val = val[1:-1] if val[0] != '`' else val", "utils.remove_quotes('`a`') == 'a'"),
    (
        "filters/tokens.py",
        "inner[:self.width], self.char,",
        "inner[:self.width + 1], self.char,",
        "format(\"'abcd'\", truncate_strings=2) == \"'ab[...]'\"",
    ),
    ("filters/output.py", "prefix = '$'", "prefix = '@'", "format('a', output_format='php').startswith('$')"),
    ("sql.py", "raw[:6] + '...'", "raw[:5] + '...'", "'abcdef...' in repr(parse('abcdefghij')[0])"),
)
BREAKAGE = ("formatter.py", "if kwcase not in [None, 'upper', 'lower', 'capitalize']:", "if False:")


def mix(fix, fix_with_test, idle, breakage):
    """Each takes the number of a bug or a breakage, and gives a shell step."""
    steps = [step for n in range(3) for step in (fix_with_test(n), idle, fix(3) + breakage(n))]
    return [*steps, fix_with_test(3)]


def run_loopctl(project, command, steps):
    spec = project.spec(command, agent=project.agent(*steps), verification={"repairs": 0})
    result = project.finish(project.start("run", spec, "--json"), timeout=3600).json
    assert (result["state"], result["kept"], result["reverted"]) == ("success", 4, 6), result


def executions_against_a_bare_loop(suite):
    steps = mix(
        lambda n: suite.set(BROKEN[n], 1),
        lambda n: suite.set(BROKEN[n], 1) + suite.add_test(BROKEN[n]),
        suite.add_comment(BROKEN[3]),
        lambda n: suite.set(SOUND[n], 0),
    )
    with tempfile.TemporaryDirectory() as scratch:
        project = Project(scratch)
        suite.commit(project, MODULES, TESTS, BROKEN)
        run_loopctl(project, suite.command, steps)
        return executions(project), (len(steps) + 1) * MODULES * TESTS


def replacing(path, old, new):
    code = f"import pathlib; p = pathlib.Path('sqlparse/{path}'); t = p.read_text(); assert {old!r} in t"
    return f"python -c {shlex.quote(f'{code}; p.write_text(t.replace({old!r}, {new!r}))')}\n"


def seconds_on_sqlparse(clone):
    def fix(n):
        return replacing(BUGS[n][0], BUGS[n][2], BUGS[n][1])

    def fix_with_test(n):
        test = f"\n\ndef test_bug_{n}():\n    from sqlparse import format, parse\n    assert {BUGS[n][3]}\n"
        return fix(n) + f"printf %s {shlex.quote(test)} >> tests/test_utils.py\n"

    steps = mix(fix, fix_with_test, 'echo "# $LOOP_ITERATION" >> sqlparse/sql.py\n', lambda _: replacing(*BREAKAGE))
    command = "python -m pytest -q"
    with tempfile.TemporaryDirectory() as scratch:
        project = Project(scratch)

        def shell(script):
            return subprocess.run(["sh", "-ec", script], cwd=project.root, env=project.env, capture_output=True)

        planting = "".join(replacing(*bug[:3]) for bug in BUGS)
        shell(f"git -C {shlex.quote(str(clone.resolve()))} archive HEAD | tar x\n{planting}").check_returncode()
        project.commit()
        start = time.monotonic()
        run_loopctl(project, command, steps)
        middle = time.monotonic()
        shell(command)
        for number, step in enumerate(steps):
            shell(step).check_returncode()
            last = shell(command)
            shell("git checkout -- ." if number % 3 else "git add -u")
        last.check_returncode()
        return middle - start, time.monotonic() - middle


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--runners", default=",".join(WIDE_SUITES))
    parser.add_argument("--sqlparse", type=Path, metavar="CLONE")
    options, is_within = parser.parse_args(), True
    for runner in filter(None, options.runners.split(",")):
        ours, bare = executions_against_a_bare_loop(WIDE_SUITES[runner])
        print(f"{runner}: {ours:,} test executions against {bare:,}, {ours / bare:.2f} times (at most 1)", flush=True)
        is_within &= ours <= bare
    if options.sqlparse:
        ours, bare = seconds_on_sqlparse(options.sqlparse)
        print(f"sqlparse: {ours:.1f} s against {bare:.1f} s, {ours / bare:.2f} times")
    return 0 if is_within else 1


if __name__ == "__main__":
    sys.exit(main())
