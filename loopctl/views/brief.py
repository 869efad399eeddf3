"""The brief: what a reviewer needs of a result, with what needs a person first. Every view leads with it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby

from msgspec import Struct, structs

from loopctl.loop.state.records import Proof, RunState
from loopctl.text import listed, plural
from loopctl.views import wording
from loopctl.views.lines import Tone, safe
from loopctl.views.summary import ChangedFile, Changes, Item, NextStep, Summary, Unproved

_MOST_NAMED = 5
_TOLD_BY_REQUIREMENTS: tuple[Proof, ...] = ("own_tests", "acceptance", "audit")


class Row(Struct, frozen=True):
    label: str  # our own words, as are the name and the remark
    text: str
    remark: str = ""
    name: str = ""  # tells it from the others with its label
    is_ours: bool = False  # the text quotes nobody
    tone: Tone = "plain"
    place: tuple[str, int] | None = None  # the file and line to read

    @property
    def title(self) -> str:
        return f"{self.label} {self.name}".rstrip()


class Brief(Struct, frozen=True, kw_only=True):
    state: RunState
    subject: str  # the user's words
    outcome: str  # ours
    reason: str  # empty for a success
    needs: tuple[Row, ...]
    facts: tuple[Row, ...]
    steps: tuple[NextStep, ...]

    @property
    def facts_by_label(self) -> list[tuple[str, list[Row]]]:
        return [(label, list(rows)) for label, rows in groupby(self.facts, lambda row: row.label)]

    def shortened(self, most_needs: int, most_facts: int) -> "Brief":
        """With at most so many rows of each label, and a count of the others."""
        needs = tuple(_first_of_each(self.needs, most_needs))
        return structs.replace(self, needs=needs, facts=tuple(_first_of_each(self.facts, most_facts)))


def brief_of(summary: Summary) -> Brief:
    ending = summary.ending
    reasons = {"success": "", "running": summary.position}
    return Brief(
        state=ending.state,
        subject=subject_of(summary),
        outcome=" ".join(_outcome(summary)),
        reason=reasons.get(ending.state, ending.reason),
        needs=tuple(_needs(summary)),
        facts=tuple(_facts(summary)),
        steps=summary.next_steps,
    )


def _first_of_each(rows: Sequence[Row], most: int) -> Iterator[Row]:
    for label, group in groupby(rows, lambda row: row.label):
        same = list(group)
        if len(same) <= most + 1:  # the count would take a row too
            yield from same
        else:
            yield from same[:most]
            yield Row(label, f"and {len(same) - most:,} more, in `loopctl report`", is_ours=True, tone="aside")


# The first line


def subject_of(summary: Summary) -> str:
    """The first sentence of what was asked. A loop that is given a work item has only a general goal."""
    lines = [*summary.work_item.splitlines()[:5], *summary.setup.spec.goal.splitlines()]
    titles = (line.strip("# \t") for line in lines if not line.startswith(("https://", "http://")))
    title = next(filter(None, titles), summary.totals.name)
    end = title.find(". ", 12)  # not at an abbreviation that comes early
    sentence = safe(title[:end] if end > 0 else title, 100).rstrip(":,;")
    return sentence if sentence.endswith((".", "?", "!", "…")) else f"{sentence}."


def _outcome(summary: Summary) -> Iterator[str]:
    clauses = []
    if total := len(summary.requirements):
        tested = sum(it.status == "tested" for it in summary.requirements)
        clauses.append(f"{tested:,} of {plural(total, 'requirement')} {'is' if 1 in (tested, total) else 'are'} tested")
    if fixed := sum(it.status == "fixed" for it in summary.findings):
        clauses.append(f"{plural(fixed, 'fault')} {'was' if fixed == 1 else 'were'} found and fixed")
    if clauses:
        yield ", and ".join(clauses) + "."
    if summary.totals.agent_calls:
        spent = wording.spent(summary.totals)
        yield f"{'Cost unknown' if spent == 'unknown' else spent.capitalize()}, {wording.time_taken(summary)}"


# What needs a person


def _needs(summary: Summary) -> Iterator[Row]:
    review = summary.review
    for question, item in zip(summary.open_questions, review.questions, strict=True):
        yield structs.replace(_item(item), label="question", name=question.id)
    yield from other_needs(summary)
    yield from map(_item, (*review.overruled, *review.changes))
    if review.unlisted:
        yield Row("edited", f"and {plural(review.unlisted, 'more file')}", is_ours=True)
    if summary.flaky:
        yield Row("flaky", listed(summary.flaky), tone="warning")


def other_needs(summary: Summary) -> Iterator[Row]:
    """Those that are neither a question nor a changed test."""
    for text in summary.possible_harm:
        yield Row("your side", text, tone="bad")
    if summary.merge and summary.merge.conflicts:
        yield Row("conflict", f"with {summary.merge.target}, in {listed(summary.merge.conflicts)}", tone="bad")
    yield from _failing(summary)
    unfinished = [f"{task.name} ({task.state})" for task in summary.tasks if task.state != "done"]
    if unfinished and summary.iterations_begun and summary.ending.state != "running":
        yield Row("not done", listed(unfinished, 10), tone="warning")
    asked = {question.id for question in summary.open_questions}
    accepted = {it.id for it in summary.questions if it.kind == "finding" and it.status == "approved"}
    for fault in summary.findings:
        if fault.status == "open" and fault.question not in asked | accepted:  # those have a row already
            yield Row("finding", _with_cases(fault.text, fault.cases), tone="bad")
    for requirement in summary.requirements:
        if requirement.status == "untested":
            yield Row("untested", requirement.text, tone="warning")
    yield from _unproved(summary)
    for it in summary.assumptions:
        yield Row("assumed", f"{it.question} {it.assumed}", tone="warning")
    for path, spans in (summary.unrun_lines or {}).items():
        if spans:
            lines = [str(first) if first == last else f"{first}-{last}" for first, last in spans]
            yield Row("not run", f"{path}:{listed(lines, 12)}", tone="warning", place=(path, spans[0][0]))


def _item(item: Item) -> Row:
    tone: Tone = "plain" if item.is_routine else "warning"
    place = (item.span.path, 0) if item.span and item.span.path else None
    return Row(item.label, _with_cases(item.text, item.cases), item.remark, tone=tone, place=place)


def _with_cases(text: str, cases: Sequence[str]) -> str:
    names = [case.rpartition("::")[2] for case in cases]
    return f"{text.removesuffix('.')} ({listed(names, 3)})" if names else text


def _failing(summary: Summary) -> Iterator[Row]:
    if not summary.iterations_begun:
        return
    cases = dict.fromkeys(case for row in summary.checks if row.check.is_goal for case in row.red_cases)
    named: set[str] = set()
    for requirement in summary.requirements:
        if requirement.status == "failing":
            named.update(requirement.cases)
            red = [case for case in requirement.cases if case in cases]
            yield Row("failing", _with_cases(requirement.text, red or requirement.cases), tone="bad")
    if others := [case for case in cases if case not in named]:
        yield Row("failing", listed(others, 3), tone="bad")


def _unproved(summary: Summary) -> Iterator[Row]:
    is_word_alone = summary.has_confirmed_work and not summary.totals.proof
    if is_word_alone:
        words = "This is the agent's word alone: the checks pass, but they passed before too."
        yield Row("unproved", words, is_ours=True, tone="warning")
    shown = {it.task for it in summary.requirements if it.status == "tested"}
    reasons: list[Unproved] = ["unchanged"] if is_word_alone else ["unchanged", "claimed"]
    for why in reasons:
        if names := [task.name for task in summary.tasks if task.unproved == why and task.name not in shown]:
            yield Row("unproved", listed(names, 10), wording.UNPROVED[why], tone="warning")
    if summary.totals.completion and summary.totals.level == 4:
        yield Row("judged", "This rests on a model's opinion, not a proof.", is_ours=True, tone="warning")


# What is known


def _facts(summary: Summary) -> Iterator[Row]:
    if tested := " ".join(_tested(summary)):
        yield Row("Tested", tested, is_ours=True)
    for row in sorted(summary.checks, key=lambda row: bool(row.after and row.after.passed)):
        if not row.is_told_by_cases and (row.before or row.after):
            yield Row("Checks", wording.check_result(row))
    for sealed in summary.sealed:
        yield Row("Sealed", wording.sealed_gap(sealed))
    if proof := _proof(summary):
        yield Row("Proof", proof, is_ours=True)
    for outcome in dict.fromkeys(it.outcome for it in summary.attacks):
        words, tone = wording.attack_result([it for it in summary.attacks if it.outcome == outcome])
        yield Row("Attack", words, tone=tone)
    for fault in summary.findings:
        if fault.status == "fixed":
            yield Row("Fixed", _with_cases(fault.text, fault.cases))
    yield from _said(summary)
    if summary.tasks:
        counts = Counter(task.state for task in summary.tasks)
        yield Row("Tasks", ", ".join(f"{count} {state}" for state, count in counts.items()), is_ours=True)
    if summary.changes and summary.changes.files:
        yield Row("Change", "; ".join(_change(summary.changes)))
    if summary.branch and summary.is_in_place:
        yield Row("Committed", summary.branch, "your own branch")
    if summary.delivery.branch:
        yield Row("Delivered", wording.destination(summary.delivery), tone="good")


def _tested(summary: Summary) -> Iterator[str]:
    cases = summary.cases
    tested = [it for it in summary.requirements if it.status == "tested"]
    named = {case for it in tested for case in it.cases}
    if tested:
        noun = "new case" if named <= cases.new else "case"
        yield f"{plural(len(tested), 'requirement')}, by {plural(len(named), noun)}."
    if others := len(cases.new - named):
        yield f"{plural(others, 'other new case' if named else 'new case')} {_pass(others)}."
    if not cases.old:
        return
    old = f"{cases.old_passing:,} of {plural(cases.old, 'old case')} {_pass(cases.old_passing)}"
    if cases.old_passing == cases.old:
        old = f"All {cases.old:,} old cases pass" if cases.old > 1 else "The 1 old case passes"
    yield f"{old}; {cases.mended:,} failed before." if cases.mended else f"{old}."


def _pass(count: int) -> str:
    return "passes" if count == 1 else "pass"


def _proof(summary: Summary) -> str:
    """What the rows above do not tell already."""
    proof = summary.totals.proof or []
    if not (summary.has_confirmed_work and proof):
        return ""
    has_requirements = any(it.status == "tested" for it in summary.requirements)
    words = {it: wording.RUN_PROOFS[it] for it in proof if not (has_requirements and it in _TOLD_BY_REQUIREMENTS)}
    goals = [row for row in summary.checks if row.check.is_goal]
    was_any_red = any(row.check.kind == "run" and not (row.before and row.before.passed) for row in goals)
    if "checks" in words and not was_any_red:
        words["checks"] = "your metric gained"
    sentences = ["; ".join(words.values()).capitalize() + "."] if words else []
    if summary.totals.completion == "claimed" and not has_requirements:
        sentences.append("That nothing is missing is the agent's claim.")
    return " ".join(sentences)


def _said(summary: Summary) -> Iterator[Row]:
    """The last word of each. A tester's earlier notes may name a fault, so they stay."""
    words = summary.tester_words
    texts = [*(it.summary for it in words[-1:]), *(it.notes for it in reversed(words))]
    for text in dict.fromkeys(filter(None, texts)):
        yield Row("Tester says", text)
    for attempt in summary.kept_attempts[-1:]:
        if attempt.notes:
            yield Row("Agent says", attempt.notes)


def _change(changes: Changes) -> Iterator[str]:
    source = [file for file in changes.files if not file.is_test]
    if source:
        named = source if len(source) <= _MOST_NAMED + 1 else source[:_MOST_NAMED]
        words = ", ".join(map(_file, named))
        if others := source[len(named) :]:
            counts = wording.line_counts(sum(it.added for it in others), sum(it.removed for it in others))
            words += f", {len(others):,} more files {counts}".rstrip()
        yield words
    tests = Counter(file.status for file in changes.files if file.is_test)
    for status, count in sorted(tests.items(), key=lambda pair: pair[0] != "new"):
        yield plural(count, f"{status} test file")
    if names := changes.new_dependencies:
        yield f"{len(names)} new {'dependency' if len(names) == 1 else 'dependencies'} ({listed(names)})"


def _file(file: ChangedFile) -> str:
    counts = wording.line_counts(file.added, file.removed)
    if file.status == "deleted" or not counts:
        counts = file.status
    return f"{file.path} {counts}"
