"""What `check` keeps between calls, and how it ends a suite early."""

import json
import os
import sys

import pytest

from loopctl.lifecycle import kept
from loopctl.spec.model import Check, Spec, Verification
from loopctl.workspace.repository import Repository
from loopctl.workspace.surroundings import given_digest
from tests.support.lamps import CHECK, assert_tidy, commit_lamps
from tests.support.project import wait_for
from tests.support.wide_suites import WIDE_SUITES, executions


def test_a_reading_and_a_copy_last_until_what_they_rest_on_changes(project):
    runs = project.tmp / "runs"
    command = f"ls -i node_modules/a/lib/a.js >> {runs}; cat node_modules/a/lib/a.js >> {runs}; {CHECK['run']}"
    commit_lamps(project, off="", files={".gitignore": "node_modules\n", "package.json": "{}"})
    project.write({"node_modules/a/lib/a.js": "one\n"})
    spec = project.spec({**CHECK, "run": command})

    def check(*flags, env=None):
        runs.write_text("")
        assert project.loopctl("check", spec, *flags, env=env).code == 0
        return runs.read_text().splitlines()

    project.write({"notes": "1"})
    first = check()
    assert (len(first), check()) == (4, [])
    project.commit()  # the tree is the next base
    project.write({"notes": "2"})
    assert check() == first[:2]
    project.write({"node_modules/a/lib/a.js": "two\n"})
    assert check()[1::2] == ["two", "two"]
    assert len(check("--fresh")) == len(check(env={"MODE": "other"})) == 4
    spec = project.spec({**CHECK, "run": f"true; {command}"})
    assert len(check(env={"MODE": "other"})) == 4
    assert "that `check` had kept" in project.loopctl("clean").stdout
    assert not list(project.home.glob("loopctl-work/*"))


@pytest.mark.parametrize("command", ["sh {0}", "sh '{0}'", 'sh "$THERE/tests.sh"', "pytest {1}"])
def test_what_a_command_names_outside_the_repository_is_part_of_the_key(repo, tmp_path, monkeypatch, command):
    script = tmp_path / "there" / "tests.sh"
    script.parent.mkdir()
    script.write_text("true")
    monkeypatch.setenv("THERE", str(script.parent))
    repo.commit({"a": ""})
    run = f"{command.format(script, script.parent)} >> {tmp_path}/log"
    spec = Spec("loop", "Do it.", verification=Verification((Check("tests", "run", run),)))
    repository = Repository.around(repo.root)
    first = given_digest(repository, spec)
    (tmp_path / "log").write_text("ran")
    assert given_digest(repository, spec) == first
    script.write_text("false")
    assert given_digest(repository, spec) != first


def built_project(project):
    """Its installer makes code from a schema. Its check builds into `out`, and has a cache as Cargo does."""
    log = project.tmp / "log"
    script = f"""
        for left in out target __pycache__; do test ! -e $left || echo $left >> {log}; done
        echo run >> {log}
        mkdir target && touch target/CACHEDIR.TAG; mkdir -p out; cp src/* out
        {sys.executable} -c 'import m; assert m.V == 1' && test -e out/a.rs && grep -q right node_modules/made
    """
    project.commit(
        {
            ".gitignore": "node_modules\nout\ntarget\n__pycache__\n",
            "npm": f"#!/bin/sh\necho install >> {log}; mkdir -p node_modules; cat schema > node_modules/made\n",
            "build.sh": script,
            **{"src/a.rs": "", "src/b.rs": "", "m.py": "V = 1\n", "schema": "right"},
        }
    )
    spec = project.spec("sh build.sh", workspace={"setup": "./npm ci"})

    def check(edits, *, deleted=()):
        project.git("checkout", "-q", "--", ".")
        project.write(edits)
        for path in deleted:
            (project.root / path).unlink()
        log.write_text("")
        verdict = project.loopctl("check", spec, "--json", env={"PYTHONDONTWRITEBYTECODE": ""}).json["verdict"]
        return verdict, log.read_text().split()

    return check


def test_a_checkout_lasts_but_nothing_of_another_tree_makes_a_check_pass(project):
    check = built_project(project)
    assert check({"src/a.rs": "// one"})[0] == "pass"
    assert check({"src/a.rs": "// two"}) == ("pass", ["target", "run"])
    verdict, log = check({}, deleted=["src/a.rs"])
    assert (verdict, log[0]) == ("fail", "run")
    verdict, log = check({"schema": "wrong"})
    assert (verdict, log[0]) == ("fail", "install")
    assert_tidy(project)


@pytest.mark.slow
def test_a_checkout_is_set_up_again_for_a_changed_input_or_package(project):
    check = built_project(project)
    assert check({"schema": "wrong"})[0] == "fail"  # the setup ran on the base first
    assert check({"m.py": "V = 1  # one\n"})[0] == "pass"
    (made,) = project.home.glob("loopctl-work/*.kept/checkout/root/node_modules/made")
    made.write_text("right, by another hand")
    assert check({"m.py": "V = 1  # two\n"}) == ("pass", ["install", "run"])


@pytest.mark.slow
def test_the_control_is_repeated_only_where_the_checks_may_have_turned_blind(project):
    runs = project.tmp / "runs"
    project.commit({"m.py": "V = 1\n", "target.txt": "m.py", "other.txt": "V = 1\n"})

    def check(files):
        project.write(files)
        runs.write_text("")
        ran = project.loopctl("check", "--check", f"echo >> {runs}; grep -q 'V = 1' $(cat target.txt)", "--json")
        return ran.json["verdict"], len(runs.read_text())

    assert check({"m.py": "V = 1  # one\n"}) == ("pass", 3)
    assert check({"m.py": "V = 1  # two\n"}) == ("pass", 1)
    assert check({"m.py": "V = 2\n", "target.txt": "other.txt"})[0] != "pass"


@pytest.mark.slow
def test_a_call_beside_another_has_its_own_checkout_and_a_killed_one_leaves_none(project):
    began = project.tmp / "began"
    script = f"test ! -e node_modules/bad; if grep -q wait a; then touch node_modules/bad {began}; sleep 600; fi"
    project.commit({"a": "", "go.sh": script, ".gitignore": "node_modules\n", "package.json": "{}"})
    project.write({"node_modules/dep.js": "", "a": "one"})
    check = ("check", "--check", "sh -e go.sh")
    assert project.loopctl(*check).code == 0

    project.write({"a": "wait"})
    running = project.start(*check)
    wait_for(began.exists)
    project.write({"a": "two"})
    assert project.loopctl(*check).code == 0
    running.kill()
    project.finish(running)
    project.loopctl("clean")
    assert not list(project.home.glob("loopctl-work/*"))
    assert project.git("status", "--short").split() == ["M", "a"]


@pytest.mark.slow
def test_a_break_ends_the_suite_but_a_case_that_needs_others_does_not(project):
    suite = WIDE_SUITES["pytest"]
    needy = {
        "state.py": "ready = False\n",
        "test_a.py": "import state\ndef test_fills():\n    state.ready = True\n    assert state.ready\n",
        "test_state.py": "import state\ndef test_uses():\n    assert state.ready\n",
    }
    suite.commit(project, modules=6, tests=5, broken=set(), files=needy)

    def check(files):
        project.write(files)
        (project.tmp / "ran").write_text("")
        return project.loopctl("check", "--check", suite.command, "--json").json

    assert check({"state.py": "ready = False\n# A comment.\n"})["verdict"] == "pass"
    broken = check({"state.py": needy["state.py"], "m4.py": "V = 0\n"})
    assert (broken["verdict"], broken["regressions"][0]["cases"]) == ("fail", ["test_m4.py::test_2"])
    assert executions(project) == 5 + 2 and "more may be wrong" in broken["notes"][0]


def test_the_longest_unused_go_first(tmp_path):
    for name, size, days in (("new", 0.6, 0), ("large", 0.6, 1), ("small", 0.1, 2), ("old", 0.1, 8)):
        index = tmp_path / f"{name}.kept" / "index.json"
        index.parent.mkdir()
        index.write_text(json.dumps({"size": int(size * kept.MOST_BYTES)}))
        os.utime(index, (0, index.stat().st_mtime - days * 86400))
    (tmp_path / "work").mkdir()
    kept.keep_within_limits(tmp_path / "work")
    assert sorted(path.stem for path in tmp_path.glob("*.kept")) == ["new", "small"]
