import json
import os

import pytest

from loopctl.errors import LoopError, UsageError
from loopctl.spec.model import Workspace
from loopctl.workspace.copying import require_checkout_possible
from loopctl.workspace.repository import Repository
from tests.support.toolchains import use_node


def assert_nothing_was_made(project):
    assert project.git("branch", "--list", "loop/*") == ""
    assert len(project.git("worktree", "list").splitlines()) == 1


def test_auto_copies_a_monorepo_whose_links_stay_in_the_worktree(project):
    project.commit(
        {
            ".gitignore": "node_modules/\n.env\nbuild/\n",
            "package.json": "{}",
            "packages/lib/package.json": "{}",
            "packages/lib/value": "old",
        }
    )
    shim = f"#!/bin/sh\ncat {project.root}/packages/lib/value\n"
    project.write({"node_modules/.bin/shim": shim, "packages/lib/node_modules/dep/index.js": "dep"})
    project.write({".env": "A=1", "build/out": "", "../sibling/file": "beside"})
    modules = project.root / "node_modules"
    (modules / "relative").symlink_to("../packages/lib")
    (modules / "absolute").symlink_to(project.root / "packages/lib")
    (modules / "sibling").symlink_to("../../sibling")
    check = """set -e
        test -f packages/lib/node_modules/dep/index.js; test -f .env; test -f node_modules/sibling/file
        test ! -e build
        test "$(cat node_modules/relative/value)$(node_modules/.bin/shim)" = newnew"""
    agent = project.agent("printf new > node_modules/absolute/value; echo B=2 >> .env")

    ran = project.run(check, agent=agent, workspace={"copy": ["auto", ".env"]})

    assert ran.json["state"] == "success", ran
    assert project.git("diff", "--name-only", "main", ran.json["branch"]) == "packages/lib/value"
    assert (project.root / "packages/lib/value").read_text() == "old"
    assert (project.root / ".env").read_text() == "A=1"


def test_links_are_never_staged_and_survive_a_revert_and_npm_ci(project):
    use_node(project)
    lock = {"name": "app", "lockfileVersion": 3, "packages": {"": {"name": "app"}}}
    project.commit(
        {
            ".gitignore": "node_modules/\ndata/\n",
            "package.json": '{"name": "app"}',
            "package-lock.json": json.dumps(lock),
        }
    )
    users = {"node_modules/dep/index.js": "1", "node_modules/@scope/dep/index.js": "2", "data/big": "3"}
    project.write({**users, "node_modules/.package-lock.json": "{}"})
    agent = project.agent(
        "npm ci --no-audit && echo ran > data/npm; echo junk > junk", "git add -A; git commit -qm Mine; touch done"
    )
    check = "test -f done && test -f data/big && test -f node_modules/@scope/dep/index.js"

    ran = project.run(check, agent=agent, workspace={"link": ["node_modules", "data"]}, verification={"repairs": 0})

    assert (ran.json["state"], ran.json["reverted"]) == ("success", 1), ran
    assert project.git("diff", "--name-only", "main", ran.json["branch"]) == "done"
    assert {name: (project.root / name).read_text() for name in users} == users
    assert (project.root / "node_modules/.package-lock.json").read_text() == "{}"
    assert (project.root / "data/npm").read_text() == "ran\n"


def test_a_bad_path_is_refused_before_anything_is_made(project):
    commit = project.commit({"src/a": ""})
    project.write({"data/a": ""})

    ran = project.run("test -f done", agent=project.agent(), workspace={"copy": ["absent"]})

    assert ran.code == 2 and "does not exist" in ran.stderr, ran
    assert_nothing_was_made(project)
    for workspace, words in [
        (Workspace(link=("src",)), "tracks"),
        (Workspace(copy=("../home",)), "outside"),
        (Workspace(copy=("data/a",), link=("data",)), "data/a, and `workspace.link` names data"),
    ]:
        with pytest.raises(UsageError, match=words):
            require_checkout_possible(Repository.around(project.root), commit, workspace)


def test_setup_runs_again_when_a_manifest_changes_and_nothing_is_copied(project):
    project.commit({".gitignore": "node_modules/\n", "package.json": "{}"})
    project.write({"node_modules/users": ""})
    setup = "mkdir -p node_modules && cp package.json node_modules/installed"
    check = "grep -q dep node_modules/installed && test ! -e node_modules/users"

    ran = project.run(check, agent=project.agent("""echo '{"dep": 1}' > package.json"""), workspace={"setup": setup})

    assert ran.json["state"] == "success", ran


def test_a_failing_setup_shows_its_output_and_calls_no_agent(project):
    project.commit()

    ran = project.run("test -f done", agent=project.agent(), workspace={"setup": "echo no such $((6 * 7)); exit 3"})

    assert ran.code == 1 and "no such 42" in ran.text, ran
    assert not any(project.prompts.iterdir())
    assert_nothing_was_made(project)


def test_a_missing_lfs_filter_is_named_before_anything_is_made(project, monkeypatch):
    commit = project.commit({"assets/.gitattributes": "*.bin filter=lfs -text\n", "assets/a.bin": "pointer"})
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    with pytest.raises(LoopError, match="Git LFS"):  # with no filter set up at all
        require_checkout_possible(Repository.around(project.root), commit, Workspace())
    project.git("config", "filter.lfs.process", "absent-git-lfs filter-process")
    project.git("config", "filter.lfs.required", "true")
    os.utime(project.root / "assets/a.bin", (1, 1))  # so that git must run the filter to tell whether it changed
    uninstalled = [project.run("test -f done", agent=project.agent(), flags=flags) for flags in ([], ["--in-place"])]

    for ran in uninstalled:
        assert ran.code == 1 and "Git LFS" in ran.stderr and "git lfs install" in ran.stderr, ran
    assert_nothing_was_made(project)
