"""The steps that deal with the head itself: read it before an agent works, then confirm and deliver it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from loopctl.checks.reading import Reading, red_cases
from loopctl.errors import CannotMeasure, LoopError, NeedsNewRun
from loopctl.loop.branch import has_message_hooks
from loopctl.loop.policy import current, steps
from loopctl.loop.run import Run
from loopctl.loop.state import events
from loopctl.spec.model import Check
from loopctl.text import one_line
from loopctl.verify import wording
from loopctl.verify.findings import Finding, Verdict
from loopctl.verify.head import confirm_and_count_lines, read_baseline
from loopctl.verify.reader import Reader


def read_head(run: Run, step: steps.ReadHead) -> None:
    state = run.state
    if not state.has_baseline and has_message_hooks(run):
        from loopctl.loop.commit_messages import try_message_hooks

        try_message_hooks(run)
    occasion = f"baseline-{state.iteration}" if state.iteration else "baseline"
    with _naming_the_sandbox(run), run.check_runner(occasion) as runner:
        found = read_baseline(
            step.checks,
            run.reference(),
            runner,
            tries_hook=not state.has_baseline,
            is_first=not state.commits,
            is_users_code=not state.spend.calls,
        )
    if found.to_bring_in:
        _bring_in(run, found.to_bring_in)
        return
    end_if_unknown(found.unknown)
    if not (state.has_baseline or state.started.is_dry_run) and any(it.kind == "judge" for it in state.spec.all_checks):
        from loopctl.loop.judging import tell_of_blind_judges

        tell_of_blind_judges(run.caller, run.checkouts, state.head.work_tree, current.maker(state))
    run.record(events.Measured(run.evidence(state.head.work_tree, found.readings), found.empty_checks, found.flaky))
    if state.task:
        return
    if state.spec.verification.tester and not (current.tester(state) or state.spec.tasks.inline):
        run.notice("No check reads test cases, so the tester is not called. Add --tester to call it all the same.")
    for check in step.checks:
        was_left_out = check.kind == "judge" and state.started.is_dry_run
        if check.name not in found.empty_checks and not was_left_out:
            _warn_if_blind(run, check, found.readings[check.name])


@contextmanager
def _naming_the_sandbox(run: Run) -> Iterator[None]:
    """Where a setup, a service, a hook or a metric fails, and its words point at something that the sandbox closes."""
    try:
        yield
    except (CannotMeasure, NeedsNewRun) as failure:
        from loopctl.checkouts.denials import fix_for

        if fix := fix_for(failure.cause, run.checkouts.site):
            raise type(failure)(failure.cause, fix) from failure
        raise


def _bring_in(run: Run, paths: list[str]) -> None:
    run.record(events.CheckoutsAdjusted(brought_in=paths))
    run.notice(wording.brought_in_words(paths))
    run.checkouts.discard_those_of_checks()


def set_up_each_tree(run: Run, verdict: Verdict) -> None:
    run.record(events.CheckoutsAdjusted(sets_up_each_tree=True, seen=verdict.seen))
    run.notice("The checks see a change only after `workspace.setup` has run, so it now runs for each attempt.")


def end_if_unknown(unknown: Sequence[Finding]) -> None:
    """Nothing is recorded of the step, so a resumed run takes it again."""
    if unknown:
        raise LoopError(*wording.unknown_in_words(unknown[0]))


def _warn_if_blind(run: Run, check: Check, reading: Reading) -> None:
    is_all_or_nothing = check.kind == "run" and not reading.passed and not red_cases(reading) and reading.count is None
    if reading.outcome == "unmeasured":
        run.notice(f"`{check.name}` is unmeasured at the baseline: {one_line(reading.detail)}")
    elif is_all_or_nothing and check.role == "goal" and run.state.spec.verification.keep != "not_worse":
        run.notice(
            f"`{check.name}` fails and has no failing cases, so it cannot show partial progress. "
            "Give it `cases`, `junit` or `count`, or set `verification.keep: not_worse`."
        )


def confirm_head(run: Run, _: steps.Confirm) -> None:
    state, head = run.state, run.state.head
    with run.check_runner(f"confirm-{state.iteration}", is_fresh=True) as runner:
        found = confirm_and_count_lines(run.reference(), runner, state.spec.stop.streak)
    reason = objection = ""
    if found.faults:
        verdict = Verdict(False, regressions=tuple(found.faults))
        reason = wording.reason_of(verdict)
        objection = f"The last commit was not confirmed in a fresh checkout: {wording.reason_for_agent(verdict)}."
    run.record(
        events.Confirmed(
            commit=head.commit,
            ok=not found.faults,
            rounds=found.rounds,
            reason=reason,
            objection=objection,
            evidence=run.evidence(head.tree, found.readings),
            flaky=found.flaky,
            has_own_tests=found.has_own_tests,
            unrun_lines=found.unrun_lines,
        )
    )
    if found.faults:
        run.checkouts.discard_those_of_checks()  # something in them made the checks pass
        run.store.clear()


def unseal(run: Run, _: steps.Unseal) -> None:
    tree = run.state.head.tree
    with run.check_runner("sealed", is_fresh=True) as runner:
        reader = Reader.of(tree, run.reference(), runner)
        readings = {check.name: reader.read(check) for check in current.sealed_checks(run.state)}
    run.record(events.Unsealed(evidence=run.evidence(tree, readings)))


def conclude(run: Run, step: steps.Conclude) -> None:
    run.record(events.Concluded(step.ending.state, step.ending.reason, step.ending.due, step.ending.budget))


def deliver(run: Run, _: steps.DeliverWork) -> None:
    run.record(events.WorkDelivered(commit=run.state.head.commit, delivery=run.ports.deliver(run.state)))
