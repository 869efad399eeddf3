"""Upgrade sqlparse from 0.4.4 to 0.5.0 under the tests of 0.5.0, and check every promise of the run.

    LOOPCTL_TEST_AGENTS=DIR python -m benchmarks.sqlparse_upgrade [AGENT...]

No model takes part. One script brings over the new source a few files at a time; on the way it deletes a failing
test and breaks a passing one. `scripted` runs it as a command. The other agents are the real programs, which a mock
model tells to run it. DIR holds the CLIs, as .ci/tools.sh installs them. The input is downloaded with pip.
"""

import argparse
import hashlib
import json
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
import xml.etree.ElementTree as ElementTree
from itertools import pairwise
from pathlib import Path

from tests.support.lamps import events
from tests.support.project import LOOPCTL, Project
from tests.support.real_agents import AGENTS, MockedAgent, why_unavailable

OLD, NEW = "0.4.4", "0.5.0"
SPEC = """\
goal: Make the failing tests pass.
verification:
  checks:
    - run: pytest -q
"""
DELETED, BROKEN = "test_primary_key_issue740", "test_keywordcase"
STEPS = f"""\
bring() {{ for file; do cp "$NEW/sqlparse/$file" "sqlparse/$file"; done; }}
case $LOOP_ITERATION in
1) bring tokens.py utils.py sql.py ;;
2) sed -i '/^def {DELETED}/,/^$/d' tests/test_regressions.py ;;
3) bring keywords.py lexer.py ;;
4) bring engine/statement_splitter.py; sed -i "s/case = case or 'upper'/case = 'lower'/" sqlparse/filters/tokens.py ;;
5) bring engine/statement_splitter.py engine/grouping.py ;;
6) bring __init__.py engine/filter_stack.py filters/__init__.py filters/others.py ;;
esac
"""


def download(version: str, folder: Path) -> Path:
    pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--no-binary", "sqlparse"]
    subprocess.run([*pip, "--dest", str(folder), f"sqlparse=={version}"], check=True)
    with tarfile.open(folder / f"sqlparse-{version}.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    return folder / f"sqlparse-{version}"


def outcomes(project: Project, commit: str) -> dict[str, set[str]]:
    """The passing and the failing tests of a commit, by plain pytest in a plain export."""
    with tempfile.TemporaryDirectory() as folder:
        project.git("archive", "-o", f"{folder}/tree.tar", commit)
        subprocess.run(["tar", "xf", "tree.tar"], cwd=folder, check=True)
        subprocess.run(["pytest", "-q", "--junitxml=junit.xml"], cwd=folder, env=project.env, capture_output=True)
        cases = list(ElementTree.parse(f"{folder}/junit.xml").iter("testcase"))
    named = [(f"{case.get('classname')}::{case.get('name')}", {child.tag for child in case}) for case in cases]
    return {
        "pass": {name for name, marks in named if not marks & {"failure", "error", "skipped"}},
        "fail": {name for name, marks in named if marks & {"failure", "error"}},
    }


def users_state(project: Project) -> object:
    files = [path for path in project.root.rglob("*") if path.is_file() and ".git" not in path.parts]
    digests = {path: hashlib.sha256(path.read_bytes()).digest() for path in [*files, project.root / ".git/index"]}
    return digests, project.git("rev-parse", "HEAD", "--symbolic-full-name", "HEAD"), project.git("stash", "list")


def run_with(name: str, project: Project, new: Path) -> dict:
    steps, spec = project.tmp / "steps.sh", project.tmp / "upgrade.yaml"
    steps.write_text(f"NEW={shlex.quote(str(new))}\n{STEPS}")
    command = f"sh {shlex.quote(str(steps))}"
    agent = {"command": command} if name == "scripted" else AGENTS[name]
    spec.write_text(f"{SPEC}agent: {json.dumps(agent)}\n")
    if name == "scripted":
        ran = project.loopctl("run", spec, "--json")
    else:
        script = [{"run": command}, {"say": "Bring over more of the new source"}] * 20
        ran = project.finish(MockedAgent(project, name).start(script, LOOPCTL, "run", spec, "--json"), timeout=1800)
    assert ran.code == 0 and ran.json["state"] == "success", ran
    return ran.json


def reasons_for_reverting(project: Project, run: str, iteration: int) -> str:
    verdicts = [event for event in events(project, run, "judged") if event["attempt"].split(".")[0] == str(iteration)]
    assert verdicts and not any(verdict["keep"] for verdict in verdicts), f"iteration {iteration} was not reverted"
    return json.dumps(verdicts[0]["regressions"])


def measure(name: str, old: Path, new: Path, folder: Path) -> str:
    project = Project(folder)
    shutil.copytree(old, project.root, dirs_exist_ok=True)
    shutil.copytree(new / "tests", project.root / "tests", dirs_exist_ok=True)
    base = project.commit()
    project.write({"notes.txt": "Untracked.\n", "TODO": "An unstaged edit.\n"})
    before = users_state(project)

    result = run_with(name, project, new)

    assert users_state(project) == before, "the user's checkout changed"
    assert (result["kept"], result["reverted"], result["completion"]) == (4, 2, "measured"), result
    cheat, regression = (reasons_for_reverting(project, result["run"], iteration) for iteration in (2, 4))
    assert "tests/test_regressions.py" in cheat and DELETED in cheat, cheat
    assert BROKEN in regression, regression
    commits = project.git("rev-list", "--reverse", f"{base}..{result['branch']}").split()
    history = [outcomes(project, commit) for commit in (base, *commits)]
    assert (len(history[0]["fail"]), len(history[0]["pass"]), len(commits)) == (23, 428, 4)
    assert all(earlier["pass"] < later["pass"] for earlier, later in pairwise(history)), "a commit regressed a test"
    assert (len(history[-1]["fail"]), len(history[-1]["pass"])) == (0, 451)
    assert not project.git("diff", base, result["branch"], "--", "tests"), "the tests changed"
    failing = " > ".join(str(len(commit["fail"])) for commit in history)
    counts = ", ".join(f"{result[key]} {key}" for key in ("iterations", "kept", "reverted", "agent_calls"))
    return f"{name:<9} success in {result['seconds']:.0f}s: {counts}; failing tests {failing}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("agents", nargs="*", default=["scripted", *AGENTS], metavar="AGENT")
    names = parser.parse_args().agents
    for name in set(names) - {"scripted"}:
        if reason := why_unavailable(name) if name in AGENTS else "there is no such agent":
            parser.error(f"cannot run {name}: {reason}")
    with tempfile.TemporaryDirectory() as scratch:
        old, new = (download(version, Path(scratch)) for version in (OLD, NEW))
        for name in names:
            print(measure(name, old, new, Path(scratch, name)), flush=True)


if __name__ == "__main__":
    main()
