"""Measure each tree once: take a suite's first reading from the store, or make one that later steps can use."""

from loopctl.checks.part import Part, has_statuses_of, is_worth_selecting
from loopctl.checks.reading import Reading, flips, red_cases
from loopctl.checks.runner import CheckRunner
from loopctl.checks.store import Key, Stored
from loopctl.languages.probes import Selection
from loopctl.spec.model import Check
from loopctl.verify.reference import Reference
from loopctl.verify.rules.reference_tests import Layer
from loopctl.verify.unrun_lines import ChangedLines
from loopctl.workspace.change import Change


class WholeRuns:
    """Of one tree. To ask for the same reading twice is to ask for a second one, which is always made."""

    def __init__(self, tree: str, reference: Reference, runner: CheckRunner, *, is_confirming: bool) -> None:
        self._tree = tree
        self._reference = reference
        self._runner = runner
        self._is_confirming = is_confirming
        self.should_pass: set[str] = {name for name, it in reference.head.readings.items() if it.passed}
        self.second: dict[str, Part | Reading] = {}  # by check: another reading of the tree's own tests, as yet unused
        self.flipped: dict[str, frozenset[str]] = {}  # by check: cases that differed between a plain run and another
        self._ahead: dict[str, Reading] = {}

    def stored(self, check: Check, files: Layer) -> Stored | None:
        key = self.key(check, files)
        found = self._runner.stored(key) if key and self._tree not in self._reference.earlier else None
        if found and self._is_confirming and found.confirms != self._reference.base.commit:
            return None
        return found

    def read_ahead(self, check: Check, lead: Selection) -> None:
        """Make the next reading by the tree's own tests now. Raises EndedEarly if a case of the `lead` fails."""
        self._ahead[check.name] = self.read(check, {}, lead)

    def read(self, check: Check, files: Layer, lead: Selection | None = None) -> Reading:
        if not files and check.name in self._ahead:
            return self._ahead.pop(check.name)
        key = self.key(check, files)
        if not key:
            return self._read_with_lead(check, lead) if lead else self._runner.read(check, files)
        if stored := self.stored(check, files):
            return self._runner.use(stored)
        if self._is_confirming or self._runner.has_read(key):
            made = Stored(key, self._runner.read(check, files))
        else:
            made = self._read_first(key, check, files, lead)
        self._runner.keep(check, made, is_last=self._is_last(check))
        return made.reading

    def key(self, check: Check, files: Layer) -> Key | None:
        """None for a check that is always run."""
        reference, spec = self._reference, self._reference.spec
        if check.kind != "run" or check.is_secret or check.overlay or spec.workspace.services:
            return None
        if check.repeats > 1 or reference.flaky.get(check.name) or reference.is_in_doubt:
            return None
        if self._is_confirming and spec.stop.streak > 1:
            return None
        head = reference.head.readings.get(check.name)
        may_have_cases = not reference.is_for_a_run or reference.tests.runs_tests(check, has_cases=False)
        is_a_suite = bool(head.cases) if head else may_have_cases
        return self._runner.key_of(check, self._tree, files) if is_a_suite else None

    def _is_last(self, check: Check) -> bool:
        """Of the checks that share the checkout."""
        return [it for it in self._reference.checks if it.kind != "judge" and not it.is_secret][-1:] == [check]

    def _read_first(self, key: Key, check: Check, files: Layer, lead: Selection | None) -> Stored:
        """One that may be of the finished work is made as the confirmation would make it."""
        reference, runner, base = self._reference, self._runner, self._reference.base
        may_be_final = reference.is_for_a_run and check.name in self.should_pass
        confirms = base.commit if may_be_final and runner.prepared.is_as_new else ""
        count = None
        if confirms and not files:
            lines = ChangedLines(reference, Change(reference.repository, base.tree, self._tree))
            count = lines.counts().get(check.name)
        if not count:
            return Stored(key, self._read_with_lead(check, lead) if lead else runner.read(check, files), confirms)
        runner.line_counts[check.name] = count
        reading = runner.read(check, {}, lead)
        if reading.passed:
            return Stored(key, reading, confirms, count.found)
        return Stored(key, self._undisturbed(check, reading, red_cases(reading)))

    def _read_with_lead(self, check: Check, lead: Selection) -> Reading:
        reading, head = self._runner.read(check, {}, lead), self._reference.head.readings[check.name]
        newly_red = [case for case in red_cases(reading) if reading.cases[case] != head.cases.get(case)]
        if reading.passed or (red_cases(reading) and not newly_red):
            return reading
        return self._undisturbed(check, reading, newly_red)

    def _undisturbed(self, check: Check, reading: Reading, red: list[str]) -> Reading:
        """What we add to a run must decide nothing, so its failures count only if a plain run has them too."""
        if red and is_worth_selecting(len(red), reading):
            part = self._runner.read_part(check, Selection(red), {})
            if has_statuses_of(reading, part, red):
                self.second[check.name] = part
                return reading
        self._runner.reset()
        plain = self._runner.read(check, {})
        self.second[check.name] = reading
        if flipped := flips(reading, plain):
            self.flipped[check.name] = flipped
            self._runner.distrust(check)
        return plain
