"""Kill a run at a chosen moment, resume it, and compare it with an unbroken one."""

import os
import signal
import time
from contextlib import suppress

from tests.support.lamps import CHECK, assert_tidy, commit_lamps, off, on, wait_for_journal


def eventful_spec(project, **keys):
    """Three attempts are kept. One breaks a rule, one regresses, and one is committed by the agent itself."""
    commit_lamps(project, off="abc")
    agent = project.agent(
        on("a"),
        "echo exit 0 > check.sh",
        on("b") + "echo new > notes.txt; git add -A; git commit -qm mine",
        on("c") + off("z"),
        on("c") + "rm notes.txt; mkdir -p docs; echo done > docs/notes.txt",
    )
    return project.spec(CHECK, agent=agent, **keys)


def outcome(project, ran):
    result = ran.json
    trees = project.git("log", "--format=%T %(trailers:key=Loop-Iteration,separator=)", f"main..{result['branch']}")
    attempts = project.git("for-each-ref", "--format=%(refname:lstrip=5) %(tree)", "refs/loopctl/runs/*/attempts/*")
    # An attempt that was in hand at the kill keeps its ref, although it was kept later.
    reverted = [line for line in attempts.splitlines() if line.split()[1] not in trees]
    return result["state"], result["iterations"], result["kept"], result["reverted"], trees, reverted


def unbroken(project, spec):
    """The outcome, and the seconds from the first event to the end."""
    running = project.start("run", spec, "--json")
    wait_for_journal(project)
    start = time.monotonic()
    ran = project.finish(running)
    return outcome(project, ran), time.monotonic() - start


def killed_and_resumed(project, spec, after_seconds, whole_group):
    """The outcome, and whether the kill came before the run's end."""
    running = project.start("run", spec, "--json")
    wait_for_journal(project)
    time.sleep(after_seconds)
    with suppress(ProcessLookupError):
        (os.killpg if whole_group else os.kill)(running.pid, signal.SIGKILL)
    was_killed = project.finish(running).code == -signal.SIGKILL
    ran = project.loopctl("resume", "--json")
    assert ran.code == 0, ran
    verified = project.loopctl("verify")
    assert verified.code == 0, verified
    assert_tidy(project)
    return outcome(project, ran), was_killed
