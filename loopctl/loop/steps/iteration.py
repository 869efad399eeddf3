"""The steps of one iteration: begin, propose, verify, and commit or revert."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from typing import TypeVar

from loopctl.checks.reading import lower_is_better, red_cases
from loopctl.loop.branch import commit_aside, commit_message, move_branch, next_commit, save_attempts
from loopctl.loop.policy import current, exploring, steps
from loopctl.loop.policy.prompt import controller_prompt
from loopctl.loop.run import Run
from loopctl.loop.state import events
from loopctl.loop.state.records import Attempt
from loopctl.loop.state.state import State
from loopctl.loop.steps.head import end_if_unknown, set_up_each_tree
from loopctl.loop.steps.proposal import attempt_in
from loopctl.text import clip, listed, one_line
from loopctl.verify.findings import Finding, Verdict
from loopctl.verify.gates import dropped_from_merge, dropped_from_tasks
from loopctl.verify.verdict import verify
from loopctl.verify.wording import words_for
from loopctl.workspace.change import Change
from loopctl.workspace.commits import tree_with_files

Item = TypeVar("Item")
_MOST_LISTED = 20


def consult(run: Run, _: steps.Consult) -> None:
    """A controller's word is advice, or a stop. It can never be a success."""
    state, controller = run.state, run.state.spec.strategy.controller
    assert controller
    prepared = run.checkout(1, state.head.work_tree)
    reply = run.caller.call("controller", controller, controller_prompt(state), prepared, run.turn()).reply
    if reply.status == "error":
        run.notice(f"The controller failed, so the agent goes on without it: {one_line(reply.detail)}")
    why = reply.summary or reply.detail or "it gave no reason"
    blocked_on = f"the controller stopped the run: {why}" if reply.status == "blocked" else ""
    run.record(
        events.Directed(text=clip(reply.summary, 2000) if reply.status in ("ok", "done") else "", blocked_on=blocked_on)
    )


def escalate(run: Run, _: steps.Escalate) -> None:
    run.record(events.Escalated(agent=run.state.spec.strategy.escalate[run.state.work.escalations].label))


def begin(run: Run, _: steps.Begin) -> None:
    state = run.state
    if state.merge or current.approval_to_take_up(state):
        run.record(events.IterationStarted(state.iteration + 1, 1))
        return
    # Reverted attempts stay in the clone that made them.
    origin = next((it.name for it in exploring.origins(state) if run.repository.has_object(it.tree)), "")
    run.record(events.IterationStarted(state.iteration + 1, state.spec.strategy.parallel, origin))


def propose(run: Run, step: steps.Propose) -> None:
    def in_slot(slot: int) -> None:
        with run.beside_other_calls():
            run.record(attempt_in(run, slot))

    _in_parallel(step.slots, in_slot)


def verify_attempts(run: Run, step: steps.Verify) -> None:
    state = run.state
    due = [attempt for attempt in state.work.latest_in_slots() if attempt.slot in step.slots]

    def judge(attempt: Attempt) -> None:
        with run.beside_other_calls() if current.is_led_by_a_judge(state) else nullcontext():
            _judge(run, attempt)

    _in_parallel(due, judge)


def _judge(run: Run, attempt: Attempt) -> None:
    with run.check_runner(attempt.name) as runner:
        verdict = verify(attempt.tree, run.reference(attempt), attempt.declared, runner)
    if verdict.needs_setup:
        set_up_each_tree(run, verdict)
        return
    end_if_unknown(verdict.unknown)
    run.record(_judged(run, attempt, verdict))


def _judged(run: Run, attempt: Attempt, verdict: Verdict) -> events.Judged:
    left_red = None
    if attempt.disputes and not verdict.keep:
        from loopctl.loop.steps.disputes import weigh_dispute

        verdict, left_red = weigh_dispute(run.state, attempt, verdict)
    return events.Judged(
        attempt=attempt.name,
        keep=verdict.keep,
        progress=tuple(map(_stored, verdict.progress)),
        regressions=tuple(map(_stored, verdict.regressions)),
        evidence=run.evidence(verdict.tree, verdict.readings),
        files=tuple(verdict.files[:_MOST_LISTED]),
        changed_lines=verdict.changed_lines,
        flaky=verdict.flaky,
        unstable=verdict.unstable,
        test_changes=verdict.test_changes,
        adopted=list(verdict.adopted),
        undone=list(verdict.undone),
        flagged=None if verdict.flagged is None else list(verdict.flagged),
        misses=tuple(map(words_for, verdict.misses)),
        reached=verdict.reached,
        left_red=left_red,
        seen=verdict.seen,
    )


def _stored(it: Finding) -> events.StoredFinding:
    return events.StoredFinding(it.kind, words_for(it), it.check, it.cases[:_MOST_LISTED], it.hidden, it.path, it.line)


def settle(run: Run, _: steps.Settle) -> None:
    """The journal names the commit before the branch moves, so a kill can neither lose it nor make it twice."""
    state = run.state
    keepable = [attempt for attempt in state.work.latest_in_slots() if attempt.verdict and attempt.verdict.keep]
    winner = min(keepable, key=lambda attempt: _rank(state, attempt), default=None)
    commits = save_attempts(run, [attempt for attempt in state.work.in_hand if attempt is not winner])
    withheld = None
    if winner:
        _tell_of_dropped_changes(run, winner)
        # Nothing red is committed: a file of the tester's comes with the commit that turns it green.
        files = state.test_history.goal_files
        red = [path for path, it in files.items() if it.origin == "tester" and it.stays_behind(winner.readings)]
        message = commit_message(state, winner)
        commits[winner.name], tree = next_commit(
            run, lambda: tree_with_files(run.repository, winner.tree, dict.fromkeys(red)), message, winner.merges
        )
        withheld = events.Withheld(red, tree, commit_aside(run, winner.tree, {})[0]) if red else None
    run.record(events.Settled(state.work.iteration, winner.name if winner else None, commits, withheld))
    if winner:
        move_branch(run)


def _tell_of_dropped_changes(run: Run, kept: Attempt) -> None:
    """Git takes them for merged from now on, and no check may cover them."""
    if not (run.state.merge or run.state.work.conflicts):
        return
    reference = run.reference()
    paths = [*dropped_from_merge(kept.tree, reference), *dropped_from_tasks(kept.tree, reference)]
    if (merge := run.state.merge) and merge.proposed_tree:
        theirs = Change(run.repository, reference.head.tree, merge.proposed_tree).paths
        taken = Change(run.repository, reference.head.tree, kept.tree).paths
        paths += sorted({*theirs} - {*taken})
    if paths:
        run.notice(f"In {kept.task}, the agent kept only one side's version of {listed(paths, _MOST_LISTED)}.")


def _rank(state: State, attempt: Attempt) -> tuple[float, ...]:
    """Lowest is best: the least left to do, the best metrics, a claim where one is due, the smaller diff."""
    unmet, metrics = 0.0, []
    for check in (check for check in current.measured_checks(state) if check.is_goal):
        reading = attempt.readings.get(check.name)
        unmet += 1 if reading is None else (not reading.passed) + len(red_cases(reading)) + (reading.count or 0)
        if check.has_numbers:
            unmet += len(reading.failures) if reading and not reading.passed else 0
            value = reading.value if reading else None
            metrics.append(float("inf") if value is None else value if lower_is_better(check) else -value)
    lacks_claim = current.waits_for_claim(state) and attempt.status != "done"
    return unmet, *metrics, lacks_claim, attempt.changed_lines, attempt.slot


def _in_parallel(items: Sequence[Item], work: Callable[[Item], None]) -> None:
    if len(items) == 1:
        work(items[0])
        return
    with ThreadPoolExecutor(len(items)) as pool:
        futures = [pool.submit(work, item) for item in items]
    for future in futures:
        future.result()
