"""The words for a finding, in prompts, journals, commit messages and views. No verdict depends on them."""

import shlex
from collections.abc import Iterable, Sequence

from loopctl.checks.reading import describe_moves
from loopctl.text import gist, listed, plural
from loopctl.verify.findings import Cause, Finding, FindingKind, Verdict

HIDDEN_CHECK_FAILED = "a hidden check failed"
QUOTES_OUTPUT: tuple[FindingKind, ...] = ("unmeasured", "hook", "unknown")
WITHOUT_OUTPUT = "a check could not be measured, or a hook refused the change"

_NEW_TEST = "require_new_test: {}. A new test must fail without the change and pass with it"
_BY_KIND: dict[FindingKind, str] = {
    "fixed": "{count} fixed ({cases})",
    "retired": "{count} retired by an amendment ({cases})",
    "collected": "{count} could not be collected and can now ({cases})",
    "fails": "{count} regressed, passing before and failing now ({cases})",
    "new_failure": "{count} new and failing ({cases})",
    "skipped": "{count} newly skipped ({cases})",
    "gone": "{count} gone ({cases})",
    "passes": "now passes",
    "lower": "{0} → {1} problems",
    "higher": "{0} → {1} problems",
    "better": "{moves}",
    "worse": "got worse, {moves}",
    "miss": "{detail}",
    "unmeasured": "can no longer be measured ({gist})",
    "undeclared": "{path} has an undeclared amendment: {amendment}",
    "flag": "{path}:{line} knows of the tests: {detail}",
    "rule": "{detail}",
    "secret": "{detail}",
    "hook": "the repository's pre-commit hook refused the change: {detail}",
    "repeat": "already measured, as attempt {detail}",
    "conflict": "a merge left conflict markers in {path}",
}
_BY_CAUSE: dict[Cause, str] = {
    "measurable": "can now be measured",
    "first_cases": "its cases now run",
    "later_stage": "{more_cases} can now run",
    "whole_check": "passed, and now fails",
    "not_run": "{count} did not run, as the command may have stopped at a failure ({cases})",
    "goal": "{detail}",
    "still_flaky": "no progress, as it is still flaky",
    "than_the_base": "is worse than at the start, {moves}",
    "lost_gain": "the gain did not hold, {detail}",
    "compared": "judged {kind} than the last kept commit, on {count} ({cases})",
    "off_target": "{count} new and off the target ({cases})",
    "setup": "{detail}",
    "guessed": "{detail}",
    "frozen": "{detail}",
    "too_large": "{detail}",
    "more_rules": "and {0:,} more broken rules",
    "no_new_test": _NEW_TEST.format("the change adds no passing case with an assertion"),
    "new_tests_pass_anyway": _NEW_TEST.format("the new cases also pass without the change"),
    "asserts_nothing": "only tests have changed, and {count} new with no assertion ({cases}). Have each check a result",
    "no_ruling": "the amendments have no ruling: {detail}",
    "refused_by_judge": "the amendment of {path} is refused: {detail}",
    "refused_by_spec": "{path} is amended, which `test_changes: never` refuses: {amendment}",
    "earlier_commit": "{path} has an undeclared amendment: {amendment}. An earlier commit changed it; "
    "restore it or declare it",
    "dropped_side": "{path} had no conflict, yet one side's change to it is undone",
    "dropped_tests": "{path} holds tests, yet one side's change to it is undone",
    "dropped_task": "{path} had a conflict with another task, and that task's change to it is undone",
    "other_task": "it conflicts with another task's work, in {path}",
    "made_flaky": "{count} now failing at times, and never without the change ({cases})",
    "blind": "its new tests pass even when all source in {package} is spoiled, so they test none of it",
    "timed_out": "the repository's pre-commit hook timed out: {detail}",
    "keeps_editing": "the repository's pre-commit hook keeps editing the files: {detail}",
}
# What could not be measured, and what mends that.
_UNKNOWN: dict[Cause, tuple[str, str]] = {
    "setup": ("{detail}", "{advice}"),
    "no_reading": (
        "{check} could not be measured on the base: {gist}",
        "Correct its command, raise its `timeout`, or install what it needs in `workspace.setup`. A list in "
        "`workspace.copy` needs `auto`, or your dependencies stay behind.",
    ),
    "no_passing_case": (
        "{check} has no passing test, with the change or without: {gist}",
        "Install your dependencies and start what the tests need, or name that in the spec, under `workspace`: "
        "`services`, `setup` or `copy`.",
    ),
    "cannot_load": (
        "{check} cannot load {cases} on either side, and no test that ran reaches the change: {gist}",
        "Install or generate what it lacks in your own checkout, or leave that file out of the check's command.",
    ),
    "blind": (
        "{check} gives the same result on a scratch copy with all source in {package} spoiled, so its tests see "
        "some other copy.",
        "Install your package as editable, stop any dev server that they reach, or give the spec "
        "`workspace: {{setup: CMD}}` with a command that installs the dependencies and builds.",
    ),
    "no_evidence": (
        "No check starts a test runner, and none notices when source such as {path} is spoiled.",
        "Name a command that uses the source: `loopctl check --check CMD`.",
    ),
    "untested_package": (
        "The change touches {package}, whose tests no check runs.",
        "Name the command that runs them, in a spec or with `loopctl check --check 'cd {folder} && CMD'`.",
    ),
    "submodule": (
        "The edits inside the submodule {path} were not measured.",
        "Commit them there, and check again: `git -C {folder} commit -a`.",
    ),
    "needs_variable": (
        "{check} fails for want of ${detail}, which checks do not get, as they run code that nobody has read.",
        "If they may have it, put `workspace: {{env: [{detail}]}}` in the spec.",
    ),
    "needs_access": ("{check} fails on the base for want of something that the sandbox closes.", "{detail}"),
    "needs_secret_file": (
        "{check} fails for want of {path}, which git ignores and which may hold secrets.",
        "If agents and checks may read it, put `workspace: {{copy: [auto, {path}]}}` in the spec.",
    ),
}


def unknown_in_words(finding: Finding) -> tuple[str, str]:
    """What could not be measured, and its fix."""
    if finding.hidden:
        return "A hidden check could not be measured.", "Try its command in a fresh checkout."
    text, fix = _UNKNOWN[finding.cause]
    return _filled(text, finding), _filled(fix, finding)


def brought_in_words(paths: Sequence[str]) -> str:
    return (
        f"The tests need {listed(paths)}, which git ignores, so the checks got a copy of yours. "
        f"To say so in a spec: `workspace: {{copy: [auto, {', '.join(paths[:5])}]}}`."
    )


def words_for(finding: Finding) -> str:
    if finding.cause == "recorded":
        return finding.detail
    if finding.kind == "unknown":
        return unknown_in_words(finding)[0]
    if finding.kind == "repeat" and not finding.detail:
        return "already measured: it goes back to an earlier commit"
    template = _BY_CAUSE[finding.cause] if finding.cause else _BY_KIND[finding.kind]
    text = _filled(template, finding)
    return f"{finding.check}: {text}" if finding.check else text


def words_for_agent(finding: Finding) -> str:
    if not finding.hidden:
        return words_for(finding)
    return "a hidden check improved" if finding.is_progress else HIDDEN_CHECK_FAILED


def words_for_reviewer(finding: Finding) -> str:
    """Of what its author would have to declare in a run."""
    if finding.kind == "undeclared" and finding.cause in ("", "earlier_commit"):
        return _filled("{path} is amended: {amendment}", finding)
    return words_for(finding)


def reason_of(verdict: Verdict) -> str:
    return _joined(verdict, map(words_for, verdict.regressions or verdict.progress))


def reason_for_agent(verdict: Verdict) -> str:
    return _joined(verdict, map(words_for_agent, verdict.regressions or verdict.progress))


def reason_to_share(verdict: Verdict) -> str:
    """For what leaves the machine: without the output of a check or a hook."""
    findings = verdict.regressions or verdict.progress
    return _joined(verdict, (WITHOUT_OUTPUT if it.kind in QUOTES_OUTPUT else words_for_agent(it) for it in findings))


def _joined(verdict: Verdict, texts: Iterable[str]) -> str:
    if joined := "; ".join(dict.fromkeys(text.removesuffix(".") for text in texts)):
        return joined
    if verdict.keep:
        return "nothing got worse"
    missed = "; ".join(map(words_for, verdict.misses))
    return f"no progress: {missed or 'no failing goal check improved'}"


def _moves(finding: Finding) -> str:
    keys = finding.cases or [""]
    before, after = (dict(zip(keys, finding.numbers[start::2], strict=False)) for start in (0, 1))
    return describe_moves(before, after)


def _filled(template: str, finding: Finding) -> str:
    cases = list(finding.cases)
    count = plural(len(cases), "case")
    if finding.is_judged:
        count = f"{len(cases)} {'criterion' if len(cases) == 1 else 'criteria'}"
    amendment = finding.detail.removesuffix(".")
    if cases:
        amendment += f" ({listed(cases)})"
    return template.format(
        *finding.numbers,
        kind=finding.kind,
        moves=_moves(finding),
        count=count,
        more_cases=plural(int(finding.numbers[0]), "more case") if finding.cause == "later_stage" else "",
        cases=listed(cases, 3),
        check=f"`{finding.check}`",
        path=finding.path,
        package=finding.path or "the repository",
        folder=shlex.quote(finding.path or "."),
        advice=finding.advice,
        line=finding.line,
        detail=finding.detail,
        gist=gist(finding.detail, 300 if finding.kind == "unknown" else 200),
        amendment=amendment,
    )
