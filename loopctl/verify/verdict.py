"""The verdict on a tree: the rules first, then the checks, cheapest first, until it is lost."""

from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from loopctl.checks import noise
from loopctl.checks.part import is_worth_selecting
from loopctl.checks.reading import WHOLE_CHECK, CasesByCheck, Reading, function_of
from loopctl.checks.runner import CheckRunner
from loopctl.errors import CannotMeasure
from loopctl.spec.model import Check
from loopctl.verify.amendments import Amendments
from loopctl.verify.comparison import compare, decide, may_improve
from loopctl.verify.control import control, without_evidence
from loopctl.verify.early import EarlyCases
from loopctl.verify.findings import Declared, Finding, Verdict
from loopctl.verify.flags import scan
from loopctl.verify.gates import objections
from loopctl.verify.new_tests import fail_without, idle_cases, new_cases, with_reached
from loopctl.verify.reader import Reader
from loopctl.verify.reference import Reference, are_finals_due
from loopctl.verify.rereading import Rereading, is_cured, made_flaky
from loopctl.verify.source import is_source
from loopctl.workspace.change import Change


def verify(tree: str, reference: Reference, declared: Declared, runner: CheckRunner) -> Verdict:
    """Keep `tree` if it breaks no rule, nothing gets worse, and it makes progress where the reference asks for that."""
    evaluation = _Evaluation(
        Change(reference.repository, reference.head.tree, tree, runner.deadline), reference, declared
    )
    try:
        return evaluation.judge(runner)
    except CannotMeasure as failure:
        was_measured = any(it.outcome != "unmeasured" for it in reference.head.readings.values())
        if was_measured or reference.is_for_a_run:
            return evaluation.verdict(Finding("unmeasured", "setup", detail=failure.cause))
        unknown = Finding("unknown", "setup", detail=failure.cause, advice=failure.fix)
        return replace(evaluation.verdict(), keep=False, unknown=(unknown,))


class _Evaluation:
    def __init__(self, change: Change, reference: Reference, declared: Declared) -> None:
        self._change = change
        self._reference = reference
        self._declared = declared
        self._criteria = reference.criteria  # it learns of flaky, retired and newly reached cases
        self._stops_when_lost = not (reference.is_full_account or declared.is_disputed)
        self._objections: list[Finding] = []  # of a disputed tree, whose checks are read all the same
        self._readings: dict[str, Reading] = {}
        self._flaky = CasesByCheck()
        self._unstable = CasesByCheck()
        self._made_flaky: list[Finding] = []

    def judge(self, runner: CheckRunner) -> Verdict:
        reference = self._reference
        if self._ends_on(objections(self._change, reference, self._declared)):
            return self.verdict()
        runner.hold(reference.head.commit, self._change.new, reference.tests.is_test_file)
        if reference.has_commit_hook and self._ends_on(self._pass_hook(runner)):
            return self.verdict()
        reader = Reader(reference, runner)
        amendments = Amendments(reference, self._change, self._declared)
        self._read_checks(reader, amendments)
        verdict = self._judge_readings(reader, amendments)
        runner.end_services()  # one that died meanwhile voids the readings
        may_be_overruled = self._declared.is_disputed and all(it.can_be_overruled for it in verdict.regressions)
        if verdict.regressions and not may_be_overruled:
            return verdict
        return self._with_control(reader, verdict)

    def _with_control(self, reader: Reader, verdict: Verdict) -> Verdict:
        """Also where there is no progress, as blind checks could never show any."""
        unknown = list(without_evidence(self._reference, verdict.readings, is_done=self._declared.is_done))
        if unknown:
            return replace(verdict, keep=False, unknown=tuple(unknown))
        found = control(reader, self._change, verdict)
        if found.needs_setup:
            return replace(verdict, keep=False, needs_setup=True, seen=found.seen)
        # Where the change brings a check's first tests, it is the change that makes them blind.
        caused = [it for it in found.unknown if it.check in self._reference.versions.empty_checks]
        if caused and self._reference.is_for_a_run:
            return self.verdict(*(replace(it, kind="unmeasured") for it in caused))
        return replace(verdict, keep=verdict.keep and not found.unknown, unknown=tuple(found.unknown), seen=found.seen)

    def verdict(self, *broken: Finding) -> Verdict:
        verdict = replace(
            self._so_far(*self._objections, *broken),
            tree=self._change.new,
            files=self._change.paths,
            changed_lines=self._change.changed_line_count,
            readings=self._readings,
            flaky=self._flaky,
            unstable=self._unstable,
        )
        if any(finding.kind == "higher" for finding in verdict.regressions):
            from loopctl.verify.new_problems import with_new_problems

            return with_new_problems(verdict, self._criteria.head, self._change)
        return verdict

    def _so_far(self, *broken: Finding) -> Verdict:
        return decide(self._reference.checks, self._readings, self._criteria, (*broken, *self._made_flaky))

    def _ends_on(self, broken: list[Finding]) -> bool:
        self._objections += [it for it in broken if it not in self._objections]
        if self._declared.is_disputed:
            return not all(it.can_be_overruled for it in broken)
        return bool(broken)

    def _pass_hook(self, runner: CheckRunner) -> list[Finding]:
        from loopctl.verify.commit_hook import pass_hook

        with runner.checkouts.stopwatch.timing("checks"):
            broken = pass_hook(self._reference, runner)
        if runner.tree == self._change.new:
            return broken
        self._change = replace(self._change, new=runner.tree)
        if broken and not self._declared.is_disputed:
            return broken
        return [*broken, *objections(self._change, self._reference, self._declared)]

    def _judge_readings(self, reader: Reader, amendments: Amendments) -> Verdict:
        if self._declared.is_disputed:
            return self._judge_disputed(reader, amendments)
        undeclared = amendments.to_send_back()
        if undeclared and self._stops_when_lost:
            return self.verdict(*undeclared)
        refused = [it for it in undeclared if not it.must_be_declared]
        verdict = self.verdict(*refused)
        if verdict.keep and (lack := self._lack(reader, verdict)):
            verdict = self.verdict(lack)
        if not verdict.keep and self._stops_when_lost:
            return verdict
        flags: list[Finding] = []
        flagged = None
        if verdict.keep:
            flags, flagged = scan(self._reference, verdict, amendments.reason_for)
        if self._stops_when_lost and (broken := flags or amendments.refused_by_judge(reader)):
            return self.verdict(*broken)
        to_declare = tuple(it for it in (*undeclared, *flags) if it.must_be_declared)
        return replace(self._with_test_changes(verdict, amendments), to_declare=to_declare, flagged=flagged)

    def _judge_disputed(self, reader: Reader, amendments: Amendments) -> Verdict:
        """A person must see all that speaks against it. An amendment that is in doubt stays a question of its own."""
        verdict = self.verdict()
        flags, flagged = scan(self._reference, verdict, amendments.reason_for)
        in_doubt = amendments.to_send_back() or amendments.refused_by_judge(reader)
        broken = [*in_doubt, *flags]
        if lack := self._lack(reader, verdict):
            broken.append(lack)
        verdict = self._with_test_changes(self.verdict(*broken), amendments)
        changes = verdict.test_changes
        if in_doubt:
            changes = tuple(structs.replace(it, ruled_by="person") if it.kind == "amendment" else it for it in changes)
        return replace(verdict, test_changes=changes, flagged=flagged)

    def _with_test_changes(self, verdict: Verdict, amendments: Amendments) -> Verdict:
        return replace(
            verdict,
            reached={name: sorted(cases) for name, cases in self._criteria.reached.items()},
            test_changes=amendments.listing(self._readings),
            adopted=amendments.adopted,
            undone=amendments.undone,
        )

    def _lack(self, reader: Reader, verdict: Verdict) -> Finding | None:
        """What else a tree that breaks nothing has to show."""
        reference = self._reference
        if not reference.is_full_account and not verdict.progress:
            for check in reference.to_cure:
                reading = self._readings.get(check.name)
                if reading and not is_cured(reader, check, reading, sorted(reference.flaky[check.name])):
                    return Finding("fails", "still_flaky", check.name, hidden=check.hidden)
        if self._gains_by_tests_alone(verdict):
            idle = idle_cases(reference, self._change, self._criteria.head, self._readings)
            if idle:
                return Finding("rule", "asserts_nothing", cases=tuple(idle))
        due = reference.is_new_test_due
        if not reference.rules.require_new_test or due == "no" or (due == "unless_it_gains" and verdict.progress):
            return None
        new = new_cases(reference, self._change, self._criteria.head, self._readings)
        if fail_without(reader, self._change, new):
            return None
        return Finding("rule", "new_tests_pass_anyway" if new else "no_new_test")

    def _gains_by_tests_alone(self, verdict: Verdict) -> bool:
        """Whether a number or a threshold, such as coverage, is better though no source has changed."""
        if self._reference.is_full_account or not any(it.kind in ("better", "passes") for it in verdict.progress):
            return False
        return not any(is_source(path, self._reference.tests) for path in self._change.paths)

    def _read_checks(self, reader: Reader, amendments: Amendments) -> None:
        checks = self._reference.checks
        early = EarlyCases(reader, self._change, looks_for_breaks=self._may_end_early)
        if self._declared.is_done:
            reader.whole_runs.should_pass.update(it.name for it in checks if self._is_cheap_to_doubt(it))
        for position, check in enumerate(checks):
            if not self._is_worth_reading(checks[position:], amendments, early):
                break
            if not amendments.found and (cut_short := early.sure_break(check)):
                self._readings[check.name] = cut_short
                break
            self._read(reader, check, amendments)
            self._note_reached(reader, check)
            if check.kind == "run" and self._could_be_kept(checks[position + 1 :]):
                self._settle_doubts(reader, check)
            if self._stops_when_lost and self._has_broken_something():
                break

    def _has_broken_something(self) -> bool:
        return not all(it.is_loss_in(self._reference.may_lose) for it in self._so_far().regressions)

    @property
    def _may_end_early(self) -> bool:
        """Not for an agent that disputes a verdict or sends a tree again, as it may know better than a part."""
        reference = self._reference
        is_insisted_on = self._declared.is_disputed or self._change.new in reference.earlier
        return reference.may_end_early and not (is_insisted_on or reference.is_in_doubt)

    def _is_cheap_to_doubt(self, check: Check) -> bool:
        """A maker's `check` claims nothing. If it fails while lines are counted, a part or the whole is run again."""
        head = self._reference.head.readings.get(check.name)
        return not self._reference.is_full_account or bool(head and is_worth_selecting(0, head))

    def _is_worth_reading(self, unread: Sequence[Check], amendments: Amendments, early: EarlyCases) -> bool:
        reference, check = self._reference, unread[0]
        if self._declared.is_disputed:
            return True
        if check.role == "final":
            is_claimed = self._declared.is_done or not reference.finals_wait_for_claim
            if not (is_claimed and are_finals_due(reference.goals, self._readings, reference.excuses)):
                return False
            if self._stops_when_lost and self._so_far().regressions:
                return False
        # Once it is lost to an amendment, only the checks that may show more of them are read.
        if self._stops_when_lost and (check.kind != "run" or check.is_secret) and amendments.to_send_back():
            return False
        if reference.may_lose and check.role != "final":  # a line may go on from it, unless it broke something
            return True
        if not self._could_be_kept(unread):
            return False
        return bool(amendments.found) or not self._fails_just_as_before(early, unread)

    def _could_be_kept(self, unread: Sequence[Check]) -> bool:
        has_goal = any(check.is_goal or check.name in self._criteria.promoted for check in unread)
        return not self._criteria.needs_progress or has_goal or bool(self._so_far().progress)

    def _fails_just_as_before(self, early: EarlyCases, unread: Sequence[Check]) -> bool:
        """An agent that says it is done, or that sends a tree again, may know better than a part of the suite."""
        is_insisted_on = self._declared.is_done or self._change.new in self._reference.earlier
        if is_insisted_on or not self._criteria.needs_progress or self._so_far().progress:
            return False
        hopes = may_improve(unread, self._criteria)
        return bool(hopes) and early.all_fail_as_before(hopes)

    def _read(self, reader: Reader, check: Check, amendments: Amendments) -> None:
        if check.kind == "metric" and check.repeats > 1 and check.name in self._reference.head.readings:
            self._read_in_turn(reader, check)
            return
        self._readings[check.name] = amendments.read(reader, check)
        self._criteria = replace(self._criteria, retired=self._criteria.retired | amendments.retired)
        self._note_flaky(check, amendments.flaky.get(check.name, frozenset()), frozenset())

    def _read_in_turn(self, reader: Reader, check: Check) -> None:
        from loopctl.checks.metric import averaged

        head = self._reference.head
        theirs, ours = reader.read_in_turn(check, head.commit)
        if noise.is_in_doubt(check, theirs.samples, ours.samples):
            theirs_again, ours_again = reader.read_in_turn(check, head.commit)
            theirs = averaged(check, [theirs, theirs_again])
            ours = averaged(check, [ours, ours_again])
        self._readings[check.name] = ours
        if not theirs.samples:
            return
        stored = head.readings[check.name]
        if stored.samples:
            theirs = replace(theirs, outcome=stored.outcome)
        self._criteria = replace(self._criteria, head={**self._criteria.head, check.name: theirs})

    def _settle_doubts(self, reader: Reader, check: Check) -> None:
        second = reader.whole_runs.second.pop(check.name, None)
        has_flakes = bool(self._criteria.flaky.get(check.name))
        again = Rereading(reader, check, self._readings[check.name], has_flakes=has_flakes)
        while again.is_due():
            if regressed := self._regressions_in_doubt(check):
                again.read(regressed, second if again.count == 1 else None)
                self._readings[check.name] = again.latest
                self._note_reached(reader, check)
            elif fixed := self._progress_in_doubt(check):
                again.read(fixed, second if again.count == 1 else None)
            else:
                break
            self._note_flaky(check, again.flaky, again.unstable)
        head = self._reference.head.readings.get(check.name)
        if self._flaky.get(check.name):
            reader.runner.distrust(check)
        flipped = again.flaky.union(reader.whole_runs.flipped.get(check.name, ()))
        suspects = [case for case in sorted(flipped) if head and _passed(case, head)]
        suspects = [case for case in suspects if case not in self._reference.flaky.get(check.name, ())]
        if suspects and (cases := made_flaky(reader, check, self._change, again.latest, suspects)):
            self._flaky[check.name] = [case for case in self._flaky.get(check.name, ()) if case not in cases]
            named = tuple(case or check.name for case in cases)
            self._made_flaky.append(Finding("fails", "made_flaky", check.name, named, hidden=check.hidden))

    def _regressions_in_doubt(self, check: Check) -> list[str]:
        """Only what a flaky case, or ids that vary from run to run, could explain."""
        reading = self._readings[check.name]
        regressions = [finding for finding in compare(check, reading, self._criteria) if not finding.is_progress]
        if not regressions:
            return []
        before = self._criteria.head[check.name].cases
        renamed = {function_of(case) for case in reading.cases.keys() - before.keys()}
        for finding in regressions:
            may_be_renamed = finding.cases and renamed.issuperset(map(function_of, finding.cases))
            if finding.kind != "fails" and not may_be_renamed:
                return []
        return _cases_of(regressions)

    def _progress_in_doubt(self, check: Check) -> list[str]:
        """Only where the tree would be kept for that alone."""
        verdict = self._so_far()
        if not (self._criteria.needs_progress and verdict.keep and check.repeats == 1):
            return []
        is_all = all(it.check == check.name and it.kind in ("fixed", "passes") for it in verdict.progress)
        return _cases_of(verdict.progress) if is_all else []

    def _note_reached(self, reader: Reader, check: Check) -> None:
        self._criteria = with_reached(self._criteria, reader, self._change, check, self._readings[check.name])

    def _note_flaky(self, check: Check, flaky: frozenset[str], unstable: frozenset[str]) -> None:
        name = check.name
        if flaky:
            self._flaky[name] = sorted(flaky.union(self._flaky.get(name, ())))
            known = self._criteria.flaky
            self._criteria = replace(self._criteria, flaky={**known, name: flaky.union(known.get(name, ()))})
        if unstable:
            self._unstable[name] = sorted(unstable)
            known = self._criteria.unstable
            self._criteria = replace(self._criteria, unstable={**known, name: unstable.union(known.get(name, ()))})


def _passed(case: str, reading: Reading) -> bool:
    return reading.passed if case == WHOLE_CHECK else reading.cases.get(case) == "pass"


def _cases_of(findings: Sequence[Finding]) -> list[str]:
    return [case for finding in findings for case in finding.cases or [WHOLE_CHECK]]
