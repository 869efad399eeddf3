"""Work through a comparison under one budget. It is stored after each step, so the same command goes on with it."""

import os
import shlex
import sys
from contextlib import closing, suppress
from math import inf
from pathlib import Path

import msgspec

from loopctl.checkouts.confinement import means_for
from loopctl.errors import LoopError, UsageError
from loopctl.lifecycle.comparing import history, trial
from loopctl.lifecycle.comparing.history import PastTask
from loopctl.lifecycle.comparing.sides import Request, Side, open_sides
from loopctl.loop.journal.log import read_state
from loopctl.loop.journal.runs import RunDir, create_run
from loopctl.loop.state.comparison import Comparison, Task, Trial
from loopctl.loop.state.state import State
from loopctl.redaction import redact
from loopctl.spec.model import DEFAULT_COST_USD
from loopctl.system.locks import is_locked, locked
from loopctl.system.sandbox import means
from loopctl.text import dollars, duration, listed, one_line, plural
from loopctl.views.comparison import result_of
from loopctl.views.safety import inert, inert_json, warn
from loopctl.workspace.files import remove
from loopctl.workspace.past import cut_off_commits
from loopctl.workspace.repository import Repository

_MOST_MISSES = 15  # commits in a row that give no task. Older ones seldom do better
_FILE = "progress.json"


class _Progress(msgspec.Struct):
    comparison: Comparison
    found: dict[str, PastTask] = {}  # by commit, newest first
    run: str = ""  # the one in hand, which is for the first trial that is due
    without_prices: list[int] = []  # sides


def compare(repository: Repository, request: Request) -> Comparison:
    """It has trials that are still due if the budget is spent."""
    if request.mode != "repeat":
        _nest_the_sandbox()
    sides, comparison = open_sides(repository, request)
    folder = repository.state_dir / "compare" / "{}-{}-of-{}".format(comparison.id, *request.shard)
    refusal = UsageError("This comparison is going on in another process.", "Wait for it, or end it.")
    with locked(folder / "lock", refusal=refusal):
        unfinished = _unfinished(folder)
        if not unfinished and (earlier := _results_in(folder)):
            again = f"loopctl compare --join {shlex.quote(str(earlier[-1]))}"
            _tell(f"This comparison was made before, and is now made anew. For its last result: {again}")
        return _Comparer(repository, request, sides, folder, unfinished or _Progress(comparison)).work()


def delete_stored(repository: Repository, cutoff: float) -> int:
    """The comparisons that were last at work before that time. Returns how many."""
    folders = [file.parent for file in repository.state_dir.glob(f"compare/*/{_FILE}") if file.stat().st_mtime < cutoff]
    idle = [folder for folder in folders if not is_locked(folder / "lock")]
    for folder in idle:
        for run in folder.glob("runs/*"):
            trial.remove_past(repository, RunDir(run))
        remove(folder)
    return len(idle)


def _unfinished(folder: Path) -> _Progress | None:
    with suppress(OSError, msgspec.DecodeError):
        progress = msgspec.json.decode((folder / _FILE).read_bytes(), type=_Progress)
        if progress.comparison.due or not progress.comparison.tasks:
            return progress
    return None


def _results_in(folder: Path) -> list[Path]:
    return sorted(folder.glob("result-*.json"))


def _nest_the_sandbox() -> None:
    """As another loop's metric, we are in its sandbox, which shows later commits. Ours goes inside, if it can."""
    if (outer := os.environ.pop(means.INSIDE, None)) and not means.strongest():
        os.environ[means.INSIDE] = outer


def _tell(text: str) -> None:
    print(inert(text), file=sys.stderr, flush=True)


class _Comparer:
    def __init__(
        self, repository: Repository, request: Request, sides: list[Side], folder: Path, progress: _Progress
    ) -> None:
        self._repository = repository
        self._request = request
        self._sides = sides
        self._folder = folder
        self._progress = progress
        self._comparison = progress.comparison
        self._is_spent = False  # though a little may be left
        specs = [side.loaded.spec for side in sides]
        self._budget_usd = request.max_cost_usd or max(DEFAULT_COST_USD, *(it.stop.max_cost_usd or 0 for it in specs))
        self._sealed = (
            None if request.mode == "repeat" else history.sealed_spec(repository, self._comparison.base, specs)
        )

    def work(self) -> Comparison:
        comparison = self._comparison
        if not comparison.tasks:
            comparison.tasks = self._share_of(self._find_tasks())
            self._store()
        self._announce()
        while comparison.due and self._has_room_for(comparison.due[0][1]):
            self._try(*comparison.due[0])
        if comparison.due:
            spent = f"{dollars(comparison.spent_usd)} of {dollars(self._budget_usd)}"
            left = plural(len(comparison.due), "run")
            _tell(f"The budget is spent ({spent}), with {left} left. Repeat the command with a higher --max-cost.")
        else:
            self._keep_result()
        if self._sealed:
            _tell(f"Each run's report.html, prompts and patch are in {self._runs_dir}.")
        return comparison

    def _has_room_for(self, side: int) -> bool:
        """For one call, at the price of its dearest run's."""
        trials = (it for it in self._comparison.trials if it.side == side and it.agent_calls)
        price = max(((it.cost_usd or 0) / it.agent_calls for it in trials), default=0)
        return not self._is_spent and self._left_usd() > 0 and self._left_usd() >= round(price, 6)

    def _keep_result(self) -> None:
        file = self._folder / f"result-{len(_results_in(self._folder)) + 1:03}.json"
        file.write_text(inert_json(result_of(self._comparison, ()), indent=2), encoding="utf-8")
        _tell(f"To see the result again: loopctl compare --join {shlex.quote(str(file))}")

    def _store(self) -> None:
        draft = self._folder / f"{_FILE}.draft"
        draft.write_bytes(msgspec.json.encode(self._progress))
        draft.replace(self._folder / _FILE)

    def _left_usd(self) -> float:
        return round(self._budget_usd - self._comparison.spent_usd, 6)

    def _share_of(self, tasks: list[Task]) -> list[Task]:
        part, parts = self._request.shard
        return tasks[(part - 1) * len(tasks) // parts : part * len(tasks) // parts]

    def _find_tasks(self) -> list[Task]:
        """Oldest first, so that an agent's own record of one task cannot hold the answer to the next."""
        wanted = self._request.count
        if not self._sealed:
            return [Task(str(number + 1)) for number in range(wanted)]
        found = self._progress.found
        skipped = self._comparison.skipped
        _tell(f"Looking for {plural(wanted, 'commit')} whose tests fail on the parent. No agent is called for that.")
        misses = 0
        commits = history.find_tasks(self._repository, self._comparison.base, self._sealed, {*found, *skipped})
        with closing(commits):
            while len(found) < wanted and misses < _MOST_MISSES and (tried := next(commits, None)):
                commit, outcome = tried
                if isinstance(outcome, PastTask):
                    found[commit] = outcome
                    misses = 0
                    _tell(f"  {commit[:7]} is task {len(found)}: {_subject(outcome)}")
                else:
                    skipped[commit] = redact(outcome)
                    misses += 1
                    _tell(f"  {commit[:7]} is skipped: {outcome}")
                self._store()
        if len(found) < wanted:
            self._tell_of_too_few(len(found), misses)
        return [Task(commit, _subject(found[commit])) for commit in reversed(found)]

    def _tell_of_too_few(self, count: int, misses: int) -> None:
        fix = "Each must change source and tests, and have tests that pass on it and fail on its parent."
        if misses == _MOST_MISSES:
            fix = f"The search ended after {misses} in a row gave none. If they need other packages than yours, "
            fix += "install those in `workspace.setup`."
        elif cut_off_commits(self._repository):
            fix = "This clone is shallow: run `git fetch --unshallow`, or check out with `fetch-depth: 0`."
        if not count:
            remove(self._folder / _FILE)  # so that the next try looks at them again
            raise LoopError("No commit gives a task.", fix)
        warn(f"The history gives only {plural(count, 'task')}. {fix}")

    def _announce(self) -> None:
        comparison = self._comparison
        specs = [self._sides[side].loaded.spec for _, side in comparison.due]
        if comparison.trials or self._progress.run:
            _tell(f"Going on after {plural(len(comparison.trials), 'run')} and {dollars(comparison.spent_usd)}.")
        left = max(self._left_usd(), 0)
        most = min(left, sum(trial.own_limit_usd(spec) or left for spec in specs))
        hours = duration(sum(spec.stop.max_seconds for spec in specs))
        budget = f"--max-cost is {dollars(self._budget_usd)}, which one call may pass"
        _tell(f"{plural(len(specs), 'run')} to make, for at most {dollars(most)} ({budget}) and {hours}.")
        if self._sealed and (exposed := [side.label for side in self._sides if not _has_full_sandbox(side)]):
            warn(f"{listed(exposed)} runs in no full sandbox, so its agent may find later commits in your checkout.")

    def _try(self, task: Task, number: int) -> None:
        """A run that ends for a reason of the comparison's says nothing of its side, so its trial stays due."""
        comparison = self._comparison
        side = self._sides[number]
        place = f"[{len(comparison.trials) + 1}/{len(comparison.tasks) * len(self._sides)}]"
        _tell(f"{place} {'AB'[number]} {task.id[:7]} {task.subject}")
        past_task = self._progress.found.get(task.id)
        folder, state = self._run(side, past_task, self._max_cost_for(number))
        if state.ending and state.ending.state == "interrupted":
            _tell("Interrupted. The same command goes on from here.")
            raise SystemExit(state.ending.exit_code)
        refusal = None
        self._is_spent = trial.was_cut_short(side, state)
        if not self._request.max_cost_usd and trial.lacked_a_price(side, state):
            self._progress.without_prices.append(number)
        elif not self._is_spent and not (refusal := self._why_not_go_on(state)):
            score = self._score(past_task, state, folder)
            made = _trial_of(task, number, state, score.solved)
            comparison.trials.append(made)
            cost = "" if made.cost_usd is None else f", {dollars(made.cost_usd)}"
            _tell(f"  {made.outcome}{cost}. Run {made.run}, {made.state}: {made.reason}")
            if any(score.failing):
                _tell(f"  Of the commit's own tests, these do not pass: {listed(list(score.failing))}")
        if not past_task:
            trial.drop_branch(self._repository, state, folder)
        comparison.spent_usd = round(comparison.spent_usd + state.spend.known_usd, 6)
        self._progress.run = ""
        self._store()
        if past_task:
            trial.remove_past(self._repository, folder)
        if refusal:
            raise refusal

    def _max_cost_for(self, side: int) -> float | None:
        """Like a run's, the default budget lets calls with no price go on."""
        spec = self._sides[side].loaded.spec
        by_default = self._comparison.spent_usd and side not in self._progress.without_prices
        if by_default or self._request.max_cost_usd or trial.has_cost_limit(spec):
            return min(filter(None, (trial.own_limit_usd(spec), self._left_usd())))
        return None

    def _run(self, side: Side, task: PastTask | None, max_cost: float | None) -> tuple[RunDir, State]:
        if self._progress.run:
            folder = RunDir(self._runs_dir / self._progress.run)
            repository = trial.past_of(self._repository, folder) if task else self._repository
            if folder.journal.exists() and folder.journal.stat().st_size:
                if repository.common_dir.exists():
                    return folder, trial.take_up(repository, side, folder, max_cost)
                self._comparison.spent_usd += read_state(folder.journal).spend.known_usd
        folder = create_run(self._repository, self._runs_dir)
        self._progress.run = folder.id
        self._store()
        return folder, trial.begin(self._repository, side, task, folder, max_cost)

    @property
    def _runs_dir(self) -> Path:
        """A run in the past is none of the repository's: nobody could review, resume or merge it."""
        return (self._folder if self._sealed else self._repository.state_dir) / "runs"

    def _why_not_go_on(self, state: State) -> LoopError | None:
        assert state.ending
        if not state.spend.calls and not self._sealed:
            cause = f"No agent was called, so there is nothing to compare: {state.ending.reason}."
            return LoopError(cause, "Give the loop work.")
        if self._request.max_cost_usd and state.spend.unpriced_since_resume:
            fix = "Use a model that has a price, or a command that writes `cost_usd` to $LOOP_RESULT. Or drop the flag."
            return LoopError("A call's cost is unknown, so --max-cost cannot be enforced.", fix)
        if state.ending.state == "blocked" and any(it.until == inf for it in state.limits.by_agent.values()):
            cause = f"An agent has no quota left: {state.ending.reason}"
            return LoopError(cause, "The same command goes on from here.")
        return None

    def _score(self, task: PastTask | None, state: State, folder: RunDir) -> trial.Score:
        if task and self._sealed:
            return trial.score(trial.past_of(self._repository, folder), self._sealed, task, state, folder)
        return trial.Score(bool(state.ending and state.ending.state in ("success", "improved")))


def _has_full_sandbox(side: Side) -> bool:
    found = means_for(side.loaded.spec.workspace)
    return bool(found and found.is_full and means.INSIDE not in os.environ)


def _subject(task: PastTask) -> str:
    return redact(one_line(task.message.partition("\n")[0], 72))


def _trial_of(task: Task, side: int, state: State, solved: bool | None) -> Trial:
    assert state.ending
    reason = redact(one_line(state.ending.reason, 300))
    counts = state.iteration, state.kept, state.spend.calls
    return Trial(task.id, side, state.run, state.ending.state, reason, solved, *counts, state.spend.usd)
