"""A Summary in Markdown, for a pull request and for CI's summary. Foreign text stands only in code."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from msgspec import structs

from loopctl.loop.state.records import Delivered
from loopctl.redaction import NOT_SHARED, cleared
from loopctl.spec.model import LEVELS
from loopctl.text import clip, fenced, listed, one_line, printable
from loopctl.views import wording
from loopctl.views.brief import brief_of
from loopctl.views.markdown import brief_blocks, code, requirement_blocks, review_blocks, table, task_blocks
from loopctl.views.summary import CheckSummary, Measurement, Summary

_MOST_ROWS = 50
_PART_CHARS = 16_000  # there are three, and a template. GitHub refuses a description of more than 65,536
# GitLab closes an issue that a description names after such a word, even inside code.
_CLOSING_WORD = re.compile(r"\b(clos|fix|resolv|implement)(\w*:?\s+(?:issues?\s+)?)(?=\S*#\d|https?://)", re.IGNORECASE)


def title_of(summary: Summary) -> str:
    spec = summary.setup.spec
    kept = summary.kept_attempts
    subject = spec.goal.strip().partition("\n")[0]
    if len(kept) == 1 and kept[0].summary:
        subject = kept[0].summary
    title = one_line(spec.deliver.title or _closing_nothing(f"{spec.name}: {subject}"), 200)
    if _is_word_alone(summary):
        title += " (on the agent's word alone)"
    return cleared(title)


def description_of(summary: Summary, issue: str = "") -> str:
    """`issue` is the reference of the one that the work came from."""
    summary = _without_secrets(summary)
    public = structs.replace(summary, possible_harm=(), next_steps=())  # no notice leaves the machine
    brief = brief_of(public)
    shorter = ("\n\n".join(brief_blocks(brief.shortened(most, min(most, 8)))) for most in (20, 5, 1))
    top = next((text for text in shorter if len(text) <= _PART_CHARS), "See `loopctl show`.")
    evidence = [*review_blocks(summary, "###"), *requirement_blocks(summary.requirements, "###", _MOST_ROWS)]
    footer = f"loopctl run {code(summary.run)} of {code(summary.totals.name)}"
    blocks = [
        _inert(top),
        *([f"{'Closes' if is_whole(summary) else 'Part of'} {issue}."] if issue else []),
        *map(_inert, _fitting(evidence, f"loopctl review {summary.run}")),
        "<details><summary>The goal, the checks and the commits</summary>",
        *map(_inert, _fitting(_details(summary), f"loopctl show {summary.run}")),
        "</details>",
        _inert(f"{footer}, from {summary.base[:12]} to {summary.head[:12]}."),
    ]
    return "\n\n".join(blocks) + "\n"


def is_whole(summary: Summary) -> bool:
    """Whether a merge would settle what was asked."""
    is_over = summary.ending.state in ("success", "waiting")
    return is_over and summary.is_confirmed and all(task.state == "done" for task in summary.tasks)


def request_in_short(summary: Summary) -> str:
    return _inert(f"{code(brief_of(summary).subject)} loopctl's account above says what has changed.")


def testing_in_short(summary: Summary) -> str:
    names = [row.check.name for row in summary.checks if not (row.check.is_secret or row.check.is_deferred)]
    checks = f" with {code(listed(names))}" if names else ""
    return _inert(f"loopctl measured the change{checks}. Its account above says what is tested, and what is not.")


def _without_secrets(summary: Summary) -> Summary:
    """Like a key, the name or a case of a hidden check must not leave the machine in any text."""
    ending = summary.ending
    secret = [row.check.name for row in summary.spec_checks if row.check.is_secret]
    if ending.state == "error":
        ending = replace(ending, reason=NOT_SHARED)
    elif any(name in ending.reason for name in secret):
        ending = replace(ending, reason="the reason names a hidden check; see `loopctl show`")
    return structs.replace(
        summary,
        ending=ending,
        checks=tuple(map(_shared_check, summary.checks)),
        spec_checks=tuple(map(_shared_check, summary.spec_checks)),
        sealed=(),
        flaky=() if secret else summary.flaky,
        delivery=Delivered(),
    )


def _shared_check(row: CheckSummary) -> CheckSummary:
    if not row.check.is_secret:
        return row

    def shared(it: Measurement | None) -> Measurement | None:
        return Measurement(it.passed, it.outcome, None, it.outcome) if it and row.check.hidden else it

    check = replace(row.check, name="a hidden check" if row.check.hidden else "a sealed check")
    after = None if row.is_still_sealed else shared(row.after)
    return structs.replace(row, check=check, before=shared(row.before), after=after, red_cases=())


def _fitting(blocks: Iterable[str], command: str) -> Iterator[str]:
    room = _PART_CHARS
    for block in blocks:
        room -= len(block)
        if room < 0:
            yield f"The rest does not fit here. See it with `{command}`."
            return
        yield block


def _details(summary: Summary) -> Iterator[str]:
    spec = summary.setup.spec
    kept = summary.kept_attempts
    yield "### Goal"
    yield _block(spec.goal)
    if summary.work_item:
        yield "### Work item"
        yield _block(summary.work_item)
    if summary.requests:
        openings = [request.partition("\n\n")[0] for request in summary.requests]  # what follows may be whole logs
        yield "### Asked for since"
        yield _block("\n\n".join(openings))
    yield from task_blocks(summary.tasks, "###", _MOST_ROWS)
    yield "### Checks"
    level = summary.totals.level
    yield f"Level {level}." if _is_word_alone(summary) else f"Level {level}, {LEVELS[level]}."
    yield table(["check", "role", "level", "before", "after"], map(_check_cells, summary.spec_checks[:_MOST_ROWS]))
    if more := summary.spec_checks[_MOST_ROWS:]:
        yield f"And {len(more)} more."
    if kept:
        yield "### Kept changes"
        yield "\n".join(_changes(summary))
    if notes := [f"{(it.commit or '')[:12]}: {it.notes}" for it in reversed(kept) if it.notes]:
        yield "### The agent's notes"
        yield _block("\n".join(notes))
    yield "### Cost"
    yield f"{wording.cost(summary.totals)}. {wording.work(summary)}."


def _is_word_alone(summary: Summary) -> bool:
    return summary.has_passed and not summary.totals.proof


def _check_cells(row: CheckSummary) -> list[str]:
    check = row.check
    readings = [it.text if it else "not read" for it in (row.before, row.after)]
    if check.is_deferred:
        yes = "approved" if check.kind == "human" else "confirmed"
        readings = ["", {"yes": yes, "no": "refused", "open": "not known yet"}[row.answer]]
    return [code(check.name), check.role, str(check.level), *readings]


def _changes(summary: Summary) -> Iterator[str]:
    kept = summary.kept_attempts
    for attempt in kept[:_MOST_ROWS]:
        subject = attempt.summary or f"Iteration {attempt.iteration}"
        yield f"- {(attempt.commit or '')[:12]} {code(subject)}"
    if more := kept[_MOST_ROWS:]:
        yield f"- and {len(more)} more"


def _inert(text: str) -> str:
    return cleared(_closing_nothing(text))


def _closing_nothing(text: str) -> str:
    return _CLOSING_WORD.sub("\\1\u200b\\2", text)


def _block(text: str) -> str:
    return fenced(clip(printable(text).strip(), 4000))
