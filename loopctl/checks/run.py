"""A `run` check: its exit code, and its cases or its count of problems where it has them."""

from collections import Counter
from dataclasses import replace

from loopctl.checks.base import CheckContext
from loopctl.checks.part import EndedEarly, Part
from loopctl.checks.reading import MAX_FAILURES, Reading, mark_of, worse_status
from loopctl.checks.runners.watch import Watched, watch
from loopctl.checks.trouble import broken_environment, explained, how_it_ended, unmeasured_by
from loopctl.errors import PatternTooSlow
from loopctl.languages.probes import Selection
from loopctl.spec.language_table import RUNNERS
from loopctl.spec.model import Check

_COUNT_EXIT_CODES = (0, 1)
_SELECTING_RUNNERS = {runner.name for runner in RUNNERS if runner.can_select}


def read_run(check: Check, context: CheckContext) -> Reading:
    try:
        seen = watch(check, context)
        if context.lead and seen.found.failing_in_lead:
            raise EndedEarly(seen.found.failing_in_lead)
        reading = _read(check, seen)
        if reading.cases:
            reading = replace(
                reading,
                selectable_sessions=_selectable_sessions(check, seen),
                slow_modules=tuple(seen.found.slow_modules),
                loaded=tuple(seen.found.loaded),
            )
        for _ in range(check.repeats - 1):
            if reading.outcome != "unmeasured":
                reading = _worse_of(reading, _read(check, watch(check, context)))
    except PatternTooSlow as error:
        return Reading("unmeasured", detail=str(error))
    return reading


def read_part(check: Check, context: CheckContext, selection: Selection) -> Part:
    seen = watch(check, context, selection)
    reading, modules = _read(check, seen), frozenset([*selection.files, *seen.found.selected_modules])
    sessions = _selectable_sessions(check, seen) if reading.outcome != "unmeasured" else 0
    cases = reading.cases if sessions else {}  # a case that was never reached has not failed
    return Part(cases, reading.failures, modules, sessions, reading.passed, reading.seconds)


def _selectable_sessions(check: Check, seen: Watched) -> int:
    is_plain = check.repeats == 1 and not (check.junit or check.count or check.is_secret or check.overlay)
    can_select = is_plain and not seen.found.unfinished and _SELECTING_RUNNERS.issuperset(seen.found.runners)
    return len(seen.found.runners) if can_select else 0


def _read(check: Check, seen: Watched) -> Reading:
    outcome, found, scrubber = seen.outcome, seen.found, seen.found.scrubber
    exit_codes = check.exit_codes or (_COUNT_EXIT_CODES if check.count else None)
    if trouble := unmeasured_by(outcome, check, scrubber, exit_codes and sorted({0, *exit_codes})):
        return trouble
    if check.cases != "none" and (trouble := broken_environment(outcome, found)):
        return trouble
    count = seen.problems.total if seen.problems else None
    why = seen.bad_report or seen.no_tests
    if not why and count == 0 and not outcome.ok and not found.is_red:
        why = f"It {how_it_ended(outcome)}, yet `count` found no problem in its output."
    if why:
        detail = explained(why, outcome, scrubber)
        return Reading("unmeasured", detail=detail, cannot_start=bool(seen.no_tests), seconds=outcome.seconds)
    if outcome.ok and not count and not found.is_red:
        return Reading("pass", found.cases, count=count, seconds=outcome.seconds)
    problems = seen.problems.found if seen.problems else ()
    failures = (*found.failures, *problems)[:MAX_FAILURES]
    if found.unfinished:
        detail = explained(found.unfinished, outcome, scrubber)
    elif failures:
        detail = ""
    elif found.cases and not count:
        detail = explained(f"No case failed, but the command {how_it_ended(outcome)}.", outcome, scrubber)
    else:
        detail = explained(f"It {how_it_ended(outcome)}.", outcome, scrubber)
    reading = Reading("fail", found.cases, failures, count, detail=detail, seconds=outcome.seconds)
    return replace(reading, problems=problems, problem_marks=dict(Counter(map(mark_of, problems))))


def _worse_of(first: Reading, second: Reading) -> Reading:
    seconds = first.seconds + second.seconds
    if second.outcome == "unmeasured":
        return replace(second, seconds=seconds)
    cases = dict(first.cases)
    for case, status in second.cases.items():
        cases[case] = worse_status(cases.get(case, status), status)
    listed = {failure.case for failure in first.failures}
    most = max(first, second, key=lambda reading: reading.count or 0)
    return Reading(
        "pass" if first.passed and second.passed else "fail",
        cases,
        (*first.failures, *(failure for failure in second.failures if failure.case not in listed))[:MAX_FAILURES],
        None if first.count is None else max(first.count, second.count or 0),
        detail=first.detail or second.detail,
        seconds=seconds,
        problems=most.problems,
        problem_marks=most.problem_marks,
    )
