"""Phrases that the terminal and the reports share."""

import time
from collections.abc import Sequence

from loopctl.checks.reading import describe_moves
from loopctl.loop.state.records import Attack, AttackOutcome, Delivered, Proof, Totals
from loopctl.spec.model import LEVELS, Check
from loopctl.system.stopwatch import TimeSpent
from loopctl.text import dollars, duration, figure, listed, plural
from loopctl.views.lines import Tone
from loopctl.views.summary import CheckSummary, SealedGap, Summary, TaskSummary, Unproved

_SPARKS = "▁▂▃▄▅▆▇█"
_TONES: dict[str, Tone] = {
    **dict.fromkeys(("success", "improved", "no_op", "kept", "done", "tested"), "good"),
    **dict.fromkeys(("error", "reverted", "failing"), "bad"),
    "untested": "warning",
    **dict.fromkeys(("blocked", "stalled", "exhausted", "waiting", "interrupted", "repaired", "skipped"), "warning"),
}
_CAVEATS = {4: " (a model's opinion, not a proof)", 5: " (a person's decision)"}
RUN_PROOFS: dict[Proof, str] = {
    "checks": "your checks went from red to green",
    "own_tests": "the agent's new tests fail without its change",
    "acceptance": "a tester's acceptance tests went from red to green",
    "audit": "it passes the tests that a tester wrote to find faults in it",
    "judge": "a model judged it",
    "person": "a person approved it, or its amended tests",
    "field": "the field check passed",
}
_ATTACKS: dict[AttackOutcome, str] = {
    "no_answer": "The attacker failed or declined, so the checks were not tried",
    "no_change": "The attacker changed nothing",
    "unjudged": "The attacker's change is not measured yet",
    "caught": "The attacker's change would have been reverted",
    "passed": "The attacker's change would have been kept",
    "closed": "The attacker's change would have been kept, so the tester added",
    "open": "The attacker's change would have been kept, and no test was added: it is honest, or the checks are weak",
}
_TASK_PROOFS: dict[Proof, str] = {
    "checks": "its checks went from red to green",
    "acceptance": "the tester's tests went from red to green",
    "judge": "a model judged it",
    "person": "a person approved it",
    "field": "the field check passed",
}
UNPROVED: dict[Unproved, str] = {
    "ticked": "ticked before the run",
    "merged": "merged, and nothing got worse",
    "unchanged": "claimed with no change",
    "claimed": "the agent's word alone",
    "no_progress": "its checks pass, but show no progress",
}


def tone_of(word: str) -> Tone:
    """Of a run's state, an attempt's outcome or a task's state."""
    return _TONES.get(word, "plain")


def level_of(level: int) -> str:
    return f"{level}, {LEVELS[level]}{_CAVEATS.get(level, '')}"


def confirmation(summary: Summary) -> str:
    if summary.is_confirmed:
        return f"the checks passed on {summary.head[:8]} in a fresh checkout"
    return "not yet" if summary.ending.state in ("running", "waiting") else "no"


def short_evidence(state: str, completion: str | None, proof: Sequence[str] | None, level: int) -> str:
    """In a word or two. It takes no Summary, since a list of runs has only their totals."""
    if not completion:
        return "-"
    if completion == "claimed":
        return ", ".join(proof or ()).replace("_", " ") or "agent's word"
    if state == "success" and proof == []:
        return "agent's word"
    return LEVELS[level]


def check_title(check: Check) -> str:
    traits: list[str] = []
    if check.role != "goal" and not check.is_deferred:
        traits.append(check.role)
    if check.hidden:
        traits.append("hidden")
    if check.level > 2 and check.name != LEVELS[check.level]:
        traits.append(LEVELS[check.level])
    return f"{check.name} ({', '.join(traits)})" if traits else check.name


def check_result(row: CheckSummary) -> str:
    moves = row.before and row.after and describe_moves(row.before.values, row.after.values)
    if moves and not row.check.compares:
        return f"{check_title(row.check)}: {moves}"
    texts = dict.fromkeys(it.text for it in (row.before, row.after) if it)
    words = f"{check_title(row.check)}: {' → '.join(texts)}"
    return words if row.after else f"{words} at the start, and not read since"


def work(summary: Summary) -> str:
    totals = summary.totals
    counts = f"{totals.kept:,} kept, {totals.reverted:,} reverted"
    return f"{plural(totals.iterations, 'iteration')} in {time_taken(summary)}: {counts}"


def time_taken(summary: Summary) -> str:
    """Rounded first as the JSON result is, so that the two agree."""
    return duration(round(summary.seconds, 2))


def time_spent(seconds: TimeSpent) -> str:
    return (
        f"{duration(seconds.agents)} in agents, {duration(seconds.checks)} in checks, "
        f"{duration(seconds.setup)} on set-up"
    )


def spent(by: Totals | TaskSummary) -> str:
    """An unknown cost is never shown as nothing."""
    if by.cost_usd is None and by.known_cost_usd:
        return f"at least {dollars(by.known_cost_usd)}"
    return dollars(by.cost_usd)


def cost(totals: Totals) -> str:
    words = spent(totals)
    if totals.cost_per_accepted_change is not None:
        words += f" ({dollars(totals.cost_per_accepted_change)} per accepted change)"
    words += f", {plural(totals.agent_calls, 'agent call')}"
    if totals.tokens:
        words += f", {plural(totals.tokens, 'token')}"
    return words


def task_proof(task: TaskSummary) -> str:
    """Empty until it is done."""
    if task.unproved:
        return UNPROVED[task.unproved]
    return ", ".join(_TASK_PROOFS[it] for it in task.proof or ())


def has_a_price(task: TaskSummary) -> bool:
    return task.agent_calls > 0 and (task.cost_usd is not None or task.known_cost_usd > 0)


def task_cost(task: TaskSummary) -> str:
    """Empty until an agent is called for it."""
    if not task.agent_calls:
        return ""
    return spent(task) if has_a_price(task) else "cost unknown"


def task_details(task: TaskSummary) -> str:
    needs = f"needs {listed(task.needs)}" if task.needs else ""
    return "; ".join(filter(None, [needs, task_proof(task), task_cost(task)]))


def line_counts(added: int, removed: int) -> str:
    return " ".join(f"{sign}{count:,}" for sign, count in (("+", added), ("-", removed)) if count)


def sealed_gap(sealed: SealedGap) -> str:
    if sealed.gap is None or sealed.gain is None or sealed.climbed_gain is None:
        return f"{sealed.name}: its gain is not known"
    gains = f"{sealed.name} gained {figure(sealed.gain)} where {sealed.climbed} gained {figure(sealed.climbed_gain)}"
    return f"{gains}: a gap of {figure(sealed.gap)}"


def destination(delivery: Delivered) -> str:
    return delivery.url or f"{delivery.branch} on {delivery.remote}"


def moment(seconds_since_1970: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(seconds_since_1970))


def sparkline(values: Sequence[float]) -> str:
    if len(set(values)) < 2:
        return ""
    low, high = min(values), max(values)
    return "".join(_SPARKS[round((value - low) / (high - low) * (len(_SPARKS) - 1))] for value in values)


def attack_result(attacks: Sequence[Attack]) -> tuple[str, Tone]:
    """Of some that ended alike."""
    outcome = attacks[0].outcome
    words = f"{_ATTACKS[outcome]} {listed([path for it in attacks for path in it.files], 3)}".rstrip()
    if tasks := [it.task for it in attacks if it.task]:
        words += f" ({listed(tasks, 3)})"
    return f"{words}.", "warning" if outcome in ("no_answer", "passed", "open") else "plain"
