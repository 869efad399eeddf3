"""The loop. `run` is `resume` on an empty journal."""

from concurrent.futures import wait
from contextlib import suppress
from importlib import import_module

from loopctl.errors import LoopError, NeedsNewRun
from loopctl.loop import closing
from loopctl.loop.branch import align_branch, hold_head
from loopctl.loop.calls import WorkEnds
from loopctl.loop.journal.runs import Inbox
from loopctl.loop.policy import steps
from loopctl.loop.policy.next_step import next_step
from loopctl.loop.run import Run
from loopctl.loop.state import events
from loopctl.loop.state.records import Ending
from loopctl.system.interrupts import Interrupted, OutOfTime, raise_if_interrupted
from loopctl.workspace.in_place import TakenBack

# The file in steps/ and the function that performs each. A file is loaded when a run first needs it.
PERFORMERS: dict[type[steps.Step], tuple[str, str]] = {
    steps.ReadHead: ("head", "read_head"),
    steps.Confirm: ("head", "confirm_head"),
    steps.Unseal: ("head", "unseal"),
    steps.DeliverWork: ("head", "deliver"),
    steps.Conclude: ("head", "conclude"),
    steps.Consult: ("iteration", "consult"),
    steps.Escalate: ("iteration", "escalate"),
    steps.Begin: ("iteration", "begin"),
    steps.Propose: ("iteration", "propose"),
    steps.Verify: ("iteration", "verify_attempts"),
    steps.Settle: ("iteration", "settle"),
    steps.TakeApproved: ("disputes", "take_approved"),
    steps.DisputeClaim: ("disputes", "dispute_claim"),
    steps.ListTasks: ("tasks", "list_tasks"),
    steps.StartTask: ("tasks", "start_task"),
    steps.EndTask: ("tasks", "end_task"),
    steps.SwitchTask: ("drafts", "switch_task"),
    steps.Dispatch: ("drafts", "dispatch"),
    steps.AwaitDraft: ("drafts", "await_draft"),
    steps.TakeDraft: ("drafts", "take_draft"),
    steps.AskTester: ("tester", "ask_tester"),
    steps.Attack: ("attack", "attack"),
    steps.Stage: ("staging", "stage"),
    steps.CommitTests: ("staging", "commit_tests"),
    steps.BeginMerge: ("merging", "begin_merge"),
    steps.AskHuman: ("outside", "ask_human"),
    steps.AskField: ("outside", "ask_field"),
}


def drive(run: Run) -> None:
    try:
        ending = _until_it_ends(run)
    finally:
        wait(run.background_calls)  # a call that was paid for is recorded. A signal ends each of them at once
    closing.end(run, ending)


def perform(run: Run, step: steps.Step) -> None:
    module, function = PERFORMERS[type(step)]
    getattr(import_module(f"loopctl.loop.steps.{module}"), function)(run, step)


def _until_it_ends(run: Run) -> Ending:
    inbox = Inbox(run.folder)
    try:
        hold_head(run)
        while not isinstance(step := _next_step(run), steps.End):
            raise_if_interrupted()
            for note in inbox.take_notes():
                run.record(events.Steered(text=note))
            if run.state.started.in_place:  # the user, or the agent, may have committed meanwhile
                align_branch(run)
            with suppress(OutOfTime):  # `next_step` sees the clock
                perform(run, step)
    except Interrupted as signal:
        if inbox.is_stop_requested():
            return Ending("interrupted", "stopped by `loopctl stop`", signal.exit_code, by_stop_command=True)
        return Ending("interrupted", f"stopped by {signal}", signal.exit_code)
    except WorkEnds as early:
        return early.ending
    except TakenBack as error:
        return Ending("blocked", str(error))
    except (LoopError, OSError) as error:
        return Ending("error", str(error), needs_new_run=isinstance(error, NeedsNewRun))
    return step.ending


def _next_step(run: Run) -> steps.Step:
    for ended in [call for call in run.background_calls if call.done()]:
        run.background_calls.remove(ended)
        ended.result()  # raises what the call did
    with run.lock:
        return next_step(run.state, run.clock())
