"""Kill a run at a chosen moment, use git around it, resume it, and compare it with an unbroken one."""

import json
import os
import signal
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil

from tests.support import kill_scenarios, meddling
from tests.support.lamps import assert_tidy

KILLS = ("kill_runner", "kill_group")
_MOST_COMMANDS = 8


@dataclass(frozen=True, order=True)
class Step:
    """A moment is told from the event before it, so that it means much the same on a busy machine."""

    after_events: int
    then_seconds: float
    action: str


def unbroken(project, scenario):
    """The outcome, and the time of each event."""
    trial = Trial(project, scenario, [])
    return trial.outcome(), [event["elapsed"] for event in trial.events()]


def draw_steps(chance, times, kill):
    """A kill, a git command right after it, and three more at any time."""

    def moment():
        at = chance.uniform(times[0], times[-1])
        count = sum(time <= at for time in times)
        return count, round(at - times[count - 1], 4)

    actions = (*meddling.ANY_TIME, *meddling.ON_THE_RUNS_BRANCH)
    steps = sorted([killing := Step(*moment(), kill), *(Step(*moment(), chance.choice(actions)) for _ in range(3))])
    steps.insert(steps.index(killing) + 1, Step(0, 0, chance.choice(actions)))
    return steps


class Trial:
    def __init__(self, project, scenario, steps):
        self.project, self.steps, self.spec = project, list(steps), scenario(project)
        self.base = project.git("rev-parse", "main")
        self.user, self.was_killed, self.done = meddling.User(project), False, []

    def events(self):
        return [json.loads(line) for line in self._journal().split(b"\n")[:-1]]

    def outcome(self):
        project, result = self.project, self._run_to_its_end()
        verified = project.loopctl("verify")
        assert verified.code == 0, verified
        self.user.assert_nothing_is_lost_or_undone()
        assert_tidy(project)
        self._assert_the_journals_objects_are_reachable()
        if delivery := result.get("delivery"):
            assert project.git("-C", "../origin.git", "rev-parse", delivery["branch"]) == result["head"]
        commits = f"{self.base}..{result['branch']}"
        trees = project.git("log", "--format=%T %(trailers:key=Loop-Iteration,separator=)", commits)
        attempts = project.git("for-each-ref", "--format=%(refname:lstrip=5) %(tree)", "refs/loopctl/runs/*/attempts/*")
        # An attempt that was in hand at the kill keeps its ref, although it was kept later.
        reverted = [line for line in attempts.splitlines() if line.split()[1] not in trees]
        return (
            result["state"],
            result["iterations"],
            result["kept"],
            result["reverted"],
            trees,
            reverted,
            delivery is None,
        )

    def _run_to_its_end(self):
        command = ("run", self.spec)
        for _ in range(_MOST_COMMANDS):
            running = self.project.start(*command, "--json")
            self._take_steps(running)
            ran = self.project.finish(running)
            if ran.code == -signal.SIGKILL:
                self.was_killed, command = True, ("resume",)
            elif ran.code == 6:
                command = kill_scenarios.answer(self.project, ran.json)
            else:
                assert ran.code == 0, ran
                return ran.json
        raise AssertionError(f"The run does not end: {ran}")

    def _take_steps(self, running):
        while self.steps:
            step = self.steps[0]
            while self._journal().count(b"\n") < step.after_events and running.poll() is None:
                time.sleep(0.005)
            time.sleep(step.then_seconds)
            if running.poll() is not None:
                return
            self.steps.pop(0)
            with _paused(running.pid, is_needed=step.action in ("gc", *meddling.ON_THE_RUNS_BRANCH)):
                if step.action not in KILLS:
                    self._meddle(step.action)
                    continue
            children = _git_children(running.pid)
            with suppress(ProcessLookupError):
                (os.killpg if step.action == "kill_group" else os.kill)(running.pid, signal.SIGKILL)
            _wait_for_end(children)
            self._meddle(self.steps.pop(0).action)
            return

    def _meddle(self, action):
        """A branch that changes after the run's last commit rightly fails `verify`, so that is left out."""
        marks = [event["type"] for event in self.events() if event["type"] in ("iteration_started", "settled")]
        if action not in meddling.ON_THE_RUNS_BRANCH or marks[-1:] == ["iteration_started"]:
            self.user.do(action)
            self.done.append(action)

    def _journal(self):
        return b"".join(path.read_bytes() for path in self.project.run_dir("").glob("*/journal.jsonl"))

    def _assert_the_journals_objects_are_reachable(self):
        named = set()
        for event in self.events():
            named |= {event.get(key) for key in ("base", "tree", "commit")} | {*event.get("commits", {}).values()}
            named.add(event.get("evidence", {}).get("tree"))
        reachable = {line[:40] for line in self.project.git("rev-list", "--objects", "--all").splitlines()}
        assert not named - {None, ""} - reachable, f"no ref holds {named - reachable}"


@contextmanager
def _paused(pid, is_needed):
    """Git's manual says that `gc --prune=now` can corrupt what is written while it runs, whoever writes it."""
    if not is_needed:
        yield
        return
    os.kill(pid, signal.SIGSTOP)
    try:
        _wait_for_end(_git_children(pid))
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def _git_children(pid):
    found = []
    with suppress(psutil.Error):
        for child in psutil.Process(pid).children(recursive=True):
            with suppress(psutil.Error):
                found += [child] if child.name() in ("git", psutil.Process(pid).name()) else []
    return found


def _wait_for_end(processes, seconds=2):
    """One that takes longer waits for input from the runner."""
    limit = time.monotonic() + seconds
    for process in processes:
        with suppress(psutil.Error):
            while process.status() != psutil.STATUS_ZOMBIE and time.monotonic() < limit:
                time.sleep(0.01)
