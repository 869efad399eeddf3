"""`loopctl run --dry-run`: the baseline and the first prompt, with no agent."""

import time
from contextlib import closing
from dataclasses import dataclass

from msgspec import structs

from loopctl.agents.registry import agent_for
from loopctl.checkouts.site import withheld_from
from loopctl.errors import LoopError
from loopctl.lifecycle.inputs import started_event
from loopctl.lifecycle.new_run import RunRequest, prepare
from loopctl.lifecycle.throwaway import throwaway_folder
from loopctl.loop.closing import record_end
from loopctl.loop.driver import perform
from loopctl.loop.journal.log import Journal
from loopctl.loop.journal.runs import RunDir, new_run_id
from loopctl.loop.policy import steps
from loopctl.loop.policy.next_step import Clock, next_step
from loopctl.loop.policy.prompt import maker_prompt
from loopctl.loop.run import Ports, Run
from loopctl.loop.state.fold import fold
from loopctl.loop.state.records import Ending
from loopctl.loop.state.state import State
from loopctl.system.interrupts import OutOfTime
from loopctl.views.progress import Progress
from loopctl.workspace.repository import Repository

_NEED_NO_AGENT = (steps.ListTasks, steps.StartTask, steps.ReadHead)


@dataclass(frozen=True)
class DryRun:
    state: State
    prompt: str


def dry_run(repository: Repository, request: RunRequest, progress: Progress) -> DryRun:
    inputs, refusal = prepare(repository, request)
    ports = Ports(progress.observe, withheld=withheld_from(inputs.loaded.spec))
    with progress, throwaway_folder(repository) as throwaway:
        folder = RunDir(throwaway.path)
        started = started_event(repository, new_run_id(), inputs)
        started = structs.replace(started, work_dir=str(folder.path.parent), in_place=False, is_dry_run=True)
        with closing(Journal(folder.journal)) as journal:
            state = fold([journal.append(started, 0)])
            progress.observe(state.started, state)
            run = Run(repository, folder, journal, state, ports)
            ending = refusal or _first_steps(run)
            record_end(run, ending)
    if refusal or ending.state != "no_op":
        return DryRun(state, "")
    prompt = maker_prompt(state)
    if state.spec.agent:
        prompt += f"\n\n{agent_for(state.spec.agent).reply_format('maker')}"
    return DryRun(state, prompt)


def _first_steps(run: Run) -> Ending:
    """Those of a real run, up to its first call of an agent."""
    try:
        while isinstance(step := next_step(run.state, Clock(0, time.time())), _NEED_NO_AGENT):
            perform(run, step)
    except LoopError as error:
        return Ending("error", str(error))
    except OutOfTime:
        return Ending("exhausted", "the baseline alone takes more than max_time")
    if isinstance(step, steps.Conclude):
        return Ending("no_op", f"a dry run; a real one would end in {step.ending.state}: {step.ending.reason}")
    return Ending("no_op", "a dry run: the baseline is measured, and no agent was called")
