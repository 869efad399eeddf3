"""Read a check on one tree, by its own tests and by each version of the reference tests."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Literal

from loopctl.checks.part import Part, completed, is_worth_selecting
from loopctl.checks.reading import MAX_FAILURES, Reading, module_of, red_cases
from loopctl.checks.runner import CheckRunner
from loopctl.languages import language_of
from loopctl.languages.probes import Selection
from loopctl.spec.model import Check
from loopctl.verify.comparison import worse_of
from loopctl.verify.once import WholeRuns
from loopctl.verify.reference import Generation, Reference
from loopctl.verify.rules.reference_tests import Layer, ReferenceTests

# By which tests the whole suite is run. The others are read only where they differ from those.
WholeBy = Literal["reference", "own", "each"]
ByReference = list[tuple[ReferenceTests, Reading]]

_MOST_DIFFERING_FILES = 100
MOST_GENERATIONS = 3  # that are read on each attempt. The confirmation reads them all


class Reader:
    def __init__(self, reference: Reference, runner: CheckRunner, whole_by: WholeBy = "reference") -> None:
        """`runner` holds the tree already. It is the confirmation that runs the tree's own tests whole."""
        self.reference = reference
        self.runner = runner
        self.tree = runner.tree
        self.generations = reference.versions.generations  # the tree's amendments replace these
        self.whole_runs = WholeRuns(self.tree, reference, runner, is_confirming=whole_by == "own")
        self._reads_all_generations = whole_by != "reference" or reference.is_in_doubt
        self._whole_by = "each" if reference.is_in_doubt or reference.is_full_account else whole_by
        self.own_parts: dict[str, Part] = {}  # by check: one of the tree's own tests that was run ahead of the rest
        self._by_layer: dict[str, list[tuple[Layer, Reading]]] = {}  # by check; the first is of a whole run

    @classmethod
    def of(cls, tree: str, reference: Reference, runner: CheckRunner, whole_by: WholeBy = "reference") -> "Reader":
        runner.hold(reference.head.commit, tree, reference.tests.is_test_file)
        return cls(reference, runner, whole_by)

    def read(self, check: Check) -> Reading:
        """By the reference tests and by the tree's own. What no amendment is seen to affect has one reading."""
        if check.compares:
            sides = (self.reference.head, self.reference.base)
            tallies = ((it.tree, it.readings[check.name]) for it in sides if check.name in it.readings)
            return self.runner.read_against(check, next((it for it in tallies if it[1].samples), None))
        if check.kind != "run":
            return self.read_with(check, {})
        own = self.read_own(check)
        if check.is_secret:
            return own
        by_reference = [reading for _, reading in self.read_by_reference(check, own)]
        return worse_of(by_reference, own, self.reference.base.readings.get(check.name))

    def read_own(self, check: Check) -> Reading:
        """Begins a new reading of the check, which `read_by_reference` goes on with."""
        self._by_layer[check.name] = []
        if layer := self._layer_to_run_whole(check):
            self._read_by(check, layer)
        reading = self._read_by(check, {})
        has_run = any(status != "skip" for status in reading.cases.values())
        if check.name in self.reference.versions.empty_checks and not has_run:
            return without_tests(reading)
        return reading

    def read_by_reference(self, check: Check, own: Reading, *, anew: bool = False) -> ByReference:
        """A reading for each generation of the reference tests that differs from the tree's own."""
        if not (own.cases or own.passed or own.count is not None or own.cannot_start):
            return []
        if anew:
            self._by_layer[check.name] = []
        generations, head = self.generations, self.reference.head.readings.get(check.name)
        if len(generations) > MOST_GENERATIONS and head and head.passed and not self._reads_all_generations:
            found = self._read_generations(check, own, (*generations[: MOST_GENERATIONS - 1], generations[-1]))
            if not set(head.cases).difference(own.cases, *(reading.cases for _, reading in found)):
                return found
        return self._read_generations(check, own, generations)

    def _read_generations(self, check: Check, own: Reading, generations: Sequence[Generation]) -> ByReference:
        first = self.reference.base.readings.get(check.name)
        found = []
        for tests, layer in self.reference.layers(generations, check, self.tree, has_cases=bool(own.cases)):
            reading = self._read_by(check, layer)
            # A check may name tests that the work is yet to write. Then no reference test has a say.
            if not reading.cannot_start or (first and first.cases):
                found.append((tests, reading))
        return found

    def read_part(self, check: Check, selection: Selection, files: Layer | None = None) -> Part:
        """Some of the tree's own cases, or some of those that `files` give it."""
        return self.runner.read_part(check, selection, self._trusted_files(check, self.tree) | (files or {}))

    def files_read_apart(self, check: Check) -> list[str]:
        """The tree's own test files that a part will run, beside a whole run by the reference tests."""
        layer = self._layer_to_run_whole(check)
        return self._files_worth_a_part({}, layer, self.reference.head.readings[check.name]) if layer else []

    def read_with(self, check: Check, files: Layer, apart: Sequence[str] = ()) -> Reading:
        """Read a check while `files` stand in for the tree's.

        The tester's files, and those `apart`, may not compile yet. They then hide no other case.
        """
        untidy = [path for path, checks in self.reference.versions.harms.items() if check.name in checks]
        files = self._trusted_files(check, self.tree) | dict.fromkeys(untidy) | files
        reading = self.whole_runs.read(check, files)
        apart = [*apart, *self.reference.versions.unmet_by_tester]
        broken = [case for case, status in reading.cases.items() if status == "broken" and case not in apart]
        if not (apart and broken and check.kind == "run"):
            return reading
        rest = self.whole_runs.read(check, files | dict.fromkeys(apart))
        failures = tuple(dict.fromkeys((*reading.failures, *rest.failures)))[:MAX_FAILURES]
        return replace(reading, cases={**rest.cases, **reading.cases}, failures=failures)

    def read_spoiled(self, check: Check, spoiled: Layer, *, after_setup: bool = False) -> Reading:
        once = replace(check, repeats=1)
        return self.runner.read_spoiled(once, self._trusted_files(check, self.tree) | spoiled, after_setup=after_setup)

    def read_in_turn(self, check: Check, other_commit: str) -> tuple[Reading, Reading]:
        return self.runner.read_in_turn(check, other_commit, lambda tree: self._trusted_files(check, tree))

    def _trusted_files(self, check: Check, tree: str) -> Layer:
        """What a metric or a hidden check is run with, since no amendment is seen to affect those."""
        if not (check.is_secret or check.kind == "metric"):
            return {}
        files = Layer()
        if check.kind == "run":
            first = self.reference.base.readings.get(check.name)
            has_cases = bool(first and first.cases)
            for _, layer in self.reference.layers(self.generations[:1], check, tree, has_cases=has_cases):
                files |= layer
        return files | self.reference.trusted_settings(tree)

    def _layer_to_run_whole(self, check: Check) -> Layer | None:
        head = self.reference.head.readings.get(check.name)
        if self._whole_by != "reference" or not (head and is_worth_selecting(0, head)):
            return None
        layers = self.reference.layers(self.generations, check, self.tree, has_cases=True)
        return layers[0][1] if layers else None

    def _read_by(self, check: Check, layer: Layer) -> Reading:
        known = self._by_layer.setdefault(check.name, [])
        for files, earlier in known:
            if files == layer:
                return earlier
        reading = None
        if known and self._whole_by != "each" and not self.whole_runs.stored(check, layer):
            reading = self._read_difference(check, layer, *known[0])
        reading = reading or self.read_with(check, layer)
        known.append((layer, reading))
        return reading

    def _read_difference(self, check: Check, layer: Layer, whole_layer: Layer, whole: Reading) -> Reading | None:
        paths = self._files_worth_a_part(layer, whole_layer, whole)
        if not paths:
            return None
        present = [path for path in paths if layer.get(path, b"") is not None]
        if not present:
            # It only lacks new files. Where the whole run is that of the tree's own, its cases stand in.
            return whole if self._whole_by == "own" and whole.passed else None
        # Where all files run in one process, one of these may be what turns another's case green.
        red = []
        for case in red_cases(whole):
            language = language_of(module_of(case))
            if language and language.shares_one_process:
                red.append(case)
        part = None if layer else self.own_parts.pop(check.name, None)
        if not (part and part.modules.issuperset(present) and part.cases.keys() >= set(red)):
            part = self.read_part(check, Selection(red, present), layer)
        return completed(replace(part, modules=part.modules.union(paths)), whole)

    def _files_worth_a_part(self, layer: Layer, whole_layer: Layer, whole: Reading) -> list[str]:
        paths = (self._differing_tests(layer, whole_layer) if is_worth_selecting(0, whole) else None) or []
        return paths if is_worth_selecting(sum(module_of(case) in paths for case in whole.cases), whole) else []

    def _differing_tests(self, one: Layer, other: Layer) -> list[str] | None:
        """None if a setting, a helper or data differs, or a test file that the tree lacks or another may import."""
        reference, tree = self.reference, self.tree
        paths = sorted(path for path in one.keys() | other.keys() if one.get(path, tree) != other.get(path, tree))
        if len(paths) > _MOST_DIFFERING_FILES:
            return None
        changes = [file for it in self.generations for file in reference.tests_of(it).changes(tree)]
        files = [file for file in changes if file.path in paths]
        if {file.path for file in files} != set(paths):
            return None
        is_test_file = reference.tests.is_test_file
        for file in files:
            is_plain = file.holds_tests and is_test_file(file.path) and not (file.is_setting or file.is_deleted)
            language = language_of(file.path)
            if not (is_plain and language and language.can_run_alone(file.path)):
                return None
        if any(map(is_test_file, self._files_that_name(paths))):
            return None
        return paths

    def _files_that_name(self, paths: list[str]) -> set[str]:
        importable = (path for path in paths if (it := language_of(path)) and it.tests_import_each_other)
        words = [PurePosixPath(path).stem for path in importable]
        return self.reference.repository.files_with_words(self.tree, words) - set(paths)


def without_tests(reading: Reading) -> Reading:
    """A project that had no tests passes only once a case does."""
    return Reading("unmeasured", detail=f"No test has run yet.\n{reading.detail}".strip(), seconds=reading.seconds)
