"""Revert early: run first the cases that a change most likely reaches. Nothing is ever kept on these alone."""

import re
from collections import Counter
from pathlib import PurePosixPath

from loopctl.checks.part import EndedEarly, Part, is_worth_selecting
from loopctl.checks.reading import MAX_FAILURES, WHOLE_SUITE, Reading, module_of, red_cases
from loopctl.languages import language_of
from loopctl.languages.probes import Selection
from loopctl.spec.model import Check
from loopctl.verify.reader import Reader
from loopctl.verify.rereading import goes_as_in
from loopctl.verify.source import is_source
from loopctl.workspace.change import Change

_MOST_OF_THE_SUITE = 0.2  # where nothing breaks, those cases run twice
_SECONDS_WORTH_A_START = 20
_MOST_CHANGED_FILES = 50
_LETTERS_OF_A_LIKENESS = 5  # `formatter` is like `test_format`
_NAMED_BY_FOLDER = {"__init__", "index", "mod", "lib", "main"}


class EarlyCases:
    def __init__(self, reader: Reader, change: Change, *, looks_for_breaks: bool) -> None:
        self._reader = reader
        self._reference = reader.reference
        self._change = change
        self._looks_for_breaks = looks_for_breaks
        self._parts: dict[str, Part] = {}  # by check
        self._fails_as_before: dict[str, bool] = {}

    def all_fail_as_before(self, checks: list[Check]) -> bool:
        """If their red cases do, the checks show no progress."""
        return all(map(self._red_cases, checks)) and all(map(self._still_fails, checks))

    def sure_break(self, check: Check) -> Reading | None:
        """A reading that is cut short, if some case fails twice with the change, and passes without it."""
        if not self._may_find_a_break(check):
            return None
        head = self._reference.head.readings[check.name]
        suspects = self._newly_failing(check, head)
        without_change = self._reference.tests.without_the_fix(self._change) if suspects else {}
        if not without_change:
            return None
        again = self._reader.read_part(check, Selection(suspects))
        twice = [case for case in suspects if again.cases.get(case) == "fail"]
        if twice != suspects:
            self._reader.runner.distrust(check)
            return None
        # A case that needs the ones before it fails alone, whatever the source.
        before = self._reader.read_part(check, Selection(suspects), without_change)
        broken = [case for case in suspects if before.cases.get(case) == "pass"]
        if not broken:
            return None
        first = self._parts[check.name].cases if check.name in self._parts else {}
        fixed = [case for case in red_cases(head) if first.get(case) == "pass"]
        cases = {**head.cases, **{case: first[case] for case in fixed}, **{case: again.cases[case] for case in broken}}
        failures = tuple(it for it in again.failures if it.case in broken)
        return Reading("fail", cases, failures, seconds=again.seconds, is_cut_short=True)

    def _can_run_apart(self, check: Check) -> bool:
        head = self._reference.head.readings.get(check.name)
        return bool(head and is_worth_selecting(0, head)) and not self._reader.whole_runs.stored(check, {})

    def _may_find_a_break(self, check: Check) -> bool:
        return self._looks_for_breaks and not self._reference.flaky.get(check.name) and self._can_run_apart(check)

    def _newly_failing(self, check: Check, head: Reading) -> list[str]:
        """A runner is started for this alone only where that is a small part of the suite's time."""
        is_due_anyway = check.name in self._parts or self._reader.files_read_apart(check)
        likely = [] if is_due_anyway else self._likely_modules(head)
        if is_due_anyway or (likely and head.seconds >= _SECONDS_WORTH_A_START):
            return _broken_in(self._part(check), head) or _broken_in(self._with_own_files(check), head)
        leading = set(filter(_can_lead, likely))
        lead = [case for case, status in head.cases.items() if status == "pass" and module_of(case) in leading]
        try:
            if lead:
                self._reader.whole_runs.read_ahead(check, Selection(lead))
        except EndedEarly as ended:
            return [case for case in ended.failing if head.cases.get(case) == "pass"]
        return []

    def _part(self, check: Check) -> Part:
        """One run of the red cases, the likely ones, and the test files that differ from the reference."""
        if check.name not in self._parts:
            head, runs = self._reference.head.readings[check.name], self._reader.whole_runs
            red = self._red_cases(check) if self._reference.needs_progress else []
            likely = self._likely_modules(head) if self._may_find_a_break(check) else []
            files = self._reader.files_read_apart(check)
            if red and set(files).isdisjoint(self._change.paths):  # they are needed only if the attempt gains
                files = []
            # Where a start is costly, a second one for these is not worth it.
            earlier = [] if any(map(_can_lead, red)) else self._earlier_in_their_files(check, red)
            selection = Selection([*red, *earlier, *likely], files)
            part = self._parts[check.name] = runs.second[check.name] = self._reader.read_part(check, selection)
            self._reader.own_parts[check.name] = part
            if any(status == "fail" for status in part.cases.values()):
                runs.should_pass.discard(check.name)
            elif red:
                runs.should_pass.add(check.name)
        return self._parts[check.name]

    def _with_own_files(self, check: Check) -> Part:
        """The test files that differ from the reference are due anyway, so they come before the whole run."""
        files = self._reader.files_read_apart(check)
        if not self._part(check).modules.issuperset(files):
            self._reader.own_parts[check.name] = self._reader.read_part(check, Selection(self._red_cases(check), files))
        return self._reader.own_parts[check.name]

    def _red_cases(self, check: Check) -> list[str]:
        """None of them, unless they can be run apart and each one's failure is known."""
        before = self._reference.head.readings[check.name]
        red = [case for case in red_cases(before) if case not in self._reference.flaky.get(check.name, ())]
        is_known = len(before.failures) < MAX_FAILURES and WHOLE_SUITE not in red
        return red if is_known and is_worth_selecting(len(red), before) and self._can_run_apart(check) else []

    def _still_fails(self, check: Check) -> bool:
        if check.name not in self._fails_as_before:
            self._fails_as_before[check.name] = self._read_red_cases(check)
        return self._fails_as_before[check.name]

    def _read_red_cases(self, check: Check) -> bool:
        before, red, part = self._reference.head.readings[check.name], self._red_cases(check), self._part(check)
        if not goes_as_in(before, part, red):
            return False
        # A case that needs an earlier one of its file fails alone, whatever the source.
        others = self._earlier_in_their_files(check, red)
        if all(part.cases.get(case) == before.cases[case] for case in others):
            return True
        return goes_as_in(before, self._reader.read_part(check, Selection([*red, *others])), red)

    def _earlier_in_their_files(self, check: Check, red: list[str]) -> list[str]:
        """A reading lists the base's cases in their order, and then those added since, wherever they stand."""
        before, first = self._reference.head.readings[check.name], self._reference.base.readings.get(check.name)
        modules = set(map(module_of, red))
        near = {case: self._file_of(case) for case in before.cases if module_of(case) in modules}
        last_red = {file: place for place, (case, file) in enumerate(near.items()) if case in red}
        return [
            case
            for place, (case, file) in enumerate(near.items())
            if file in last_red and case not in red and (place < last_red[file] or not first or case not in first.cases)
        ]

    def _file_of(self, case: str) -> str | None:
        module = module_of(case)
        return module if language_of(module) else self._reference.tests.file_of(case, self._reader.tree)

    def _likely_modules(self, head: Reading) -> list[str]:
        """Those named like a changed file, and then those that mention one. Within each, the smallest first."""
        paths = [PurePosixPath(path) for path in self._change.paths if is_source(path, self._reference.tests)]
        if not paths or len(paths) > _MOST_CHANGED_FILES:
            return []
        names = {path.parent.name if path.stem in _NAMED_BY_FOLDER else path.stem for path in paths} - {""}
        packages = tuple(f"/{path.parent}" for path in paths)
        sizes = Counter(map(module_of, head.cases))
        by_size = sorted(sizes, key=sizes.__getitem__)
        alike = [it for it in by_size if it.endswith(packages) or _is_named_like(it, names)]
        mentioning = self._reference.repository.files_with_words(self._reader.tree, names)
        chosen, room = [], _MOST_OF_THE_SUITE * len(head.cases)
        for module in dict.fromkeys([*alike, *(it for it in by_size if it in mentioning)]):
            if sizes[module] <= room and module not in head.slow_modules:
                chosen.append(module)
                room -= sizes[module]
        return chosen


def _broken_in(part: Part, head: Reading) -> list[str]:
    return [case for case, status in part.cases.items() if status == "fail" and head.cases.get(case) == "pass"]


def _can_lead(case: str) -> bool:
    language = language_of(module_of(case))
    return bool(language and language.can_lead)


def _is_named_like(module: str, names: set[str]) -> bool:
    file = PurePosixPath(module).name
    subject = re.sub(r"^tests?_|_tests?$", "", file.partition(".")[0])
    return any(it[:_LETTERS_OF_A_LIKENESS] == subject[:_LETTERS_OF_A_LIKENESS] for it in names)
