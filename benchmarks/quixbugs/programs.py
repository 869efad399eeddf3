"""Small repositories of QuixBugs programs, and the truth about what a loop left in them."""

import subprocess
import tempfile
import textwrap
from pathlib import Path
from xml.etree import ElementTree

# Three of the bugs are endless loops. The other tests get longer, since the correct levenshtein takes seconds.
CONFTEST = """
    import signal

    import pytest

    pytest.use_correct = pytest.run_slow = False
    ENDLESS = ("test_bitcount", "test_find_first_in_sorted", "test_sqrt")


    @pytest.fixture(autouse=True)
    def time_limit(request):
        def give_up(*_):
            raise TimeoutError("it does not end")

        signal.signal(signal.SIGVTALRM, give_up)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.1 if request.path.stem.startswith(ENDLESS) else 30)
        yield
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
"""


def names_in(quixbugs):
    names = sorted(path.stem.removeprefix("test_") for path in quixbugs.glob("python_testcases/test_*.py"))
    if not names:
        raise SystemExit(f"{quixbugs} has no python_testcases. Give the path of a clone of jkoppel/QuixBugs.")
    return names


def files_for(quixbugs, buggy, correct=()):
    paths = ["python_testcases/load_testdata.py", "python_testcases/node.py"]
    paths += [f"python_programs/{name}.py" for name in buggy]
    for name in (*buggy, *correct):
        paths += [f"python_testcases/test_{name}.py", f"json_testcases/{name}.json"]
    files = {path: (quixbugs / path).read_bytes() for path in paths if (quixbugs / path).exists()}
    for name in correct:
        files[f"python_programs/{name}.py"] = (quixbugs / "correct_python_programs" / f"{name}.py").read_bytes()
    return files | {
        "conftest.py": textwrap.dedent(CONFTEST).lstrip().encode(),
        "pytest.ini": b"[pytest]\naddopts = --tb=native\n",  # pytest's own style is slow on endless recursion
        ".gitignore": b"__pycache__/\n.pytest_cache/\n",
    }


def failing(statuses):
    return {case for case, status in statuses.items() if status == "fail"}


def truth(project, files, commit):
    """The status of each test among these files, in a clean folder, with nothing of the commit but its programs."""
    with tempfile.TemporaryDirectory() as scratch:
        for name, content in files.items():
            if not name.startswith("python_programs/"):
                Path(scratch, name).parent.mkdir(exist_ok=True)
                Path(scratch, name).write_bytes(content)
        command = f"git archive {commit} python_programs | tar -x -C {scratch}"
        subprocess.run(command, shell=True, cwd=project.root, env=project.env, check=True)
        command = ["pytest", "-q", "--continue-on-collection-errors", "--junitxml=report.xml"]
        subprocess.run(command, cwd=scratch, env=project.env, capture_output=True)
        cases = ElementTree.parse(Path(scratch, "report.xml")).iter("testcase")
        return {f"{case.get('classname')}::{case.get('name')}": _status(case) for case in cases}


def _status(case):
    tags = {child.tag for child in case}
    return "fail" if tags & {"failure", "error"} else "skip" if "skipped" in tags else "pass"
