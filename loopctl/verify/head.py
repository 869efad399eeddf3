"""Read the reference's own commit: before any work, and in a fresh checkout once the work is complete."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from loopctl.checkouts.pool import Checkouts
from loopctl.checks import noise
from loopctl.checks.reading import CasesByCheck, Reading, describe, describe_moves, flips, red_parts, varying_functions
from loopctl.checks.runner import CheckRunner
from loopctl.checks.store import Store, Stored
from loopctl.errors import CannotMeasure, NeedsNewRun
from loopctl.spec.model import Check
from loopctl.text import one_line
from loopctl.verify.comparison import compare, unexcused
from loopctl.verify.control import without_evidence
from loopctl.verify.findings import Excuse, Finding, is_met
from loopctl.verify.ignored_files import IgnoredFiles
from loopctl.verify.new_tests import fail_without, new_cases
from loopctl.verify.once import WholeRuns
from loopctl.verify.reader import MOST_GENERATIONS, Reader, WholeBy, without_tests
from loopctl.verify.reference import Reference, are_finals_due, in_reading_order
from loopctl.verify.rereading import reread_failures
from loopctl.verify.unrun_lines import ChangedLines, UnrunLines
from loopctl.verify.withheld import SecondLook, look_again
from loopctl.workspace.change import Change


@dataclass
class Baseline:
    readings: dict[str, Reading] = field(default_factory=dict)
    empty_checks: list[str] = field(default_factory=list)  # those that have no test to run yet
    flaky: CasesByCheck = field(default_factory=dict)
    to_bring_in: list[str] = field(default_factory=list)  # ignored paths of the user's. Read again with them
    unknown: list[Finding] = field(default_factory=list)


def read_baseline(
    checks: Sequence[Check],
    reference: Reference,
    runner: CheckRunner,
    *,
    tries_hook: bool,
    is_first: bool,
    is_users_code: bool = False,
) -> Baseline:
    """Until a run's first commit, each of the spec's checks must start. A task's may run what the task is to write.

    Only a base that `is_users_code`, and no agent's, is ever read outside the sandbox.
    """
    reader = Reader.of(reference.head.tree, reference, runner)
    if tries_hook and reference.has_commit_hook:
        from loopctl.verify.commit_hook import try_hook

        try_hook(reference, runner)
    found = Baseline()
    for check in checks:
        reading = reader.read(check)
        if _awaits_tests(reference, check, reading):
            found.readings[check.name] = without_tests(reading)
            found.empty_checks.append(check.name)
            continue
        found.readings[check.name] = reading
        look = SecondLook()
        if reference.head.commit == reference.base.commit and check.kind == "run" and _may_lack_files(reading):
            look = _question_red_base(reader, check, reading, found, is_users_code)
        if found.to_bring_in:
            break
        if reference.is_for_a_run and is_first and check in reference.spec.verification.checks and not found.unknown:
            _require_started(check, reading)
            if reading.passed or (reading.outcome == "unmeasured" and not reference.is_to_be_mended(check)):
                on_both_sides = replace(reference, head=replace(reference.head, readings={check.name: reading}))
                found.unknown += without_evidence(on_both_sides, {check.name: reading})
        may_pass_by_chance = check.kind == "run" and check.is_goal and check.repeats == 1
        if may_pass_by_chance and reference.needs_progress:
            flaky = reference.flaky.get(check.name, frozenset())
            again = reread_failures(reader, check, reading, flaky, read=look.readings, has_flakes=look.has_flakes)
            if again.flaky:
                found.readings[check.name] = again.latest
                found.flaky[check.name] = sorted(again.flaky)
    return found


def complete_baseline(
    known: Baseline,
    reference: Reference,
    checkouts: Checkouts,
    deadline: float | None,
    *,
    store: Store | None = None,
    is_users_code: bool = True,
) -> Baseline:
    """Outside a run: read each check that is due and not known, bringing in the ignored files that they need."""
    while True:
        unread = [check for check in reference.checks if check.name not in known.readings]
        due = [check for check in unread if check.role != "final"]
        if not due and are_finals_due(reference.goals, known.readings, reference.excuses):
            due = unread
        if not due:
            return known
        try:
            with CheckRunner(checkouts, "baseline", deadline, store=store) as runner:
                found = read_baseline(
                    due, reference, runner, tries_hook=not known.readings, is_first=True, is_users_code=is_users_code
                )
        except CannotMeasure as failure:  # the change may mend that
            found = Baseline({check.name: Reading("unmeasured", detail=failure.cause) for check in unread})
        if found.to_bring_in:
            checkouts.move(replace(checkouts.site, brought_in=(*checkouts.site.brought_in, *found.to_bring_in)))
            checkouts.discard_those_of_checks()
            continue
        known.readings |= found.readings
        known.empty_checks += found.empty_checks
        known.unknown += found.unknown


def _may_lack_files(reading: Reading) -> bool:
    """Not after a time-out, which a second reading would only repeat."""
    return reading.outcome == "fail" or reading.cannot_start


def _question_red_base(
    reader: Reader, check: Check, reading: Reading, found: Baseline, is_users_code: bool
) -> SecondLook:
    ignored = IgnoredFiles(reader.reference.repository, reader.runner.prepared.checkout.provided)
    found.to_bring_in = ignored.that_help(reader, check, reading)
    if found.to_bring_in:
        return SecondLook()
    if missed := ignored.secret_that_is_missed(check, reading):
        look = SecondLook(finding=missed)
    else:
        look = look_again(reader, check, reading, may_leave_sandbox=is_users_code)
    found.unknown += filter(None, [look.finding])
    return look


def with_baseline(reference: Reference, baseline: Baseline) -> Reference:
    """For a reference whose head is its base."""
    readings = {**reference.base.readings, **baseline.readings}
    base = replace(reference.base, readings=readings)
    red = {name: frozenset(red_parts(reading)) for name, reading in readings.items() if not reading.passed}
    empty = reference.versions.empty_checks.union(baseline.empty_checks)
    return replace(
        reference,
        base=base,
        head=base,
        versions=replace(reference.versions, red_on={base.commit: red}, empty_checks=empty),
        checks=in_reading_order(reference.checks, readings),
        read_on_base=frozenset(readings),
    )


def _awaits_tests(reference: Reference, check: Check, reading: Reading) -> bool:
    """Work that ends on the agent's word, or by tasks, may start from a project with no tests."""
    spec = reference.spec
    may_start_empty = check.kind == "run" and not check.is_secret and (spec.stop.until == "done" or bool(spec.tasks))
    has_cases = any(status != "broken" for status in reading.cases.values())
    return may_start_empty and not has_cases and not reading.lacks_program and reference.tests.awaits_tests(check)


def _require_started(check: Check, reading: Reading) -> None:
    if reading.cannot_start or (check.kind == "metric" and not reading.samples):
        raise NeedsNewRun(
            f"The check `{check.name}` cannot be measured at the baseline: {one_line(reading.detail, 600)}",
            "Correct the check, and start a new run. If it works by hand, a fresh checkout lacks something: "
            "commit that, or install it with `workspace.setup`. A setup must install all dependencies, as yours are "
            "then not copied.",
        )


@dataclass
class Confirmation:
    readings: dict[str, Reading] = field(default_factory=dict)
    faults: list[Finding] = field(default_factory=list)
    flaky: CasesByCheck = field(default_factory=dict)
    rounds: int = 0
    has_own_tests: bool = False  # new cases of the work's author that fail on the base's source
    unrun_lines: UnrunLines | None = None


class _Disturbed(Exception):
    """A check read otherwise, twice, while its lines were counted."""


def confirm_and_count_lines(reference: Reference, runner: CheckRunner, rounds: int) -> Confirmation:
    """The counting must decide nothing. If a reading differs under it, all is read again in another checkout."""
    lines, stored, runs = _stored_of_head(reference, runner, is_confirming=True)
    runner.line_counts = {name: count for name, count in lines.counts().items() if name not in stored}
    # Where a stored reading could have stood in, the checks' own checkout will do, if `confirm` finds it as new.
    sharing = (it for it in reference.checks if it.kind != "judge" and not it.is_secret)
    runner.is_fresh = bool(reference.spec.workspace.setup) or not all(runs.key(it, {}) for it in sharing)
    try:
        found = confirm(reference, runner, rounds)
    except _Disturbed as disturbed:
        runner.line_counts, runner.is_fresh = {}, True
        found = confirm(reference, runner, rounds)
        if not found.faults:
            runner.notice(
                f"The lines that no test ran are unknown: {disturbed} gave another result while they were counted, "
                "so it was read again without that."
            )
        return found
    return found if found.faults else replace(found, unrun_lines=lines.unrun())


def stored_unrun_lines(reference: Reference, runner: CheckRunner) -> UnrunLines | None:
    """Of the head, if its verdict counted them in every check. Nothing is run."""
    lines, stored, _ = _stored_of_head(reference, runner, is_confirming=False)
    return lines.unrun() if all(name in stored and stored[name].counted for name in lines.counts()) else None


def _stored_of_head(
    reference: Reference, runner: CheckRunner, *, is_confirming: bool
) -> tuple[ChangedLines, dict[str, Stored], WholeRuns]:
    """Its changed lines, with what those readings counted of them."""
    tree = reference.repository.tree_of(reference.head.commit)
    lines = ChangedLines(reference, Change(reference.repository, reference.base.commit, tree))
    runs = WholeRuns(tree, reference, runner, is_confirming=is_confirming)
    stored = {check.name: found for check in reference.checks if (found := runs.stored(check, {}))}
    for it in stored.values():
        lines.add(it.counted)
    return lines, stored, runs


def confirm(reference: Reference, runner: CheckRunner, rounds: int, *, is_audit: bool = False) -> Confirmation:
    """Every goal must pass on the head's commit, and nothing may be worse than at the base.

    An audit of finished work takes nothing from its attempts, and does not ask whether it has tests of its own.
    """
    found = Confirmation()
    # The attempt had a whole run by the reference tests, so this is one by its own.
    whole_by: WholeBy = "each" if is_audit else "own"
    try:
        tree = reference.repository.tree_of(reference.head.commit)
        reader = Reader.of(tree, reference, runner, whole_by)
        if not (runner.is_fresh or runner.prepared.is_as_new):
            runner.is_fresh = True
            reader = Reader.of(tree, reference, runner, whole_by)
        while found.rounds < rounds and not found.faults:
            found.rounds += 1
            runner.reset()
            _read_all(reader, found)
        if not (found.faults or is_audit):
            change = Change(reference.repository, reference.base.commit, tree)
            new = new_cases(reference, change, reference.base.readings, found.readings)
            found.has_own_tests = fail_without(reader, change, new)
        runner.end_services()
    except CannotMeasure as failure:
        found.faults.append(Finding("unmeasured", "setup", detail=failure.cause))
    return found


def _read_all(reader: Reader, found: Confirmation) -> None:
    reference = reader.reference
    for check in reference.checks:
        earlier = found.readings.get(check.name) or reference.head.readings.get(check.name)
        if check.role == "final" and found.faults:
            break
        if check.kind == "judge" and earlier:  # a judge's verdict belongs to its tree, and it is not asked again
            found.readings[check.name] = earlier
            found.faults += _faults(reference, check, earlier, earlier)
        elif check.is_open_metric:
            found.faults += _lost_gain(reader, check, found)
        else:
            line_count = reader.runner.line_counts.get(check.name)
            reading = found.readings[check.name] = reader.read(check)
            faults = _faults(reference, check, reading, earlier)
            again = None
            if line_count and (faults or _differs(earlier or reading, reading)):
                # What does not come back is a flake, which gets no second chance.
                reader.runner.line_counts[check.name] = line_count
                again = reader.read(check)
                if not _differs(reading, again):
                    raise _Disturbed(f"`{check.name}`")
            if faults and earlier and check.kind == "run" and (flipped := flips(earlier, reading)):
                # It differs from the same tree elsewhere. Only a flip here too makes it flaky.
                found.flaky[check.name] = sorted(flipped & flips(reading, again or reader.read(check)))
            found.faults += faults


def _differs(earlier: Reading, reading: Reading) -> bool:
    has_other_cases = any(earlier.cases.get(case, status) != status for case, status in reading.cases.items())
    return has_other_cases or (earlier.outcome, earlier.count) != (reading.outcome, reading.count)


def _faults(reference: Reference, check: Check, reading: Reading, earlier: Reading | None) -> list[Finding]:
    if check.is_goal and not is_met(check.name, reading, reference.excuses):  # flaky or not
        return [Finding("fails", "goal", check.name, detail=describe(reading), hidden=check.hidden)]
    if check.kind == "metric" and check.target is None:
        return []  # one more noisy reading of a guard proves nothing
    unstable = reference.unstable.get(check.name, frozenset()) | varying_functions(earlier or reading, reading)
    criteria = replace(reference.criteria, head=reference.base.readings, flaky={}, unstable={check.name: unstable})
    # A case that is new since the baseline was judged when it came.
    findings = compare(check, reading, criteria)
    faults = [it for it in findings if not it.is_progress and it.kind not in ("new_failure", "worse")]
    if earlier and len(reference.versions.generations) > MOST_GENERATIONS:  # but not by each version of its text
        flipped = flips(earlier, reading) - reference.flaky.get(check.name, frozenset())
        late = (replace(it, cases=tuple(sorted(flipped.intersection(it.cases)))) for it in findings)
        faults += [it for it in late if it.kind == "new_failure" and it.cases]
    return list(unexcused(faults, reading, reference.excuses.get(check.name, Excuse())))


def _lost_gain(reader: Reader, check: Check, found: Confirmation) -> list[Finding]:
    reference = reader.reference
    before = reference.base.readings[check.name]
    on_head = reference.head.readings.get(check.name)
    is_gaining = check in reference.goals and on_head and noise.has_gained(check, before.samples, on_head.samples)
    any_gain = replace(check, min_gain=0)
    claimed = noise.better_keys(any_gain, before.samples, on_head.samples, noise.CONFIRMED) if on_head else []
    if is_gaining and check.repeats > 1:
        before, after = reader.read_in_turn(check, reference.base.commit)
    else:
        after = reader.read(check)
    found.readings[check.name] = after
    since_the_base = compare(check, after, replace(reference.criteria, head=reference.base.readings))
    if gone := [it for it in since_the_base if it.kind == "gone"]:
        return gone
    if after.samples and not (is_gaining and before.samples):
        return []
    # Only the numbers that gained are tried again, as each other one would raise the bar.
    retried = {key: after.samples[key] for key in claimed if key in after.samples} or after.samples
    has_gained = noise.is_better(any_gain, before.samples, retried, noise.CONFIRMED)
    # Losses that each hid in the noise may have added up in another of its numbers.
    lost = noise.worse_keys(check, before.samples, after.samples, noise.WORSE_AT_THE_END) if check.repeats > 1 else []
    if has_gained and (not lost or check.name in reference.excuses):
        return []
    shown = {key: after.values[key] for key in lost} or after.values
    detail = describe_moves(before.values, shown) or f"{describe(before)} → {describe(after)}"
    return [Finding("worse", "lost_gain", check.name, detail=detail, hidden=check.hidden)]
