"""A pure comparison of a tree's readings with those of the commit that it is held to."""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from loopctl.checks import noise
from loopctl.checks.reading import (
    MAX_FAILURES,
    UNLOADED,
    WHOLE_CHECK,
    CaseStatus,
    Reading,
    Readings,
    belongs_to,
    cut_off,
    function_of,
    is_red,
    reaches_target,
    red_cases,
    samples_from,
    worse_status,
)
from loopctl.spec.model import Check
from loopctl.verify.findings import Cause, Excuse, Excuses, Finding, FindingKind, Verdict

Cases = Mapping[str, CaseStatus]
_NOTE = "(with the reference tests alone)"
_WHEN_IT_CANNOT_RUN: dict[CaseStatus, FindingKind] = {"pass": "fails", "fail": "gone"}


@dataclass(frozen=True)
class KeepCriteria:
    """What an attempt is held to."""

    base: Readings
    head: Readings
    needs_progress: bool = True
    keep_cases: bool = True
    flaky: Mapping[str, frozenset[str]] = field(default_factory=dict)  # by check
    unstable: Mapping[str, frozenset[str]] = field(default_factory=dict)  # functions whose case ids vary
    added_cases: Mapping[str, frozenset[str]] = field(default_factory=dict)  # that stand beside the base's
    reached: Mapping[str, frozenset[str]] = field(default_factory=dict)  # reference cases that the head stops short of
    retired: frozenset[str] = frozenset()  # cases that an amendment, or a freed file, removes or skips
    promoted: frozenset[str] = frozenset()  # guards that run a goal file, so that their gains are progress
    excuses: Excuses = field(default_factory=dict)
    empty_checks: frozenset[str] = frozenset()  # that had no test at the baseline
    chance: float = noise.chance_allowed(0)


def decide(
    checks: Sequence[Check], readings: Readings, criteria: KeepCriteria, broken: Sequence[Finding] = ()
) -> Verdict:
    """Keep if there is progress and no regression. `broken` are the rules that the attempt broke."""
    findings = [found for c in checks if c.name in readings for found in compare(c, readings[c.name], criteria)]
    progress = tuple(finding for finding in findings if finding.is_progress)
    regressions = (*broken, *(finding for finding in findings if not finding.is_progress))
    if regressions or progress or not criteria.needs_progress:
        return Verdict(not regressions, progress, regressions)
    return Verdict(False, misses=tuple(_misses(checks, readings, criteria.head)))


def may_improve(checks: Sequence[Check], criteria: KeepCriteria) -> list[Check]:
    goals = (it for it in checks if (it.is_goal or it.name in criteria.promoted) and it.name in criteria.head)
    return [check for check in goals if check.kind != "run" or not criteria.head[check.name].passed]


def _misses(checks: Sequence[Check], readings: Readings, head: Readings) -> Iterator[Finding]:
    for check in checks:
        before, after = head.get(check.name), readings.get(check.name)
        if check.is_goal and not check.is_secret and before and before.samples and after and after.samples:
            missed = noise.describe_miss(check, before.samples, after.samples)
            if check.compares:
                missed = "the judge did not prefer it in both orders, on any criterion"
            yield Finding("miss", check=check.name, detail=missed)


def compare(check: Check, after: Reading, criteria: KeepCriteria) -> list[Finding]:
    before = criteria.head.get(check.name)
    if before is None or check.role == "sealed":
        return []
    return [
        replace(finding, check=check.name, hidden=check.hidden, is_judged=check.kind == "judge")
        for finding in _findings(check, before, after, criteria)
        if check.is_goal or check.name in criteria.promoted or not finding.is_progress
    ]


def _findings(check: Check, before: Reading, after: Reading, criteria: KeepCriteria) -> Iterator[Finding]:
    if after.outcome == "unmeasured":
        if before.outcome != "unmeasured":
            yield Finding("unmeasured", detail=after.detail)
        return
    if before.outcome == "unmeasured":
        if after.passed or after.samples or after.count is not None or "pass" in after.cases.values():
            yield Finding("collected", "measurable")
        return
    flaky = criteria.flaky.get(check.name, frozenset())
    base = criteria.base.get(check.name, before)
    if check.has_numbers:
        if accepted := criteria.excuses.get(check.name, Excuse()).samples:
            base = replace(base, samples=samples_from(accepted))
        detailed = [*_keys(check, base, before, after, criteria), *_metric(check, base, before, after, criteria.chance)]
    else:
        detailed = [*_cases(check, base, before, after, criteria), *_count(before, after)]
    yield from detailed
    if before.passed == after.passed or any(finding.is_progress == after.passed for finding in detailed):
        return
    red = red_cases(before if after.passed else after)
    if flaky.issuperset(red or [WHOLE_CHECK]):
        return
    yield Finding("passes") if after.passed else Finding("fails", "whole_check")


def unexcused(findings: Sequence[Finding], reading: Reading, excuse: Excuse) -> Iterator[Finding]:
    """Of one check's regressions, what a person has not accepted."""
    for finding in findings:
        if finding.cases:
            if cases := tuple(case for case in finding.cases if case not in excuse.cases):
                yield replace(finding, cases=cases)
        elif finding.kind == "higher":
            if (reading.count or 0) > (excuse.count or 0):
                yield finding
        elif not excuse.covers(reading):
            yield finding


def _keys(check: Check, base: Reading, before: Reading, after: Reading, criteria: KeepCriteria) -> Iterator[Finding]:
    """A metric's keys come and go as a suite's cases do."""
    gone = [key for key in before.samples if key not in after.samples and key in (base.samples or before.samples)]
    if gone and (criteria.keep_cases or before.samples.keys().isdisjoint(after.samples)):
        yield Finding("gone", cases=tuple(key or check.name for key in gone))
    short = [
        key for key, value in after.values.items() if key not in before.samples and not reaches_target(check, value)
    ]
    if short:
        yield Finding("new_failure", "off_target", cases=tuple(key or check.name for key in short))


def _metric(check: Check, base: Reading, before: Reading, after: Reading, chance: float) -> Iterator[Finding]:
    now, samples = after.values, after.samples
    if check.role == "guard" and check.target is not None:
        samples = {key: samples[key] for key in samples if not reaches_target(check, now[key])}

    def moved(kind: FindingKind, keys: list[str], since: Reading, cause: Cause = "") -> Finding:
        then = since.values
        numbers = tuple(number for key in keys for number in (then[key], now[key]))
        return Finding(kind, "compared" if check.compares else cause, cases=tuple(filter(None, keys)), numbers=numbers)

    if better := noise.better_keys(check, before.samples, samples, chance):
        yield moved("better", better, before)
    # Steps that each stay within the margin must not add up to a loss.
    read_once = {key: each for key, each in samples.items() if len(each) == 1 and key not in better}
    if worse := noise.worse_keys(check, before.samples, samples):
        yield moved("worse", worse, before)
    elif not check.compares and (worse := noise.worse_keys(check, base.samples, read_once)):
        yield moved("worse", worse, base, "than_the_base")


def _count(before: Reading, after: Reading) -> Iterator[Finding]:
    if before.count is not None and after.count is not None and before.count != after.count:
        yield Finding("lower" if after.count < before.count else "higher", numbers=(before.count, after.count))


def _cases(check: Check, base: Reading, before: Reading, after: Reading, criteria: KeepCriteria) -> Iterator[Finding]:
    unstable = criteria.unstable.get(check.name, frozenset())
    first, old, new = (_numbered(reading.cases, unstable) for reading in (base, before, after))
    reached = criteria.reached.get(check.name, frozenset())
    if reached and not red_cases(before) and not after.passed:  # it had stopped at a stage without cases
        yield Finding("collected", "later_stage" if old else "first_cases", numbers=(len(reached),))
    if not old and not reached:
        if not before.passed and "pass" in new.values():
            yield Finding("collected", "first_cases")
        return
    flaky = criteria.flaky.get(check.name, frozenset())
    was_broken = [case for case, status in old.items() if status == "broken"]
    now_broken = [case for case, status in new.items() if status == "broken"]
    broken_at_base = [case for case, status in first.items() if status == "broken"]
    added = criteria.added_cases.get(check.name, frozenset())
    # Any new case may be one of a file that now loads.
    has_new_cases = any(case not in old and status in ("pass", "fail") for case, status in new.items())
    now_loaded = [case for case in was_broken if case.startswith(UNLOADED) and case not in new and has_new_cases]
    found: dict[FindingKind, list[str]] = defaultdict(list)

    def kind_of_change(case: str, status: CaseStatus) -> FindingKind | None:
        was = old.get(case)
        was_red = was in ("fail", "broken")
        if was == status or (case in flaky and status != "skip"):
            return None
        if was is None and (case in reached or now_loaded or any(belongs_to(case, module) for module in was_broken)):
            return None
        if status == "skip" and case in criteria.retired:
            return "retired" if was_red else None
        if status == "pass":
            return "fixed" if was_red else None
        if status == "skip":
            return "skipped" if was and criteria.keep_cases else None
        if was_red:
            return None
        return "fails" if was else "new_failure"

    def kind_of_loss(case: str, was: CaseStatus) -> FindingKind | None:
        if case in now_loaded:
            return "collected"
        if was == "broken" and any(belongs_to(it, case) and now in ("pass", "fail") for it, now in new.items()):
            return "collected"
        if case in criteria.retired:
            return "retired" if was in ("fail", "broken") else None
        if any(belongs_to(case, module) for module in now_broken) or not (new or after.passed):
            return _WHEN_IT_CANNOT_RUN.get(was)
        stands = case in first or case in added or any(belongs_to(case, module) for module in broken_at_base)
        if criteria.keep_cases and (stands or not (first or check.name in criteria.empty_checks)):
            return "gone"
        return None

    for case, status in new.items():
        if kind := kind_of_change(case, status):
            found[kind].append(case)
    for case, status in old.items():
        if case not in new and (kind := kind_of_loss(case, status)):
            found[kind].append(case)

    missing: set[str] = set()
    if found["gone"] and not now_broken:
        missing = set(cut_off(before, after))
    not_run = [case for case in found["gone"] if case in missing]
    found["gone"] = [case for case in found["gone"] if case not in missing]
    for kind, cases in found.items():
        if cases:
            yield Finding(kind, cases=tuple(cases))
    if not_run:
        yield Finding("fails", "not_run", cases=tuple(not_run))


def _numbered(cases: Cases, unstable: frozenset[str]) -> Cases:
    """Cases whose ids vary between listings are matched by function and count, the passing ones first."""
    if not unstable:
        return cases
    result = {case: status for case, status in cases.items() if function_of(case) not in unstable}
    statuses: dict[str, list[CaseStatus]] = defaultdict(list)
    for case in cases.keys() - result.keys():
        statuses[function_of(case)].append(cases[case])
    for function, listed_statuses in statuses.items():
        ordered = sorted(listed_statuses, key=("pass", "fail", "broken", "skip").index)
        result.update({f"{function}[#{number}]": status for number, status in enumerate(ordered, 1)})
    return result


def worse_of(by_reference: Sequence[Reading], own: Reading, first: Reading | None) -> Reading:
    """A case is as bad as it is in any reading, so new tests can neither help an old one nor hide it."""
    if not by_reference:
        return own
    # An old case counts only while some version of the reference tests runs it.
    old = first.cases.keys() if first else set()
    unrun = old - {case for reading in by_reference for case in reading.cases}
    for reading in by_reference:
        own = _worse_of_two(reading, own, unrun)
    return own


def _worse_of_two(by_reference: Reading, own: Reading, unrun: Container[str]) -> Reading:
    if by_reference.outcome == "unmeasured":
        return by_reference
    if not own.cases and not by_reference.passed:
        return replace(by_reference, detail=f"{by_reference.detail}\n{_NOTE}")
    cases = {case: status for case, status in own.cases.items() if case not in unrun}
    for case, status in by_reference.cases.items():
        cases[case] = worse_status(cases.get(case, status), status)
    if cases == own.cases:
        return own
    known = {failure.case for failure in own.failures}
    more = [replace(it, message=f"{it.message} {_NOTE}") for it in by_reference.failures if it.case not in known]
    moved = sum(status == "pass" and case not in own.cases for case, status in cases.items())
    failures = (*own.failures, *more)[:MAX_FAILURES]
    merged = replace(own, cases=cases, failures=failures, standing_only=own.standing_only + moved)
    return replace(merged, outcome="fail") if red_cases(merged) else merged


def turned_green(by_reference: Reading, own: Reading) -> list[str]:
    """What is red by the reference tests, and green, skipped or gone by the tree's own."""
    if red := red_cases(by_reference):
        return [case for case in red if own.cases.get(case) in ("pass", "skip") or _is_dropped(case, by_reference, own)]
    has_fewer = own.count is not None and by_reference.count is not None and own.count < by_reference.count
    now_runs = not by_reference.cases and "pass" in own.cases.values()
    return [WHOLE_CHECK] if not by_reference.passed and (own.passed or has_fewer or now_runs) else []


def _is_dropped(case: str, by_reference: Reading, own: Reading) -> bool:
    if by_reference.cases[case] == "broken" and any(belongs_to(other, case) for other in own.cases):
        return own.cases.get(case) != "broken"
    return case not in own.cases and not is_red(case, own)


def missing_from(cases: list[str], reading: Reading) -> list[str]:
    """Those that the reading lacks, though their module was loaded."""
    broken = [case for case, status in reading.cases.items() if status == "broken"]
    if not reading.cases and not reading.passed and (reading.lacks_program or not reading.cannot_start):
        return []
    return [case for case in cases if case not in reading.cases and not any(belongs_to(case, it) for it in broken)]
