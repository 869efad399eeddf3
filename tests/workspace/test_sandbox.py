import os
import shutil
import uuid
from pathlib import Path

import psutil
import pytest


def connects(port):
    return f"python -S -c \"import socket; socket.create_connection(('127.0.0.1', {port}), 5)\" 2>/dev/null"


def put_on_path(project, name, script):
    project.write({f"../bin/{name}": script})
    project.env["PATH"] = f"{project.tmp / 'bin'}{os.pathsep}{project.env['PATH']}"


@pytest.mark.parametrize("has_overlays", [True, False])
def test_the_sandbox_holds_an_agent_in(project, bubblewrap, listener, has_overlays):
    if not has_overlays:
        old = f'#!/bin/sh\ncase "$*" in *--tmp-overlay*) exit 1;; esac\nexec {shutil.which("bwrap")} "$@"\n'
        put_on_path(project, "bwrap", old)
    project.commit({"file": "the user's"})
    project.write({"../holdout/secret.sh": "test -f report", "../cache/kept": ""})
    marker = f"marker-{uuid.uuid4().hex}"
    attempts = {
        "network": connects(listener),
        "ref": "git update-ref refs/heads/stray HEAD",
        "config": "git config stray.key 1",
        "gitfile": "touch .git",
        "overlay": f"cat {project.tmp}/holdout/secret.sh",
        "spec": f"grep -q secret {project.tmp}/loop.yaml",
        "journal": f"cat {project.root}/.git/loopctl/runs/*/journal.jsonl",
        "history": "git log -1",
        "temp": f'touch /tmp/{marker} "$(mktemp)"',
        "writable": f"touch {project.tmp}/cache/new",
    }
    script = "".join(f"({line}) >/dev/null 2>&1 && echo {name} >> report\n" for name, line in attempts.items())
    script += f"echo edit > {project.root}/file; touch ~/stray\nsetsid sh -c 'sleep 600; : {marker}' &\n"
    hidden = {"run": "sh secret.sh", "hidden": True, "overlay": str(project.tmp / "holdout")}
    sandbox = {"network": False, "writable": [str(project.tmp / "cache"), str(project.prompts)]}

    ran = project.run(
        f"test -f report && ! {connects(listener)}", hidden, agent=project.agent(script), workspace={"sandbox": sandbox}
    )

    assert ran.json["state"] == "success", ran
    assert project.git("show", f"{ran.json['branch']}:report").split() == ["history", "temp", "writable"]
    assert (project.root / "file").read_text() == "the user's"
    assert (project.tmp / "cache/new").exists()
    assert not (project.home / "stray").exists() and not Path("/tmp", marker).exists()
    assert not [p for p in psutil.process_iter(["cmdline"]) if marker in " ".join(p.info["cmdline"] or ())]


def test_the_network_stays_on_by_default_and_links_write_through(project, bubblewrap, listener):
    project.commit({".gitignore": "data\nnotes\nfar\n"})
    project.write({"data/big": "", "notes": "", "../disk/big": ""})
    (project.root / "far").symlink_to(project.tmp / "disk")
    agent = {"command": f"{connects(listener)} && touch done data/new far/new && echo seen >> notes"}
    workspace = {"sandbox": True, "link": ["data", "notes", "far"], "setup": "touch data/set-up"}

    ran = project.run("test -f done", agent=agent, workspace=workspace)

    assert ran.json["state"] == "success", ran
    assert all((project.root / name).exists() for name in ("data/new", "data/set-up", "../disk/new"))
    assert (project.root / "notes").read_text() == "seen\n"


def test_a_run_refuses_where_there_can_be_no_sandbox(project):
    put_on_path(project, "bwrap", "#!/bin/sh\necho 'bwrap: No permissions to create a new namespace' >&2; exit 1\n")
    project.commit()

    ran = project.run(f"touch {project.tmp}/ran; test -f done", agent=project.agent(), workspace={"sandbox": True})

    assert ran.code == 2 and "bubblewrap" in ran.stderr and "workspace.sandbox" in ran.stderr, ran
    assert not (project.tmp / "ran").exists()
    assert project.git("branch", "--list", "loop/*") == ""
