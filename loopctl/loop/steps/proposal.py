"""The first half of an attempt: a maker turns the head, or an attempt that it repairs or goes on from, into a tree."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec import structs

from loopctl.agents.roles import Declaration
from loopctl.checkouts.prepared import PreparedCheckout
from loopctl.errors import CannotMeasure
from loopctl.loop.maker_check import answering_checks
from loopctl.loop.policy import current
from loopctl.loop.policy.prompt import maker_prompt
from loopctl.loop.run import Run
from loopctl.loop.state.events import Proposed
from loopctl.loop.state.records import Attempt
from loopctl.loop.state.state import Merge, State
from loopctl.text import clip, fenced, listed, one_line
from loopctl.workspace.merging import holds_work_of, merged_by_agent

_MOST_LISTED = 20
_MOST_LESSONS = 5


def attempt_in(run: Run, slot: int) -> Proposed:
    merge = run.state.merge
    if merge and not (merge.is_tried or merge.conflicts):
        return _made_by_git(run.state, merge)
    return prepare_call(run, slot, slot)()


def repaired_attempt(state: State, slot: int) -> Attempt | None:
    return next((attempt for attempt in state.work.latest_in_slots() if attempt.slot == slot), None)


def prepare_call(run: Run, slot: int, checkout: int) -> Callable[[], Proposed]:
    """The call reads nothing more of the head or the task, so it may be made while the run goes on."""
    state = run.state
    agent = current.maker(state, slot)
    parent, merge, task = state.head.commit, state.merge, state.task
    with run.lock:
        failed = repaired_attempt(state, slot)
        prompt = maker_prompt(state, slot, failed) + _advice_on_summary(run)
        reference = run.reference()
        start, last = state.head.work_tree, failed or _last_change(state)
        origin = state.work.origin
    earlier = failed or origin
    turn = run.turn()._replace(attempt=slot, slot=checkout, sharers=max(state.work.slots, _tasks_at_work(state)))
    prepared = _checkout_for(run, checkout, failed)

    def call() -> Proposed:
        with answering_checks(run, reference, prepared):
            number, label, reply = run.caller.call("maker", agent, prompt, prepared, turn)
        merged = merged_by_agent(prepared.checkout, parent, run.caller.watched_git.tips)
        if task and task.line:
            from loopctl.loop.steps.tasks import drop_own_tick

            drop_own_tick(run, prepared, task, parent)
        snapshot = prepared.take_back(run.folder.left_out_dir)
        run.tell_of_put_back(snapshot.put_back)
        if reply.denied_tools:
            run.notice(f"The agent {label} was denied {listed(reply.denied_tools)}.")
        merged = [*(earlier.merges if earlier else ()), *merged]
        tree = start if origin and snapshot.tree == origin.tree else snapshot.tree  # no change, on a line as elsewhere
        proposed = Proposed(
            slot=slot,
            repair=failed.repair + 1 if failed else 0,
            agent=label,
            call=number,
            parent=parent,
            tree=tree,
            status=reply.status,
            summary=one_line(reply.summary, 300),
            detail=clip(reply.detail, 2000),
            lessons=[one_line(lesson, 300) for lesson in reply.lessons[:_MOST_LESSONS] if lesson.strip()],
            denied_tools=reply.denied_tools,
            left_out=(*snapshot.left_out, *snapshot.put_back)[:_MOST_LISTED],
            cost_usd=reply.cost_usd,
            amends=_declarations([*(earlier.amends if earlier else ()), *reply.amends], prepared.checkout.root),
            notes=clip(reply.notes or (failed.notes if failed else ""), 2000),
            merges=_further_parents(run, merge, merged, parent, tree),
            conflicts=merge.conflicts if merge else failed.conflicts if failed else (),
            disputes=one_line(reply.disputes, 2000),
        )
        if last and last.tree == proposed.tree and not proposed.disputes:
            proposed = structs.replace(proposed, disputes=_reason_for_secret(last, proposed.amends))
        if last and (proposed.disputes or last.disputes):
            from loopctl.loop.steps.disputes import following_on

            return following_on(run.repository, proposed, last, start)
        return proposed

    return call


def _reason_for_secret(refused: Attempt, amends: Sequence[Declaration]) -> str:
    """To declare a file that was sent back for a secret is to dispute that it holds one."""
    findings = refused.verdict.regressions if refused.verdict else ()
    paths = {it.path for it in findings if it.kind == "secret"}
    return next((it.reason for it in amends if it.path in paths), "")


def _last_change(state: State) -> Attempt | None:
    """Of the work in hand."""
    return next((it for it in reversed(state.attempts) if it.task == state.task_name and it.changed_anything), None)


def _tasks_at_work(state: State) -> int:
    """Once this call has begun."""
    return 1 + sum(bool(work.calling_in) for work in state.all_work)


def _advice_on_summary(run: Run) -> str:
    refusal = run.folder.refusal_of_message
    if not refusal.exists():
        return ""
    request = "Your summary becomes the commit's subject. Word it so that the repository's commit hook takes it."
    return f"\n\n{request} The hook refused an earlier one:\n{fenced(refusal.read_text(encoding='utf-8'))}"


def _checkout_for(run: Run, checkout: int, failed: Attempt | None) -> PreparedCheckout:
    """A repair goes on from the tree that was not kept."""
    try:
        return run.checkout(checkout, failed.tree if failed else _first_tree(run.state))
    except CannotMeasure:
        if not failed:
            raise
        return run.checkouts.lasting[str(checkout)]  # mending the setup is what the repair is for


def _first_tree(state: State) -> str:
    if state.work.origin:
        return state.work.origin.tree
    return (state.merge and state.merge.proposed_tree) or state.head.work_tree


def _made_by_git(state: State, merge: Merge) -> Proposed:
    """A merge without conflicts needs no agent, unless the checks find fault with it."""
    summary = state.task.name if state.task else ""
    tree, parents = _first_tree(state), (merge.commit,)
    return Proposed(1, 0, "git", 0, state.head.commit, tree, "done", summary, "", [], (), (), 0.0, merges=parents)


def _further_parents(run: Run, merge: Merge | None, by_agent: list[str], parent: str, tree: str) -> tuple[str, ...]:
    parents = [merge.commit] if merge else []
    for commit in (commit for commit in dict.fromkeys(by_agent) if commit not in parents):
        if holds_work_of(run.repository, commit, parent, tree):
            parents.append(commit)
        else:
            run.notice(f"The agent's merge of {commit[:12]} took none of its changes, so it is left out of history.")
    return tuple(parents)


def _declarations(given: list[Declaration], root: Path) -> tuple[Declaration, ...]:
    """They add to those of the attempt that it repairs, or goes on from."""
    reasons = {os.path.relpath(root / it.path.replace("\0", ""), root): clip(it.reason, 1000) for it in given}
    return tuple(Declaration(path, reason) for path, reason in reasons.items())
