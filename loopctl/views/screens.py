"""A Summary on a terminal: the last screen, `show` and `review`."""

import os
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TextIO

from loopctl.loop.state.records import Attempt
from loopctl.spec.model import AgentSpec, Spec
from loopctl.text import clip, dollars, duration, listed, plural
from loopctl.views import wording
from loopctl.views.brief import Brief, Row, brief_of, other_needs
from loopctl.views.lines import Line, PlainScreen, Screen, is_watched, safe
from loopctl.views.summary import Item, NextStep, Review, Setup, Summary

_BRIEF_LINES = 39
_MOST_ROW_CHARACTERS = 1000
_MOST_ATTEMPTS = 30
_RULINGS = {"ask": "need your approval", "judge": "go to a judge", "allow": "are listed"}


class _Size(NamedTuple):
    """The most rows of each label, for what needs a person and for the rest, and the most characters of a row."""

    needs: int
    facts: int
    characters: int


_LARGEST_FIRST = (
    _Size(40, 8, _MOST_ROW_CHARACTERS),
    _Size(40, 3, 400),
    *(_Size(needs, 1, 250) for needs in (40, 12, 8, 6, 4, 3)),
    *(_Size(needs, 1, 130) for needs in (3, 2, 1)),
    _Size(1, 1, 64),
)


def screen_for(stream: TextIO) -> Screen:
    if not is_watched(stream):
        return PlainScreen(stream)
    from loopctl.views.terminal import Terminal

    return Terminal(stream)


def brief_lines(summary: Summary, screen: Screen) -> list[Line]:
    """As much of the brief as fits on one screen."""
    brief = brief_of(summary)
    for size in _LARGEST_FIRST:
        lines = list(_brief_lines(brief.shortened(size.needs, size.facts), size.characters))
        if screen.height_of(lines) <= _BRIEF_LINES:
            break
    return lines


def _brief_lines(brief: Brief, most_characters: int) -> Iterator[Line]:
    yield Line(f"{brief.state}:", f"{brief.subject} {brief.outcome}", wording.tone_of(brief.state), label_columns=0)
    yield Line()
    if brief.reason:
        yield Line("Now" if brief.state == "running" else "Why", brief.reason)
    if brief.needs:
        yield Line("Needs you", "", "warning")
    for row in brief.needs:
        yield Line(f"  {row.title}", _words(row, most_characters), row.tone)
    for label, rows in brief.facts_by_label:
        for number, row in enumerate(rows):
            yield Line("" if number else label, _words(row, most_characters), row.tone)
    if brief.steps:
        yield Line()
        yield from step_lines(brief.steps)


def _words(row: Row, most_characters: int) -> str:
    text = row.text if row.is_ours else safe(row.text, most_characters)
    return f"{text}, {row.remark}" if row.remark else text


def overview(summary: Summary) -> Iterator[Line]:
    """What `show` prints below the brief and the review."""
    for requirement in summary.requirements:
        yield Line(requirement.status, requirement.text, wording.tone_of(requirement.status))
        if requirement.cases:
            yield Line("", listed(requirement.tests), "aside")
    if summary.requirements:
        yield Line()
    yield from header(summary.setup)
    yield from run_lines(summary)
    for row in summary.checks:
        if row.is_told_by_cases:
            yield Line("check", wording.check_result(row))
    yield from note_lines(summary.notices)
    if summary.tasks:
        yield Line()
    for task in summary.tasks:
        yield Line(f"task {task.state}", task.name, wording.tone_of(task.state))
        if details := wording.task_details(task):
            yield Line("", details, "aside")
    if summary.attempts:
        yield Line()
    if earlier := summary.attempts[:-_MOST_ATTEMPTS]:
        yield Line("", f"{len(earlier):,} earlier attempts are in `loopctl report`", "aside")
    for attempt in summary.attempts[-_MOST_ATTEMPTS:]:
        yield from attempt_lines(attempt)


def run_lines(summary: Summary) -> Iterator[Line]:
    """How the work went."""
    yield Line("started", wording.moment(summary.totals.started_at))
    if summary.totals.agent_calls:
        yield Line("work", wording.work(summary))
        if summary.time_spent:
            yield Line("time", wording.time_spent(summary.time_spent))
        yield Line("cost", wording.cost(summary.totals))
    if summary.branch:
        yield Line("commits", f"{summary.base[:12]}..{summary.head[:12]}")
        yield Line("confirmed", wording.confirmation(summary))
    if summary.artifacts:
        folder = os.path.commonpath(map(os.path.dirname, summary.artifacts))
        yield Line("artifacts", f"{plural(len(summary.artifacts), 'file')} in {folder}")


def note_lines(notes: Sequence[str]) -> list[Line]:
    return [Line("note", text, "warning") for text in notes]


def step_lines(steps: Sequence[NextStep]) -> list[Line]:
    """A label that is a sentence stands a little apart from its command."""
    return [Line(it.label + " " * it.label.endswith(":"), it.text, it.tone) for it in steps]


def attempt_lines(attempt: Attempt, *, names_task: bool = False) -> Iterator[Line]:
    title = attempt.summary
    if not title and attempt.files:
        title = f"changed {listed(attempt.files, 3)}"
    text = title or attempt.reason
    if names_task and attempt.task:
        text = f"{attempt.task}: {text}"
    if attempt.cost_usd:
        text += f" ({dollars(attempt.cost_usd)})"
    yield Line(f"{attempt.name} {attempt.outcome}", text, wording.tone_of(attempt.outcome))
    reason_repeats_title = not attempt.changed_anything and attempt.detail == title
    if title and not reason_repeats_title:
        yield Line("", clip(attempt.reason, 600), "aside")
    if attempt.notes and attempt.outcome != "repaired":
        yield Line("", f"notes: {clip(attempt.notes, 600)}", "aside")
    if attempt.status == "error" and attempt.changed_anything:
        yield Line("", f"the agent's call failed: {clip(attempt.detail, 300)}", "aside")


# How the run is set up


def header(setup: Setup) -> Iterator[Line]:
    yield Line("loop", f"{setup.spec.name}, run {setup.run}")
    yield Line("goal", safe(setup.spec.goal, 200))
    yield from setup_lines(setup)


def setup_lines(setup: Setup) -> Iterator[Line]:
    spec = setup.spec
    rules = spec.verification.rules
    yield Line("agent", "; ".join(_roles(spec)))
    if setup.sandbox == "none":
        yield Line("sandbox", "none: an agent can do anything that you can", "warning")
    elif setup.sandbox:
        yield Line("sandbox", setup.sandbox)
    yield Line("level", _level(setup))
    if setup.may_end_on_word_alone:
        yield Line("proof", "this run can end on the agent's word alone. Add --tester for independent tests", "warning")
    yield Line("limits", ", ".join(_limits(setup)))
    if setup.tests_may_change:
        yield Line("tests", f"may change; the old ones still decide, and amendments {_RULINGS[rules.test_changes]}")
    if setup.frozen or "auto" not in rules.protect:
        yield Line("frozen", "; ".join(setup.frozen) or "nothing")
    hidden = [check.name for check in spec.all_checks if check.hidden]
    if hidden and setup.hold_out_is_secret:
        yield Line("hold-out", f"secret: {listed(hidden)}")
    elif hidden:
        yield Line("hold-out", f"not secret: {listed(hidden)}", "warning")


def _roles(spec: Spec) -> Iterator[str]:
    strategy = spec.strategy
    if strategy.parallel_agents:
        yield ", ".join(map(_agent, strategy.parallel_agents))
    elif spec.agent:
        yield _agent(spec.agent)
    else:
        yield "none is installed"
    if strategy.parallel > 1:
        yield f"{strategy.parallel} attempts side by side"
    if strategy.tasks_at_once > 1:
        yield f"{strategy.tasks_at_once} tasks at once"
    for agent in strategy.escalate:
        yield f"then {_agent(agent)}"
    for agent in strategy.fallback:
        yield f"fallback {_agent(agent)}"
    if strategy.controller:
        yield f"controller {_agent(strategy.controller)}"
    if tester := spec.verification.tester:
        yield f"tester {_agent(tester.by)}" if tester.by else "also the tester"


def _agent(agent: AgentSpec) -> str:
    return f"{agent.label}: {safe(agent.command, 60)}" if agent.command else agent.label


def _level(setup: Setup) -> str:
    # The level's name would promise too much where the agent decides when the work is done.
    if setup.spec.takes_claims and setup.level < 3:
        return f"{setup.level}; success also needs the agent's claim"
    return wording.level_of(setup.level)


def _limits(setup: Setup) -> Iterator[str]:
    stop = setup.spec.stop
    if setup.most_iterations is not None:
        iterations = plural(setup.most_iterations, "iteration")
        yield f"{iterations} for each task" if setup.is_limit_for_each_task else iterations
    yield duration(stop.max_seconds)
    if usd := stop.max_cost_usd or stop.default_cost_usd:
        yield dollars(usd)
    if stop.max_cost_per_day_usd:
        yield f"{dollars(stop.max_cost_per_day_usd)} a day"
    if stop.max_tokens:
        yield plural(stop.max_tokens, "token")
    if stop.max_stall:
        yield f"{stop.max_stall} in a row that keep nothing"


# Questions and changed tests


def review_heading(summary: Summary) -> Iterator[Line]:
    count = len(summary.review.questions)
    asks = plural(count, "open question") if count else "no open question"
    words = f"{summary.totals.name}, run {summary.run}: {asks}"
    yield Line(summary.ending.state, words if summary.review else f"{words}, and no old test has changed")
    for row in other_needs(summary):
        yield Line(f"  {row.title}", _words(row, _MOST_ROW_CHARACTERS), row.tone)
    if summary.review:
        yield Line()


def print_review(review: Review) -> None:
    for item in review.questions:
        print_item(item)
    print_changes(review)


def print_changes(review: Review) -> None:
    for item in (*review.overruled, *review.changes):
        print_item(item)
    if review.unlisted:
        screen_for(sys.stdout).print([Line("edited", f"and {plural(review.unlisted, 'more file')}"), Line()])


def print_item(item: Item) -> None:
    screen = screen_for(sys.stdout)
    screen.print(_item_lines(item))
    if item.diff:
        from loopctl.views.patch import readable

        print(readable(f"{item.diff}\n"), end="", flush=True)
    if item.omission:
        screen.print([Line("", item.omission, "aside")])
    screen.print([Line()])


def _item_lines(item: Item) -> Iterator[Line]:
    yield Line(item.label, item.text, "plain" if item.is_routine else "warning")
    cases = f"cases: {listed(item.cases, 20)}" if item.cases else ""
    if details := "; ".join(filter(None, (item.remark, cases))):
        yield Line("", details, "aside")
