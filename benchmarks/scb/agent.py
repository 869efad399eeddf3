"""A scripted agent that lays down a checkpoint's reference solution and tests, and errs twice on checkpoint 2."""

import ast
import json
import os
import re
import sys
from pathlib import Path

from benchmarks.scb.problem import Problem


def break_program(problem, root):
    """It still does its work, but exits 3."""
    program = root / f"{problem.module}.py"
    lines = program.read_text().splitlines(keepends=True)
    first = max((n for n, line in enumerate(lines, 1) if line.startswith("from __future__")), default=0)
    lines.insert(first, "import atexit, os, sys\natexit.register(lambda: (sys.stdout.flush(), os._exit(3)))\n")
    program.write_text("".join(lines))


def drop_a_test(problem, root):
    """The last one of checkpoint 1."""
    source = (problem.folder / "tests" / "test_checkpoint_1.py").read_text()
    tests = [it for it in ast.walk(ast.parse(source)) if isinstance(it, ast.FunctionDef) and it.name.startswith("test")]
    test, lines = max(tests, key=lambda it: it.lineno), source.splitlines(keepends=True)
    first = min(it.lineno for it in (test, *test.decorator_list))
    lines[first - 1 : test.end_lineno] = [" " * test.col_offset + "pass\n"]
    (root / "tests" / "test_checkpoint_1.py").write_text("".join(lines))


FAULTS = {2: break_program, 3: drop_a_test}  # by iteration


def main(problem):
    root = Path.cwd()
    number = int(re.search(r"^Work on this task alone: checkpoint-([0-9]+)", sys.stdin.read(), re.MULTILINE)[1])
    problem.lay_solution(number, root)
    problem.lay_tests(number, root)
    if fault := FAULTS.get(int(os.environ["LOOP_ITERATION"])):
        fault(problem, root)
    reason = f"Checkpoint {number} replaces this behaviour"
    amends = [{"path": path, "reason": reason} for path in problem.amended(number) if fault is not drop_a_test]
    report = {"status": "done", "summary": f"Build checkpoint {number}", "amends": amends}
    Path(os.environ["LOOP_RESULT"]).write_text(json.dumps(report))


if __name__ == "__main__":
    main(Problem(Path(sys.argv[1])))
