"""What a run holds a tree to, as a value that later events do not change."""

from collections import Counter

from loopctl.checks import noise
from loopctl.loop.policy import current, exploring
from loopctl.loop.state.records import Attempt
from loopctl.loop.state.state import State
from loopctl.verify.reference import EarlierVerdict, Measured, Merging, Reference, TestReader, TestVersions


def reference_of(state: State, test_reader: TestReader, attempt: Attempt | None = None) -> Reference:
    head, work = state.head, state.work
    return Reference(
        test_reader,
        base=Measured(state.base, state.base_tree, dict(state.baseline)),
        head=Measured(head.commit, head.work_tree, dict(head.readings)),
        versions=_versions(state),
        checks=current.measured_checks(state),
        goals=tuple(current.goals(state)),
        read_on_base=frozenset(state.at_base),
        flaky=dict(state.flaky),
        unstable=dict(state.unstable),
        flagged=dict(state.flagged),
        promoted=frozenset(state.test_history.red_checks(head.readings)),
        excuses=current.excuses(state),
        request=state.added_task.goal if state.added_task and state.added_task.is_typed else "",
        needs_progress=current.needs_progress(state),
        chance=noise.chance_allowed(work.streaks.stalled * max(work.slots, 1)),
        may_lose=exploring.metrics_that_may_lose(state),
        to_cure=tuple(current.checks_to_cure(state)),
        is_new_test_due="no" if state.added_task else "unless_it_gains" if work.kept else "yes",
        finals_wait_for_claim=current.waits_for_claim(state),
        is_in_doubt=head.unconfirmed_at is not None,
        earlier=_earlier_verdicts(state) if attempt else {},
        old_trees=_old_trees(state),
        seen=dict(state.seen),
        is_for_a_run=True,
        merging=_merging(state, attempt),
    )


def _versions(state: State) -> TestVersions:
    history = state.test_history
    red_on = {
        commit: {check: frozenset(cases) for check, cases in red.items()} for commit, red in history.red_on.items()
    }
    return TestVersions(
        history.origin,
        history.generations,
        changed=frozenset(history.changes),
        before_amendment=dict(history.before_amendment),
        approved={path: commit for path, (commit, _) in history.approved.items()},
        in_question=frozenset(question.subject for question in state.questions.open("amendment")),
        restored=frozenset(path for path, file in history.goal_files.items() if file.origin == "rejection"),
        by_tester=frozenset(history.by_tester),
        unmet_by_tester=tuple(history.testers_files(among=history.goal_files)),
        harms={path: file.harms for path, file in history.goal_files.items() if file.harms},
        added_cases=dict(history.added_cases),
        retired_cases=history.retired,
        red_on=red_on,
        empty_checks=history.empty_checks,
    )


def _earlier_verdicts(state: State) -> dict[str, EarlierVerdict]:
    attempts = (*state.attempts, *state.work.in_hand)
    tries = Counter(it.tree for it in attempts if it.verdict and not it.is_idle_repair)
    return {
        tree: EarlierVerdict(
            it.name,
            it.verdict,
            it.declared,
            frozenset(it.scores),
            is_only_try=tries[tree] <= 1,
            was_cut_short=None in it.scores.values(),
        )
        for tree, it in state.work.measured_trees.items()
        if it.verdict and it.outcome != "kept"
    }


def _old_trees(state: State) -> frozenset[str]:
    head = state.head
    trees = {tree for tree, attempt in state.work.measured_trees.items() if attempt.outcome == "kept"}
    if not state.merge:
        trees.add(head.tree)
        undoes_rejected_work = head.is_refused and head.work_tree != head.tree
        if not undoes_rejected_work:
            trees.add(state.base_tree)
    return frozenset(trees)


def _merging(state: State, attempt: Attempt | None) -> Merging:
    if merge := state.merge:
        return Merging(sides=(merge.before.head.work_tree, merge.commit), conflicts=merge.conflicts)
    if attempt:
        return Merging((), attempt.conflicts, attempt.has_new_conflicts, state.work.conflicts)
    return Merging(conflicts=tuple(it.path for it in state.work.conflicts), with_tasks=state.work.conflicts)
