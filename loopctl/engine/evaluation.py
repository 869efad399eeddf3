"""Measure an attempt against the head, cheapest check first, and stop once it is lost."""

from dataclasses import dataclass, field, replace

from loopctl.engine.check_runner import CheckRunner, averaged
from loopctl.engine.run import Run
from loopctl.policy import current
from loopctl.spec.model import Check
from loopctl.state import noise
from loopctl.state.reading import Reading, belongs_to
from loopctl.state.verdict import Finding, Verdict, compare, decide, flips, function_of, varying_functions
from loopctl.workspace.change import Change


@dataclass
class Evaluation:
    run: Run
    readings: dict[str, Reading] = field(default_factory=dict)
    flaky: dict[str, list[str]] = field(default_factory=dict)  # found in this trial
    unstable: dict[str, list[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._checks = current.measured_checks(self.run.state)
        self._criteria = current.criteria(self.run.state)

    def measure(self, runner: CheckRunner, change: Change, *, claims_done: bool) -> Verdict:
        state = self.run.state
        finals_due = claims_done or not current.waits_for_claim(state)
        for position, check in enumerate(self._checks):
            if check.role == "final" and not (finals_due and current.plain_goals_pass(state, self.readings)):
                break
            if not self._could_be_kept(self._checks[position:]):
                break
            self._read(runner, check)
            if self._deserves_second_reading(check) and self._could_be_kept(self._checks[position + 1 :]):
                self._read_again(runner, check)
            if self.verdict().regressions:
                break
        verdict = self.verdict()
        if verdict.keep and state.spec.verification.rules.require_new_test:
            is_follow_up = state.kept_in_task > 0 and bool(verdict.progress)
            if not is_follow_up and (missing := self._missing_new_test(runner, change)):
                return self.verdict(missing)
        return verdict

    def verdict(self, *broken: Finding) -> Verdict:
        return decide(self._checks, self.readings, self._criteria, broken)

    def _could_be_kept(self, unread: list[Check]) -> bool:
        return not self._criteria.needs_progress or any(c.is_goal for c in unread) or bool(self.verdict().progress)

    def _read(self, runner: CheckRunner, check: Check) -> None:
        head = self.run.state.head
        if check.kind != "metric" or check.repeats == 1 or check.name not in head.readings:
            self.readings[check.name] = runner.read(check)
            return
        theirs, ours = runner.read_in_turn(check, head.commit, head.tree)
        if _is_in_doubt(check, theirs, ours):
            more = runner.read_in_turn(check, head.commit, head.tree)
            theirs, ours = averaged(check, [theirs, more[0]]), averaged(check, [ours, more[1]])
        self.readings[check.name] = ours
        if theirs.samples:
            stored = head.readings[check.name]
            fresh = replace(theirs, outcome=stored.outcome) if stored.samples else theirs
            self._criteria = replace(self._criteria, head={**self._criteria.head, check.name: fresh})

    def _deserves_second_reading(self, check: Check) -> bool:
        """Only for what a flaky case, or ids that vary from run to run, could explain."""
        reading = self.readings[check.name]
        regressions = [finding for finding in compare(check, reading, self._criteria) if not finding.is_progress]
        if check.kind != "run" or not regressions:
            return False
        before = self._criteria.head[check.name].cases
        renamed = {function_of(case) for case in reading.cases.keys() - before.keys()}
        return all(
            finding.kind == "fails" or (finding.cases and renamed.issuperset(map(function_of, finding.cases)))
            for finding in regressions
        )

    def _read_again(self, runner: CheckRunner, check: Check) -> None:
        first, second, criteria = self.readings[check.name], runner.read(check), self._criteria
        flaky, unstable = flips(first, second), varying_functions(first, second)
        self.readings[check.name] = second
        if flaky:
            self.flaky[check.name] = sorted(flaky)
            flaky |= criteria.flaky.get(check.name, frozenset())
            criteria = replace(criteria, flaky={**criteria.flaky, check.name: flaky})
        if unstable:
            self.unstable[check.name] = sorted(unstable)
            unstable |= criteria.unstable.get(check.name, frozenset())
            criteria = replace(criteria, unstable={**criteria.unstable, check.name: unstable})
        self._criteria = criteria

    def _missing_new_test(self, runner: CheckRunner, change: Change) -> Finding | None:
        without_fix, has_new_case = self.run.yardstick.without_the_fix(change), False
        for check in (check for check in self._checks if check.kind == "run" and check.name in self.readings):
            before = self._criteria.head.get(check.name)
            known = before.cases if before else {}
            new = [c for c, status in self.readings[check.name].cases.items() if status == "pass" and c not in known]
            has_new_case |= bool(new)
            if new and without_fix and _any_fails(new, runner.read_with(check, without_fix)):
                return None
        fault = "the new cases also pass without the change" if has_new_case else "the change adds no passing case"
        return Finding("rule", f"require_new_test: {fault}. A new test must fail without the change and pass with it")


def _is_in_doubt(check: Check, theirs: Reading, ours: Reading) -> bool:
    """A noisy difference is measured a second time before it is believed."""
    if not theirs.samples or not ours.samples or len({*theirs.samples}) == len({*ours.samples}) == 1:
        return False
    looks_better = noise.is_better(check, theirs.samples, ours.samples, noise.WORTH_A_SECOND_LOOK)
    return (check.is_goal and looks_better) or noise.is_worse(check, theirs.samples, ours.samples, noise.CONFIRMED)


def _any_fails(cases: list[str], reading: Reading) -> bool:
    broken = [module for module, status in reading.cases.items() if status == "broken"]
    if not reading.cases:
        return not reading.passed
    return any(reading.cases.get(case) == "fail" or any(belongs_to(case, m) for m in broken) for case in cases)
