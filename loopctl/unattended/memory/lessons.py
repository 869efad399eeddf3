"""What a run teaches later runs, and what a new run is told. Lessons are advice: no verdict ever reads them."""

import time
from dataclasses import replace

from loopctl.loop.policy import current
from loopctl.loop.state.state import State
from loopctl.spec.model import Rules
from loopctl.text import one_line
from loopctl.unattended.memory.ledger import is_undelivered
from loopctl.unattended.memory.records import DeadEnd, LedgerEntry, Lesson, LoopMemory, Source, best, fingerprint

_DEAD_ENDS_TOLD = 10
_ROUNDS_DATED = 100
_NEW_FROM_ONE_RUN = 20  # so that one talkative agent cannot push out all that is older
_CAUSED_BY_RULES = {"rule", "secret", "skipped", "gone"}  # the last two by `keep_cases`
_SOURCES = {
    "person": "from a maintainer",
    "rejection": "a person rejected earlier work for this",
    "review": "from a maintainer's review",
    "kept": "from work that was kept",
}


def lessons_for_prompt(memory: LoopMemory, most: int) -> list[str]:
    return [_as_told(lesson) for lesson in best(memory.lessons, most).values()]


def _as_told(lesson: Lesson) -> str:
    return f"{one_line(lesson.text, 400)} ({_SOURCES.get(lesson.source, 'unverified')})"


def dead_ends_for_prompt(memory: LoopMemory, item: str, rules: Rules) -> list[str]:
    """An idea that failed for one work item, or broke one set of rules, may be right for another."""
    ends = memory.trimmed().dead_ends
    mark = _rules_mark(rules)
    fitting = {key: end for key, end in ends.items() if end.item == item and end.rules in ("", mark)}
    return [one_line(f"{end.idea}: {end.why}", 420) for end in best(fitting, _DEAD_ENDS_TOLD).values()]


def remember(memory: LoopMemory, state: State) -> None:
    """Enter the run in the ledger, with its lessons and dead ends. Doing it again after a resume adds what is new."""
    entry = memory.runs.get(state.run, LedgerEntry())
    item = state.started.item
    taught = _teach(memory, state, item, set(entry.taught)) if state.spec.memory.lessons else []
    ending = state.ending
    has_spent_more = state.spend.calls > entry.agent_calls or state.spend.known_usd > entry.cost_usd
    memory.runs[state.run] = replace(
        entry,
        at=time.time(),
        state=ending.state if ending else "interrupted",
        item=item,
        target=state.started.target,
        undelivered=is_undelivered(state),
        has_questions=bool(current.open_questions(state)),
        agent_calls=state.spend.calls,
        spent_nothing=not _may_have_spent(state),
        kept=state.kept,
        cost_usd=round(state.spend.known_usd, 6),
        earlier=tuple(state.spend.earlier[-_ROUNDS_DATED:]),
        earlier_usd=round(state.spend.earlier_usd, 6),
        unpriced=state.spend.usd is None,
        max_cost_usd=state.spec.stop.max_cost_usd or 0.0,
        spent_at=state.last_event_at if has_spent_more else entry.spent_at,
        reserved_usd=0.0,
        due=(ending and ending.due) or 0.0,
        taught=(*entry.taught, *taught),
        notes_told=_notes_told(memory, state),
    )
    memory.expire_notes()


def _notes_told(memory: LoopMemory, state: State) -> tuple[str, ...]:
    """A run that changed nothing had no occasion to bear one out."""
    told = state.started.lessons if any(attempt.changed_anything for attempt in state.attempts) else []
    return tuple(key for key, it in memory.lessons.items() if it.source == "note" and _as_told(it) in told)


def _may_have_spent(state: State) -> bool:
    """A call of unknown cost may have, unless it was turned away before it did anything."""
    spend = state.spend
    worked = any(attempt.status != "blocked" or attempt.changed_anything for attempt in state.attempts)
    return bool(spend.known_usd or spend.tokens or (spend.usd is None and worked))


def _rules_mark(rules: Rules) -> str:
    return fingerprint(repr(rules))


def _teach(memory: LoopMemory, state: State, item: str, before: set[str]) -> list[str]:
    taught = []

    def is_new(kind: str, text: str) -> bool:
        mark = fingerprint(f"{kind} {text}")
        if not text.strip() or mark in before or mark in taught:
            return False
        taught.append(mark)
        return True

    notes = sorted(dict.fromkeys(state.lessons), key=lambda note: note[1])[-_NEW_FROM_ONE_RUN:]
    sourced: list[tuple[str, Source]] = [(text, "kept" if was_kept else "note") for text, was_kept in notes]
    sourced += [(reason, "rejection") for reason in state.rejections]
    for text, source in sourced:
        if is_new(source, text):
            memory.learn(text.removesuffix(" (unverified)"), source, state.run)

    failed = [it for it in state.attempts if it.outcome == "reverted" and it.verdict and not it.verdict.keep]
    for attempt in [it for it in failed if it.status != "error"][-_NEW_FROM_ONE_RUN:]:
        if is_new("dead end", attempt.summary):
            kinds = {finding.kind for finding in attempt.verdict.regressions} if attempt.verdict else set()
            rules = _rules_mark(state.spec.verification.rules) if kinds & _CAUSED_BY_RULES else ""
            end = DeadEnd(one_line(attempt.summary), one_line(attempt.reason_to_share), state.run, item, rules)
            memory.dead_ends[_idea(attempt.summary, item)] = end
    kept = [step.summary for attempt in state.attempts if attempt.outcome == "kept" for step in attempt.line[::-1]]
    for summary in kept:
        memory.dead_ends.pop(_idea(summary, item), None)
    if kept and _is_refuted(state) and is_new("refuted", kept[-1]):
        end = DeadEnd(one_line(kept[-1]), "it passed the checks, and then the field refuted it", state.run, item)
        memory.dead_ends[_idea(f"refuted {kept[-1]}", item)] = end
    return taught


def _is_refuted(state: State) -> bool:
    asked = [check for check in state.spec.all_checks if check.kind == "field" and check.name in state.head.asked_at]
    return state.head.is_refused and bool(asked)


def _idea(summary: str, item: str) -> str:
    return fingerprint(f"tried {item} {summary}")
