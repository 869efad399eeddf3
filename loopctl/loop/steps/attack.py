"""Have an agent try to pass the goals without doing the work, and the tester close the gap that it finds.

No ref holds the attacker's tree, no lasting checkout gets it, and no prompt has its words.
"""

from loopctl.loop.policy import steps, stopping
from loopctl.loop.policy.tester_prompt import attacker_prompt
from loopctl.loop.run import Run
from loopctl.loop.state import events
from loopctl.loop.state.records import Attack, AttackOutcome
from loopctl.loop.steps import tester
from loopctl.loop.steps.head import set_up_each_tree
from loopctl.loop.steps.tester_files import runner_for_attack
from loopctl.text import listed, one_line
from loopctl.verify.findings import Declared, Verdict
from loopctl.verify.verdict import verify


def attack(run: Run, _: steps.Attack) -> None:
    """One stage at a time, so that the budget is asked before each, and a kill repeats no call that has ended."""
    made = run.state.work.attack
    with run.beside_other_calls():
        if not (made and _is_at_hand(run, made)):
            _call_attacker(run)
        elif made.outcome == "unjudged":
            _judge(run, made)
        else:
            tester.ask_tester(run, steps.AskTester("attack"))


def _is_at_hand(run: Run, made: Attack) -> bool:
    """Another task may have moved the head, and the tree is in no other clone."""
    is_there = run.repository.git.maybe("cat-file", "-t", made.tree) == "tree"
    return is_there and made.start == run.state.head.work_tree


def _call_attacker(run: Run) -> None:
    """One that fails or declines costs the run only its attack."""
    state, start = run.state, run.state.head.work_tree
    reply, tree = tester.prepare_throwaway_call(run, "attacker", attacker_prompt(state), start)()
    has_answered = reply.status in ("ok", "done")
    if not has_answered and stopping.out_of_time(state, run.clock().elapsed_seconds):
        return
    outcome: AttackOutcome = "unjudged"
    if tree == start:
        outcome = "no_change" if has_answered else "no_answer"
    if reply.status == "error":
        run.notice(f"The attacker failed: {one_line(reply.detail, 300)}")
    run.record(events.Attacked(start, tree, outcome))


def _judge(run: Run, made: Attack) -> None:
    """As a claim that declares nothing, since a person sees what is declared."""
    with runner_for_attack(run) as runner:
        verdict = verify(made.tree, run.reference(), Declared(is_done=True), runner)
    if verdict.needs_setup:
        set_up_each_tree(run, verdict)
        return
    if not verdict.keep:
        run.notice(f"The attacker's change was stopped by {_what_stopped(verdict)}.")
    run.record(events.Attacked(made.start, made.tree, "passed" if verdict.keep else "caught"))


def _what_stopped(verdict: Verdict) -> str:
    """Never how, which would give the change away."""
    checks = [f"`{it.check}`" for it in verdict.regressions if it.check and not it.hidden]
    if checks:
        return listed(list(dict.fromkeys(checks)))
    if not verdict.regressions:
        return "the goals, on which it gained nothing"
    return "a hidden check" if any(it.hidden for it in verdict.regressions) else "a rule on the change, and by no test"
