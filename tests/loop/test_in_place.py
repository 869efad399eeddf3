import signal

from tests.support.lamps import CHECK, commit_lamps, counts, off, on
from tests.support.project import wait_for

UNTRACKED = {"notes/todo.txt": "mine\n", ".env": "SECRET=1\n", "loose.txt": "loose\n"}
UNTRACKED |= {"data/deep/x.csv": "1,2\n", "node_modules/left/index.js": "pad\n"}
IGNORED = {".gitignore": ".env\ndata/\nnode_modules/\n"}


def assert_unharmed(project):
    assert {name: (project.root / name).read_text() for name in UNTRACKED} == UNTRACKED
    assert project.git("status", "--porcelain", "-uall").split("\n") == ["?? loose.txt", "?? notes/todo.txt"]
    assert project.git("branch", "--show-current") == "main"


def test_untracked_files_stay_untracked_and_come_back_unharmed(project):
    base = commit_lamps(project, files=IGNORED)
    project.write(UNTRACKED)
    agent = project.agent(
        "git clean -fdxq\n" + off("z"),
        on("a") + "echo theirs >> loose.txt; echo new > notes/new.txt; git add -Af; git commit -qm mine",
        "git switch -q --detach; echo 3 >> data/deep/x.csv\n" + on("b"),
    )
    ran = project.run(CHECK, agent=agent, flags=["--in-place"], verification={"repairs": 0})
    assert (*counts(ran), ran.json["branch"]) == ("success", 3, 2, 1, "main")
    assert project.git("diff", "--name-only", base, "main").split() == ["lamps/a", "lamps/b", "notes/new.txt"]
    assert project.git("rev-list", "--count", "main") == "3"
    assert "put back: data/deep/x.csv" in ran.stderr
    assert (project.run_dir(ran.json["run"]) / "left-out/data/deep/x.csv").read_text() == "1,2\n3\n"
    assert project.git("for-each-ref", "--format=%(subject)", "refs/loopctl/runs/*/saved/*") == "mine"
    assert_unharmed(project)


def test_a_modified_file_is_refused(project):
    commit_lamps(project)
    project.write({"lamps/a": "dim\n"})
    ran = project.run(CHECK, agent=project.agent(), flags=["--in-place"])
    assert (ran.code, "lamps/a" in ran.stderr) == (2, True)
    assert (project.root / "lamps/a").read_text() == "dim\n"


def test_a_kill_in_place_loses_nothing(project):
    commit_lamps(project, files=IGNORED)
    project.write(UNTRACKED)
    once = project.tmp / "once"
    agent = project.agent(
        on("a"), f"test -d {once} || {{ rm loose.txt; touch half; mkdir {once}; sleep 600; }}\n" + on("b")
    )
    running = project.start("run", project.spec(CHECK, agent=agent), "--in-place")
    wait_for(once.exists)
    running.send_signal(signal.SIGKILL)
    project.finish(running)
    ran = project.loopctl("resume", "--json")
    assert counts(ran) == ("success", 2, 2, 0)
    saved = project.git("for-each-ref", "--format=%(refname)", "refs/loopctl/runs/*/saved/*")
    assert "half" in project.git("ls-tree", "--name-only", saved)
    assert "Changes to half left your checkout" in ran.stderr
    assert_unharmed(project)
